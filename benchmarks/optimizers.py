"""The population optimizers against mealpy and pygmo, and every optimizer at other sizes."""

from functools import partial

import numpy as np

import mhopt
from harness import Row, legacy, main, speedup, timed
from mhopt.core.registry import names

DIMENSIONS, AGENTS, GENERATIONS = 30, 100, 200


def sphere(x):
    return (x * x).sum()


def spheres(X):
    return np.einsum("ij,ij->i", X, X)


def ours(name, evaluations, batched):
    search = partial(
        mhopt.minimize,
        spheres if batched else sphere,
        [(-100, 100)] * DIMENSIONS,
        optimizer=mhopt.get_optimizer(name, population=AGENTS),
        budget=evaluations,
        batched=batched,
        seed=0,
    )
    seconds, result = timed(search, repeats=5)
    assert result.nfev == evaluations
    return seconds


def mealpy():
    for name in ("gwo", "igwo", "pso", "ga", "hho", "bbo", "lshade"):
        peer, evaluations = legacy("optimizers:run", name, DIMENSIONS, AGENTS, GENERATIONS)
        work = f"`{name}`, plain Python sphere, {evaluations:,} evaluations"
        note = "mealpy's IGWO is a simpler algorithm" if name == "igwo" else ""
        target = 10 if name == "gwo" else 8
        yield speedup(work, ours(name, evaluations, batched=False), "mealpy", peer, target, note)


def pygmo():
    import pygmo as pg

    class Sphere:
        def fitness(self, x):
            return [sphere(x)]

        def get_bounds(self):
            return [-100] * DIMENSIONS, [100] * DIMENSIONS

    def evolve(method):
        algorithm = pg.algorithm(method(gen=GENERATIONS, seed=0))
        return algorithm.evolve(pg.population(Sphere(), AGENTS, seed=0)).problem.get_fevals()

    for name, method, target in [("gwo", pg.gwo, 2), ("pso", pg.pso, 2), ("ga", pg.sga, 1)]:
        peer, evaluations = timed(partial(evolve, method), repeats=5)
        work = f"`{name}`, batched sphere, {evaluations:,} evaluations"
        yield speedup(work, ours(name, evaluations, batched=True), "pygmo", peer, target)


def sizes():
    """Each optimizer with its default settings, where its own work is nearly all of the time."""
    named = {
        "rate": mhopt.Float(1e-4, 1, log=True),
        "kind": mhopt.Choice(["a", "b", "c"]),
        "depth": mhopt.Int(1, 9, when={"kind": "a"}),
    }
    problems = {
        "2 dimensions": (spheres, [(-50, 100)] * 2),
        "5,000 dimensions": (spheres, [(-50, 100)] * 5000),
        "a dictionary space": (lambda batch: [x["rate"] + x.get("depth", 5) for x in batch], named),
    }
    for name in names("optimizer"):
        budget, costs = 20 if name == "bo" else 2000, []  # `bo` is meant for small budgets.
        for problem, (function, space) in problems.items():
            options = {"optimizer": name, "budget": budget, "batched": True, "seed": 0}
            seconds, result = timed(partial(mhopt.minimize, function, space, **options), 2)
            costs.append(f"{1e6 * seconds / result.nfev:,.1f} µs in {problem}")
        yield Row(f"`{name}`, time per evaluation, budget {budget:,}", "; ".join(costs))


if __name__ == "__main__":
    main(mealpy, pygmo, sizes)
