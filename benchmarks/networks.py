"""The ELM, MLP and ENN: speed beside their peers, and error on new samples."""

import tracemalloc
from functools import partial

import numpy as np
from sklearn.datasets import load_diabetes, make_friedman1
from sklearn.linear_model import LinearRegression
from sklearn.metrics import root_mean_squared_error

import mhopt
from harness import Row, legacy, main, speedup, timed
from mhopt_plugins.models.networks.fitness.elm import ElmFitness
from mhopt_plugins.models.networks.fitness.mlp import SquaredError
from numpy_networks import FORWARD, genes
from processors import PAPERS, against_mealpy, on_each_processor, shortest_times
from tables import regression_tables

ELM_SIZES = [(21, 7, 10), (280, 8, 20), (5000, 8, 20)]  # Rows, inputs, hidden units.
PAIRS = [("elm", "gwo"), ("mlp", "pso"), ("enn", "ga")]


def scaled_friedman(rows, inputs, scaling=mhopt.Scaling.standard):
    return [scaling(v).apply(v) for v in make_friedman1(rows, inputs, noise=1, random_state=0)]


def tuned(model, optimizer, hidden, generations, fitness="training", seed=0):
    model = mhopt.get_model(model, hidden=hidden, fitness=fitness)
    optimizer = mhopt.get_optimizer(optimizer, population=100)
    return mhopt.TunedRegressor(model, optimizer, 100 * generations, random_state=seed)


def against_intelelm(cases):
    """A case is the work's name, our estimator, the table, IntelELM's time and a note."""
    _, estimators, tables, _, _ = zip(*cases, strict=True)
    for processor, avx512, times in on_each_processor(shortest_times, estimators, tables):
        for (work, estimator, (X, _), peer, note), ours in zip(cases, times, strict=True):
            target = None
            if estimator.model.fitness == "training" and len(X) <= 5000:
                target = (50 if avx512 else 30) if X.shape[1] <= 50 else 25
            yield speedup(f"{work}, {processor}", ours, "IntelELM", peer, target, note)


def elm_speed():
    cases = []
    for rows, inputs, hidden in ELM_SIZES:
        table = X, y = scaled_friedman(rows, inputs)
        generations, seeds = 200, list(range(21)) if rows < 1000 else [0]
        peer, peer_errors = legacy("networks:intelelm", X, y, hidden, generations, seeds)
        fits = [tuned("elm", "gwo", hidden, generations, seed=s).fit(X, y) for s in seeds]
        error = np.median([root_mean_squared_error(y, fitted.predict(X)) for fitted in fits])
        note = f"training RMSE {error:.3f} against {np.median(peer_errors):.3f}"
        work = f"ELM-GWO, training fitness, {rows:,} rows, 100 agents × {generations}"
        cases.append((work, tuned("elm", "gwo", hidden, generations), table, peer, note))
        model = mhopt.get_model("elm", hidden=hidden)
        default = mhopt.TunedRegressor(model, "gwo", 100 * generations)
        cases.append((f"Default ELM-GWO, {rows:,} rows", default, table, peer, ""))
    yield from against_intelelm(cases)


def elm_shapes():
    """Short searches on tables far from the paper's."""
    cases = []
    for rows, inputs, hidden, generations in [
        (20, 5, 3, 30),
        (20, 50, 10, 30),
        (60, 8, 50, 30),
        (100, 20, 20, 30),
        (1000, 20, 20, 30),
        (1000, 50, 50, 10),
        (5000, 50, 20, 10),
        (300, 500, 20, 30),
        (1000, 8, 200, 5),
        (50_000, 8, 10, 5),
    ]:
        table = scaled_friedman(rows, inputs)
        peer = legacy("networks:intelelm", *table, hidden, generations, [0])[0]
        work = f"ELM-GWO, {rows:,} × {inputs}, {hidden} units, 100 agents × {generations}"
        cases.append((work, tuned("elm", "gwo", hidden, generations), table, peer, ""))
    X, y = scaled_friedman(500, 10)
    table = X, np.digitize(y, [-0.5, 0.5])
    classifier = mhopt.TunedClassifier(**tuned("elm", "gwo", 20, 30).get_params(deep=False))
    peer = legacy("networks:intelelm", *table, 20, 30, [0])[0]
    work = "ELM-GWO, three classes, 500 × 10, 20 units, 100 agents × 30"
    yield from against_intelelm([*cases, (work, classifier, table, peer, "")])


def elm_fitness():
    import jax

    jax.config.update("jax_enable_x64", True)
    jnp = jax.numpy

    def error(layer, X, y, hidden):
        H = jax.nn.sigmoid(X @ layer[:-hidden].reshape(hidden, -1).T + layer[-hidden:])
        beta = jax.scipy.linalg.solve(H.T @ H + 1e-10 * jnp.eye(hidden), H.T @ y, assume_a="pos")
        return jnp.sqrt(jnp.mean((H @ beta - y) ** 2))

    population = jax.jit(jax.vmap(error, (0, None, None, None)), static_argnums=3)
    for rows, inputs, hidden in ELM_SIZES:
        X, y = scaled_friedman(rows, inputs)
        layers = np.random.default_rng(0).uniform(-1, 1, (100, hidden * (inputs + 1)))
        ours, values = timed(partial(ElmFitness.on(X, y[:, None], hidden), layers), 30)
        call = partial(population, *map(jnp.asarray, (layers, X, y)), hidden)
        peer, expected = timed(lambda call=call: call().block_until_ready(), 30)
        np.testing.assert_allclose(values, expected, rtol=1e-4)
        yield speedup(f"ELM fitness alone, {rows:,} rows", ours, "a jitted JAX `vmap`", peer, 2)


def elm_growth():
    per_row = []
    for rows in (100_000, 1_000_000):
        X, y = scaled_friedman(rows, 8)
        fit = partial(tuned("elm", "gwo", 20, 3).fit, X, y)
        seconds = timed(fit, 2)[0]
        tracemalloc.start()
        fit()
        copies = tracemalloc.get_traced_memory()[1] / (X.nbytes + y.nbytes)
        tracemalloc.stop()
        per_row.append(seconds / rows)
        measured = f"{seconds:.3g} s; peak memory {copies:.1f}× the table"
        yield Row(f"ELM-GWO, {rows:,} rows, 100 agents × 3", measured)
    growth = per_row[1] / per_row[0]
    yield Row("Time per row, a million against 100,000", f"{growth:.2f}×", "Linear", growth < 1.25)


def pairings():
    """Each network with each of the papers' population optimizers."""
    for model, hidden in [("elm", 20), ("mlp", 10), ("enn", 30)]:
        for rows, generations in [(300, 100), (5000, 100 if model == "mlp" else 10)]:
            scaling = mhopt.Scaling.standard if model == "elm" else mhopt.Scaling.unit
            table, size = scaled_friedman(rows, 8, scaling), (hidden, generations)
            peers = [
                legacy("networks:mealpy_network", model, name, *table, *size) for name in PAPERS
            ]
            ours = [tuned(model, name, *size) for name in PAPERS]
            work = f"`{model}`, {hidden} hidden units, {rows:,} rows, 100 agents × {generations}"
            yield from against_mealpy(work, ours, table, peers, "NumPy")


def mlp_enn_fitness():
    for model, hidden in [("mlp", 10), ("enn", 30)]:
        for rows in (300, 5000):
            X, y = scaled_friedman(rows, 8, mhopt.Scaling.unit)
            genomes = np.random.default_rng(0).uniform(-1, 1, (100, genes(model, 8, hidden)))
            fitness = SquaredError.on(X, y[:, None], (8, hidden, 1))
            ours, values = timed(partial(fitness, genomes), 10)
            peer, outputs = timed(partial(FORWARD[model], genomes, X, hidden))
            np.testing.assert_allclose(values, np.mean((outputs - y) ** 2, axis=1), rtol=1e-5)
            work = f"{model.upper()} fitness alone, {rows:,} rows"
            yield speedup(work, ours, "batched NumPy", peer, 3)


def error_over_linear(X, y, rows, splits, model, optimizer):
    """Median test RMSE over the splits, as a share of linear regression's."""
    errors = []
    for seed in range(100, 100 + splits):
        train, test = np.split(np.random.default_rng(seed).permutation(len(y)), [rows])
        ours = mhopt.TunedRegressor(model, optimizer, 20_000, random_state=seed)
        fits = [rival.fit(X[train], y[train]) for rival in (ours, LinearRegression())]
        errors.append([root_mean_squared_error(y[test], fit.predict(X[test])) for fit in fits])
    return np.divide(*np.median(errors, axis=0))


def new_samples():
    tables = [*regression_tables(), ("diabetes", *load_diabetes(return_X_y=True))]
    for model, optimizer in PAIRS:
        for rows, splits in [(21, 11), (280, 7)]:
            ratios = {
                name: error_over_linear(X, y, rows, splits, model, optimizer)
                for name, X, y in tables
                if len(y) > rows + 30
            }
            worst, most = max(ratios, key=ratios.get), 1.05 if model == "elm" else 1.1
            work = f"{model}-{optimizer}".upper() + f", {rows} rows, {len(ratios)} real tasks"
            measured = f"{min(ratios.values()):.2f} to {ratios[worst]:.2f} ({worst})"
            yield Row(work, measured, f"At most {most}", ratios[worst] <= most)


def friedman():
    X, y = make_friedman1(2280, 7, noise=1, random_state=1)
    for model, optimizer, most in [
        ("elm:hidden=20", "gwo", 0.6),
        ("elm:hidden=20", "random", None),
        ("elm:hidden=20", "auto", None),
        ("mlp", "pso", 0.8),
        ("mlp", "auto", None),
        ("enn", "ga", None),
    ]:
        ratio = error_over_linear(X, y, 280, 7, model, optimizer)
        target = (f"At most {most}", ratio <= most) if most else ()
        yield Row(f"`{model}` with `{optimizer}`, Friedman 1, 280 rows", f"{ratio:.2f}", *target)


if __name__ == "__main__":
    speeds = elm_speed, elm_shapes, elm_fitness, elm_growth, pairings, mlp_enn_fitness
    main(*speeds, new_samples, friedman)
