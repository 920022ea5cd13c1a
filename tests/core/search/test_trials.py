"""The table of trials, the log, and starting warm from either."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import mhopt
from plugin_names import OPTIMIZERS

SPACE = {
    "rate": mhopt.Float(1e-3, 1, log=True),
    "kind": ["flat", (1, 2), None],
    "depth": mhopt.Int(1, 9, when={"kind": "flat"}),
}


def loss(p):
    if p["kind"] is None and p["rate"] > 0.1:
        raise ValueError("diverged")
    value = (np.log10(p["rate"]) + 2) ** 2 + abs(p.get("depth", 5) - 3) + p.get("extra", 0)
    return mhopt.Evaluation(value, metrics={"mass": np.float32(2), "value": "mine"})


def run(space=SPACE, function=loss, **options):
    options = {"optimizer": "random", "budget": 60, "seed": 0, "on_error": "skip"} | options
    return mhopt.minimize(function, space, **options)


def test_the_table_the_log_and_the_callback_agree(tmp_path):
    seen = []
    result = run(log=tmp_path / "log", on_trial=seen.append)
    table, log = result.trials, pd.read_json(tmp_path / "log", lines=True)
    first = ["number", "state", "value", "started", "seconds", "error"]
    assert table.columns.tolist() == [*first, *SPACE, "mass", "metric_value"]
    assert table["number"].tolist() == [trial.number for trial in seen] == list(range(60))
    assert table["started"].is_monotonic_increasing and table["value"].min() == result.fun
    assert set(table["error"][table["state"] == "failed"]) == {"ValueError: diverged"}
    assert (table["depth"].isna() == (table["kind"] != "flat")).all()
    pd.testing.assert_frame_equal(table[first[:5]], log[first[:5]], atol=1e-9)
    assert run(on_trial=lambda trial: trial.number == 3, optimizer="auto").nfev == 4


def test_a_long_search_keeps_its_best_and_latest_trials_and_says_so():
    options = {"optimizer": "random:population=1000", "budget": 200_000, "batched": True}
    result = mhopt.minimize(lambda X: X.sum(axis=1), [(0, 1)] * 10, x0=np.zeros(10), **options)
    with pytest.warns(UserWarning, match="of the 200,000 trials"):
        table = result.trials
    assert len(table) + table.attrs["omitted"] == 200_000 and len(table) < 60_000
    assert (
        table.iloc[0][["number", "value"]].tolist() == [0, 0] and table["number"].max() == 199_999
    )


def test_an_optimizer_cannot_change_the_kept_trials():
    @mhopt.optimizer
    def vandal(problem, rng):
        while True:
            (yield rng.uniform(-1, 1, (5, 1)))[0][:] = 0

    table = mhopt.minimize(lambda x: x[0], [(0, 1)], optimizer=vandal, budget=20).trials
    assert table["value"].equals(table["x0"])


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_every_optimizer_reuses_trials_without_evaluating_them(optimizer):
    first, calls = run(), []
    warm = run(
        function=lambda p: calls.append(p) or loss(p),
        optimizer=optimizer,
        warm_start=first,
        budget=15,
        seed=1,
    )
    assert (
        warm.fun <= first.fun and warm.fun == loss(warm.x).value and warm.nfev == len(calls) == 15
    )
    assert warm.trials["number"].tolist() == list(range(60 - first.nfailed + 15))
    assert optimizer not in ("gwo", "bo", "auto") or first.x not in calls


@pytest.mark.parametrize("source", ["result", "table", "log", "csv", "read log"])
@pytest.mark.filterwarnings("ignore:The .float_precision")  # Only pandas 3.1 can do without.
def test_each_source_gives_the_very_same_best_point(tmp_path, source):
    space = SPACE | {"kind": ["flat", "deep"] if source == "csv" else SPACE["kind"]}
    first = run(space, log=tmp_path / "log")
    first.trials.to_csv(tmp_path / "trials.csv")
    given = {
        "result": first,
        "table": first.trials,
        "log": str(tmp_path / "log"),
        "csv": pd.read_csv(tmp_path / "trials.csv", float_precision="round_trip"),
        "read log": pd.read_json(tmp_path / "log", lines=True, precise_float=True),
    }[source]
    wider = space | {"rate": mhopt.Float(1e-5, 7, log=True)}
    warm = run(wider, lambda p: 99.0, warm_start=given, budget=1, seed=1)
    assert (warm.x, warm.fun, len(warm.trials)) == (first.x, first.fun, 61 - first.nfailed)


@pytest.mark.parametrize("optimizer", ["auto", "gwo"])
def test_a_narrowed_range_or_a_new_parameter_gives_no_stale_answer(optimizer):
    first, options = run(), {"optimizer": optimizer, "budget": 12, "seed": 1}
    narrow = run(SPACE | {"rate": mhopt.Float(0.05, 1, log=True)}, warm_start=first, **options)
    assert narrow.trials["rate"].min() >= 0.05 and narrow.fun == loss(narrow.x).value
    added = run(SPACE | {"extra": mhopt.Float(1, 1.1)}, warm_start=first, **options)
    assert added.fun == loss(added.x).value < first.fun + 1.5 and len(added.trials) == 12


def test_a_log_of_0_1_0_and_a_torn_line_are_read(tmp_path):
    entry = {"generation": 0, "x": [0.25], "value": -1.0, "seconds": 0.1, "error": None}
    (tmp_path / "log").write_text(json.dumps(entry) + '\n{"generation": 1, "x": [0.')
    result = mhopt.minimize(
        sum, [(0, 1)], warm_start=tmp_path / "log", log=tmp_path / "log", budget=2
    )
    assert (result.x.tolist(), result.fun) == ([0.25], -1)
    assert [len(each.trials) for each in mhopt.read_log(tmp_path / "log")] == [1, 3]


def test_a_warm_start_from_another_problem_is_refused():
    with pytest.raises(ValueError, match="none of this space's parameters"):
        run({"size": mhopt.Int(1, 5)}, warm_start=run())
    with pytest.raises(TypeError, match="named parameters"):
        run([(0, 1)], warm_start=run())


def test_lists_and_distributions_make_a_space():
    space = {
        "a": stats.norm(5, 1),
        "b": [8, 2, 4],
        "c": stats.randint(1, 4),
        "d": range(0, 10**9, 2),
    }
    x0 = {"a": 5.5, "b": 4, "c": 2, "d": 10}
    table = run(space, lambda p: p["a"], budget=500, x0=x0).trials
    assert table.iloc[0][list(x0)].to_dict() == pytest.approx(x0)
    assert stats.kstest(table["a"], space["a"].cdf).pvalue > 0.01
    assert (set(table["b"]), set(table["c"]), set(table["d"] % 2)) == ({2, 4, 8}, {1, 2, 3}, {0})


def test_a_result_shows_its_text_as_text():
    result = run({"<b>": ["<i>"]}, lambda p: 1.0)
    assert "&lt;i&gt;" in result._repr_html_() and "fun: 1.0" in repr(result)
