"""The optimizers' own work: beside their peers, and per evaluation."""

from functools import partial
from itertools import product

import numpy as np

import mhopt
from harness import Row, in_new_process, legacy, main, speedup, timed
from mhopt.core.registry import names

# Dimensions, agents and generations.
USUAL = 30, 100, 200
SIZES = USUAL, (2, 30, 200), (5000, 30, 20)
NAMED = {
    "rate": mhopt.Float(1e-4, 1, log=True),
    "kind": mhopt.Choice(["a", "b", "c"]),
    "depth": mhopt.Int(1, 9, when={"kind": "a"}),
}


def sphere(x):
    return (x * x).sum()


def spheres(X):
    return np.einsum("ij,ij->i", X, X)


def named_losses(batch):
    return [x["rate"] + x.get("depth", 5) for x in batch]


def _search(function, space, optimizer, budget, batched):
    options = {"optimizer": optimizer, "budget": budget, "batched": batched, "seed": 0}
    seconds, result = timed(partial(mhopt.minimize, function, space, **options), repeats=5)
    assert result.nfev == budget
    return seconds


def ours(name, size, evaluations, batched):
    """In a new process, since populations move faster once something has loaded Numba."""
    dimensions, agents, _ = size
    problem = spheres if batched else sphere, [(-100, 100)] * dimensions
    return in_new_process(_search, *problem, f"{name}:population={agents}", evaluations, batched)


def mealpy():
    for size, name in product(SIZES, ("gwo", "igwo", "pso", "ga", "hho", "bbo", "lshade")):
        peer, evaluations = legacy("optimizers:run", name, *size)
        work = f"`{name}`, plain sphere, {size[0]:,} dimensions, {evaluations:,} evaluations"
        note = "mealpy's IGWO is a simpler algorithm" if name == "igwo" else ""
        target = (10 if name == "gwo" else 8) if size == USUAL else 2
        seconds = ours(name, size, evaluations, batched=False)
        yield speedup(work, seconds, "mealpy", peer, target, note)


def pygmo():
    import pygmo as pg

    class Sphere:
        def __init__(self, dimensions):
            self.dimensions = dimensions

        def fitness(self, x):
            return [sphere(x)]

        def get_bounds(self):
            return [-100] * self.dimensions, [100] * self.dimensions

    def evolve(method, dimensions, agents, generations):
        algorithm = pg.algorithm(method(gen=generations, seed=0))
        population = pg.population(Sphere(dimensions), agents, seed=0)
        return algorithm.evolve(population).problem.get_fevals()

    for size, (name, method) in product(SIZES, [("gwo", pg.gwo), ("pso", pg.pso), ("ga", pg.sga)]):
        peer, evaluations = timed(partial(evolve, method, *size), repeats=5)
        work = f"`{name}`, batched sphere, {size[0]:,} dimensions, {evaluations:,} evaluations"
        yield speedup(work, ours(name, size, evaluations, batched=True), "pygmo", peer, 2)


def cmaes():
    from cmaes import CMA

    def evolve(dimensions, agents, generations):
        bounds = np.tile([-100.0, 100.0], (dimensions, 1))
        strategy = CMA(np.full(dimensions, 10.0), 40.0, bounds, population_size=agents, seed=0)
        for _ in range(generations):
            strategy.tell([(x, sphere(x)) for x in (strategy.ask() for _ in range(agents))])

    for size in (2, 6, 50), (30, 14, 200), (200, 19, 100):
        seconds = ours("cmaes", size, size[1] * size[2], batched=False)
        work = f"`cmaes`, plain sphere, {size[0]} dimensions"
        yield speedup(
            work,
            seconds,
            "the cmaes package",
            timed(partial(evolve, *size))[0],
            3 if size[0] == 30 else 2,
        )


def optuna():
    import optuna

    def loss(x):
        return abs(np.log10(x["rate"]) + 2) + x.get("depth", 5)

    def objective(trial):
        x = {"rate": trial.suggest_float("rate", 1e-4, 1, log=True)}
        if trial.suggest_categorical("kind", ["a", "b", "c"]) == "a":
            x["depth"] = trial.suggest_int("depth", 1, 9)
        return loss(x)

    def study(sampler, budget):
        optuna.create_study(sampler=sampler(seed=0)).optimize(objective, budget)

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    peers = {"random": optuna.samplers.RandomSampler, "auto": optuna.samplers.TPESampler}
    for (name, sampler), budget in product(peers.items(), (50, 1000)):
        search = partial(mhopt.minimize, loss, NAMED, optimizer=name, budget=budget, seed=0)
        seconds, peer = timed(search)[0], timed(partial(study, sampler, budget))[0]
        work = f"`{name}`, a dictionary space, {budget:,} evaluations"
        yield speedup(work, seconds, f"Optuna's {sampler.__name__}", peer, 2)


def sizes():
    """Each optimizer with its default settings, where its own work is nearly all of the time."""
    problems = {
        "2 dimensions": (spheres, [(-50, 100)] * 2),
        "5,000 dimensions": (spheres, [(-50, 100)] * 5000),
        "a dictionary space": (named_losses, NAMED),
    }
    for name in names("optimizer"):
        budget, costs = 20 if name == "bo" else 2000, []  # `bo` is meant for small budgets.
        for problem, (function, space) in problems.items():
            seconds = in_new_process(_search, function, space, name, budget, True)
            costs.append(f"{1e6 * seconds / budget:,.1f} µs in {problem}")
        yield Row(f"`{name}`, time per evaluation, budget {budget:,}", "; ".join(costs))


if __name__ == "__main__":
    main(mealpy, pygmo, cmaes, optuna, sizes)
