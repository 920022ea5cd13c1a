"""How long studies take from the command line, and how good the model that `fit` chooses is."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import psutil
from sklearn.datasets import make_friedman1
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.model_selection import ShuffleSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import mhopt.study
from harness import Row, main, real_tables

RECIPES = ("landfill", "river", "enose", "residue", "air")


def command(*arguments, folder):
    """Seconds, and the peak memory in GB of the command and its workers together."""
    began, peak = time.perf_counter(), 0
    process = psutil.Popen(
        [sys.executable, "-m", "mhopt", *arguments], cwd=folder, stdout=subprocess.DEVNULL
    )
    while process.poll() is None:
        try:
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(member.memory_info().rss for member in family))
        except psutil.NoSuchProcess:
            continue
        time.sleep(0.1)
    if process.returncode:
        sys.exit(f"mhopt {' '.join(arguments)} failed.")
    return time.perf_counter() - began, peak / 1e9


def within(work, seconds, limit):
    return Row(work, f"{seconds:.3g} s", f"{limit} s", seconds <= limit)


def recipe_seconds(*options, names=RECIPES):
    with tempfile.TemporaryDirectory() as folder:
        return {name: command("run", name, *options, folder=folder)[0] for name in names}


def together(work, seconds, limit):
    each = ", ".join(f"{name} {value:.3g}" for name, value in seconds.items())
    total = sum(seconds.values())
    return Row(work, f"{total:.3g} s ({each})", f"{limit} s", total <= limit)


def demo():
    yield within("`mhopt run landfill`", recipe_seconds(names=["landfill"])["landfill"], 12)


def quick():
    for name, seconds in recipe_seconds("--quick").items():
        yield within(f"`mhopt run {name} --quick`", seconds, 60)


def first_enose():
    with tempfile.TemporaryDirectory() as cache, patch.dict(os.environ, NUMBA_CACHE_DIR=cache):
        seconds = recipe_seconds("--quick", names=["enose"])["enose"]
    yield within("`mhopt run enose --quick`, with nothing compiled yet", seconds, 60)


def published():
    yield together("All five recipes, published", recipe_seconds("--protocol", "published"), 360)


def both():
    yield together("All five recipes, both protocols", recipe_seconds(), 1800)


def write_friedman(path, rows, columns=20):
    X, y = make_friedman1(rows, columns, noise=1, random_state=0)
    pd.DataFrame(X).add_prefix("x").assign(y=y).round(4).to_csv(path, index=False)


def fit_cost(rows):
    with tempfile.TemporaryDirectory() as folder:
        write_friedman(Path(folder, "table.csv"), rows)
        return command("fit", "table.csv", "--target", "y", folder=folder)


def fit_small():
    yield within("`mhopt fit`, 400 × 20", fit_cost(400)[0], 20)


def fit_large():
    seconds, memory = fit_cost(100_000)
    yield within("`mhopt fit`, 100,000 × 20", seconds, 180)
    yield Row("Its memory, workers included", f"{memory:.3g} GB", "2 GB", memory <= 2)


def fit_grid():
    models = [f"--model={name}" for name in ("elm", "mlp", "svr")]
    optimizers = [f"--optimizer={name}" for name in ("gwo", "pso", "hho", "ga")]
    with tempfile.TemporaryDirectory() as folder:
        write_friedman(Path(folder, "table.csv"), 400, 10)
        options = "--target=y", "--repeats=10", *models, *optimizers
        seconds, _ = command("fit", "table.csv", *options, folder=folder)
    yield within("`mhopt fit`, 3 models × 4 optimizers × 10 repeats, 400 × 10", seconds, 180)


def fit_wide():
    X = np.random.default_rng(0).normal(size=(100, 5_000))
    with tempfile.TemporaryDirectory() as folder:
        table = pd.DataFrame(X).add_prefix("x").assign(y=X[:, :3].sum(axis=1))
        table.round(4).to_csv(Path(folder, "table.csv"), index=False)
        seconds, _ = command("fit", "table.csv", "--target", "y", "--quick", folder=folder)
    yield within("`mhopt fit --quick`, 100 × 5,000", seconds, 60)


def predict():
    with tempfile.TemporaryDirectory() as folder:
        table, run = Path(folder, "table.csv"), Path(folder, "run")
        write_friedman(table, 400)
        mhopt.study.fit(table, "y", model="elm", budget=4000, out=run, report=False)
        write_friedman(table, 1_000_000)
        seconds, _ = command("predict", "run", "table.csv", folder=folder)
    yield within("`mhopt predict`, ELM, 1,000,000 × 20", seconds, 15)


def held_out(table, target, inputs, train, test):
    """The chosen model's error over the better of the two peers', and its intervals' coverage."""
    seen, new = table.iloc[train], table.iloc[test]
    independent = {"group": "none", "time": "none"}  # The test rows are drawn at random.
    with tempfile.TemporaryDirectory() as folder:
        run = mhopt.study.fit(seen, target, inputs=inputs, out=folder, report=False, **independent)
        ours = run.predict(new)
    classifying, truth = bool(run.target(target).classes), new[target].to_numpy()

    def error(predicted):
        return np.mean(predicted != truth) if classifying else np.linalg.norm(predicted - truth)

    forest = (RandomForestClassifier if classifying else RandomForestRegressor)(random_state=0)
    ridge = make_pipeline(StandardScaler(), RidgeClassifier() if classifying else Ridge())
    peers = (peer.fit(seen[inputs], seen[target]) for peer in (forest.set_params(n_jobs=-1), ridge))
    better = min(error(peer.predict(new[inputs])) for peer in peers)
    mine = error(ours[f"{target}_predicted"].to_numpy())
    ratio = 1.0 if mine == better else mine / better if better else np.inf
    if classifying:
        return ratio, np.nan
    lower, upper = ours[f"{target}_lower"], ours[f"{target}_upper"]
    return ratio, ((lower <= truth) & (truth <= upper))[lower.notna()].mean()


def quality_on(name, targets, labels, count=3):
    if real_tables() is None:
        sys.exit("Set MHOPT_TABLES to the folder of real tables.")
    table = pd.read_csv(real_tables() / f"{name}.csv")
    inputs = [column for column in table if column not in [*targets, *labels]]
    for target in targets:
        splits = ShuffleSplit(count, test_size=0.25, random_state=1).split(table)
        results = np.array([held_out(table, target, inputs, *split) for split in splits])
        ratio, coverage = np.median(results[:, 0]), results[:, 1].mean()
        work = f"`fit` on {name}, {target}"
        yield Row(work, f"{ratio:.3g}× the error of forest or ridge", "1.05×", ratio <= 1.05)
        if not np.isnan(coverage):
            yield Row("Its 90% intervals", f"{coverage:.1%}", "85–95%", 0.85 <= coverage <= 0.95)


def quality_landfill():
    # Each split tests only 30 rows, so the median needs more of them.
    yield from quality_on("landfill", ["cod", "bod5"], ["point", "date", "below_limit"], 11)


def quality_river():
    yield from quality_on("river", ["ec", "tds"], ["station", "date"])


def quality_enose():
    yield from quality_on("enose", ["gas", "concentration"], ["batch"])


def quality_residue():
    yield from quality_on("residue", ["tds"], ["well", "aquifer", "date", "below_limit"])


def quality_air():
    yield from quality_on("air", ["pm2_5"], ["station", "state", "city", "area_type", "date"])


if __name__ == "__main__":
    main(
        *(demo, quick, first_enose, published, both),
        *(fit_small, fit_large, fit_grid, fit_wide, predict),
        *(quality_landfill, quality_river, quality_enose, quality_residue, quality_air),
    )
