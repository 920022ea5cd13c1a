"""Constraints, with every optimizer and in every form."""

import numpy as np
import pytest
from scipy.optimize import LinearConstraint, NonlinearConstraint

import faults
import mhopt
from mhopt_plugins.optimizers.auto import plan
from mhopt_plugins.optimizers.auto.account import Account
from plugin_names import OPTIMIZERS
from third_party import Climber

pytestmark = pytest.mark.filterwarnings("error")

BOX = [(-3, 3)] * 2


def bowl(x):
    return ((x - 2) ** 2).sum(axis=-1)


def half_plane(x):
    """With it, the optimum is 4.5, at (0.5, 0.5)."""
    return x.sum(axis=-1) - 1


@pytest.mark.parametrize("optimizer", [*OPTIMIZERS, Climber()], ids=str)
def test_every_optimizer_ends_feasible_and_near_the_optimum(optimizer):
    options = {"optimizer": optimizer, "budget": 40 if optimizer == "bo" else 1500, "seed": 0}
    result = mhopt.maximize(lambda x: -bowl(x), BOX, constraints=half_plane, **options)
    assert result.feasible and result.success and result.maxcv == 0 and half_plane(result.x) <= 0
    assert -5.5 < result.fun == -bowl(result.x) <= -4.5
    trials = result.trials
    assert result.fun == trials["value"][trials["feasible"]].max() == result.history.best[-1]


@pytest.mark.parametrize("batched", [False, True])
def test_all_forms_give_one_search(batched):
    def run(function=bowl, **options):
        return mhopt.minimize(function, BOX, optimizer="pso", budget=200, seed=0, **options)

    def returned(x):
        return mhopt.Evaluation(bowl(x), constraints=half_plane(x))

    expected = run(constraints=half_plane)
    for options in [
        {"constraints": [half_plane]},
        {"constraints": LinearConstraint([[1, 1]], ub=1)},
        {"constraints": NonlinearConstraint(lambda x: -x[0] - x[1], -1, np.inf)},
        {"function": returned},
        {"function": (lambda X: list(map(returned, X))) if batched else returned},
    ]:
        assert faults.same(run(batched=batched, **options), expected)


def test_auto_meets_equalities_and_returned_inequalities_together():
    """Hock and Schittkowski's problem 71, whose optimum is 17.0140173."""

    def cost(x):
        return mhopt.Evaluation(x[0] * x[3] * x[:3].sum() + x[2], constraints=25 - x.prod())

    sphere = NonlinearConstraint(lambda x: x @ x, 40, 40)
    result = mhopt.minimize(cost, [(1, 5)] * 4, constraints=sphere, budget=600, seed=0)
    assert result.feasible and result.fun == pytest.approx(17.0140173, rel=1e-5)
    assert result.maxcv == pytest.approx(abs(result.x @ result.x - 40)) and result.maxcv <= 1e-4
    assert "sequential quadratic" in result.method


@pytest.mark.parametrize("seed", range(3))
def test_auto_copes_with_kinks_and_integers(seed):
    """There is a local optimum of 3.9. A third of the budget leaves a quarter of the runs short."""
    space = {"x": mhopt.Array(3, -3, 3), "n": mhopt.Int(-5, 5)}
    result = mhopt.minimize(
        lambda p: abs(p["x"] - 2).sum() + 0.4 * abs(p["n"] - 3),
        space,
        constraints=lambda p: [p["x"].max() - 1, p["n"] + p["x"][0] - 2.5],
        budget=12_000,
        target=3.805,
        seed=seed,
    )
    assert result.feasible and result.fun == pytest.approx(3.8, abs=0.01)


def test_auto_tries_the_nearest_integers_first_and_each_once():
    problem = mhopt.Search(
        {"m": mhopt.Int(-9, 9), "n": mhopt.Int(-9, 9), "x": mhopt.Float(0, 1)}
    ).problem
    account, rng = Account(problem, np.array([0, 0, 0.3])), np.random.default_rng(0)
    tried = np.vstack([plan._discrete_neighbour(account, rng) for _ in range(4)])
    steps = problem.kinds.cells(tried)[:, :2] - 9
    assert len(np.unique(steps, axis=0)) == 4 and set(abs(steps).sum(axis=1)) <= {1, 2}
    assert (tried[:, 2] == 0.3).all()


@pytest.mark.parametrize("optimizer", ["auto", "gwo"])
def test_without_a_feasible_candidate_it_is_no_success(optimizer):
    options = {"optimizer": optimizer, "budget": 600, "seed": 0, "target": 1e9}
    result = mhopt.minimize(bowl, BOX, constraints=lambda x: [x[0] + 4, -1], **options)
    assert not result.feasible and not result.success and "No feasible" in result.message
    assert (result.maxcv, result.fun, result.nfev) == (pytest.approx(1), bowl(result.x), 600)
    assert np.isnan(result.history.best).all()


@pytest.mark.parametrize(("optimizer", "budget"), [("auto", 40), ("auto", 900), ("lshade", 300)])
def test_a_constraint_that_raises_or_is_nan_fails_its_candidate(optimizer, budget):
    def constraint(x):
        return 1 / 0 if x[0] < -1 else np.nan if x[1] < -1 else half_plane(x)

    options = {"optimizer": optimizer, "budget": budget, "seed": 0, "on_error": "skip"}
    result = mhopt.minimize(bowl, BOX, constraints=constraint, **options)
    assert result.nfailed == (result.trials["state"] == "failed").sum() > 0
    assert result.feasible and result.fun < 5


def test_a_constraint_may_change_its_argument():
    def vandal(x):
        value, x[:] = half_plane(x), 2
        return value

    result = mhopt.minimize(bowl, BOX, constraints=[vandal, vandal], optimizer="ga", budget=100)
    assert result.fun == bowl(result.x) >= 4.5


@pytest.mark.parametrize(
    ("constraints", "message"),
    [
        ({"type": "ineq", "fun": sum}, "opposite sign"),
        (lambda x: None, "returned nothing"),
        (lambda x: "low", "real numbers"),
        (lambda x: [0] * (1 + (x[0] > 0)), "same ones"),
    ],
)
def test_bad_constraints_are_named(constraints, message):
    with pytest.raises(TypeError, match=message):
        mhopt.minimize(bowl, BOX, constraints=constraints, optimizer="ga", on_error="skip", seed=0)


def test_a_checkpoint_resumes_exactly_and_refuses_another_limit(tmp_path):
    def run(limit=1, **options):
        options |= {"constraints": lambda x: x.sum() - limit, "budget": 700, "seed": 0}
        return mhopt.minimize(bowl, BOX, **options)

    for stop in (2, 5, 60):
        run(checkpoint=tmp_path / "run", callback=lambda result, stop=stop: result.nit >= stop)
    assert faults.same(run(checkpoint=tmp_path / "run"), run())
    with pytest.raises(mhopt.CheckpointError, match="changed: limit"):
        run(0, checkpoint=tmp_path / "run")


def test_a_warm_start_is_judged_by_the_new_constraints():
    first = mhopt.minimize(bowl, BOX, optimizer="pso", budget=200, seed=0)
    result = mhopt.minimize(bowl, BOX, constraints=half_plane, warm_start=first, budget=5, seed=0)
    assert result.feasible and half_plane(result.x) <= 0
