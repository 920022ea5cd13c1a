"""Simulated annealing for continuous variables.

Corana, Marchesi, Martini and Ridella (1987), ACM Transactions on Mathematical Software 13, 262-280.
The paper numbers its steps, not its equations.
"""

import math
from collections.abc import Generator
from typing import Annotated, Any

import numpy as np

from mhopt import INFEASIBLE, Problem, optimizer, valid


@optimizer
def anneal(
    problem: Problem,
    rng: np.random.Generator,
    temperature: Annotated[float | None, valid.positive()] = None,
    cooling: Annotated[float, valid.number(1e-300, 1)] = 1e-8,
    sweeps: Annotated[int, valid.whole(1)] = 10,
) -> Generator[Any, Any, None]:
    """Simulated annealing with an adaptive step for each variable (Corana et al., 1987). The
    temperature falls geometrically over the budget, by the cooling factor in all.

    Without a first `temperature`, it descends for `sweeps` sweeps and takes their median rise.
    """
    x, f = yield problem.sample(1, rng)[0]
    v, c, T0 = np.full(len(x), 2.0), 2, temperature or 0.0
    while True:
        accepted, rises = np.zeros(len(x)), []
        for step, (r, chance) in enumerate(rng.random((sweeps * len(x), 2)).tolist()):
            h, T = step % len(x), T0 * cooling ** (problem.spent / problem.budget)
            low, high = max(x[h] - v[h], -1), min(x[h] + v[h], 1)
            new = x.copy()
            new[h] = low + r * (high - low)  # Steps 1, 2
            new, f_new = yield new
            if f < f_new < INFEASIBLE:
                rises.append(f_new - f)
            if f_new <= f - T * math.log1p(-chance):  # Step 3: with chance exp((f - f_new) / T).
                x, f, accepted[h] = new, f_new, accepted[h] + 1
        ratio = accepted / sweeps  # Step 5 keeps it between 0.4 and 0.6.
        v *= (1 + c * (ratio - 0.6).clip(0) / 0.4) / (1 + c * (0.4 - ratio).clip(0) / 0.4)
        v, T0 = v.clip(1e-16, 2), T0 or float(np.median(rises or 0))
