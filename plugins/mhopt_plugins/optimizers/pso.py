"""Particle swarm optimization, with constriction.

Kennedy and Eberhart (1995), Proceedings of ICNN'95, 1942-1948.
Clerc and Kennedy (2002), IEEE Transactions on Evolutionary Computation 6, 58-73.
"""

import attrs
import numpy as np

from mhopt import FloatArray, Problem, valid
from mhopt_plugins.optimizers.moves import scatter
from mhopt_plugins.optimizers.sizing import default_population


@attrs.define(eq=False)
class Swarm:
    problem: Problem
    positions: FloatArray
    velocities: FloatArray
    bests: FloatArray  # Each particle's own best position.
    best_values: FloatArray
    next_velocities: FloatArray  # Noted by `ask`, since clipping hides them from `tell`.
    spent: int = 0


@attrs.frozen
class PSO:
    population: int | None = attrs.field(default=None, validator=valid.whole(2))
    inertia: float = attrs.field(default=0.7298, validator=valid.number(0, 2))
    cognitive: float = attrs.field(default=1.4962, validator=valid.number(0, 10))
    social: float = attrs.field(default=1.4962, validator=valid.number(0, 10))
    max_speed: float = attrs.field(default=0.1, validator=valid.positive())

    def start(self, problem: Problem, rng: np.random.Generator) -> Swarm:
        size = self.population or default_population(problem, 40)
        rest = np.zeros((size, problem.dimensions))
        return Swarm(problem, rest, rest, rest, np.full(size, np.inf), rest)

    def ask(self, swarm: Swarm, rng: np.random.Generator) -> FloatArray:
        x, leader = swarm.positions, swarm.best_values.argmin()
        if swarm.best_values[leader] == np.inf:
            return scatter(swarm.problem, len(x), swarm.spent, rng)
        r1, r2 = rng.random((2, *x.shape))
        v = self.inertia * swarm.velocities
        v += self.cognitive * r1 * (swarm.bests - x)
        v += self.social * r2 * (swarm.bests[leader] - x)
        v.clip(-2 * self.max_speed, 2 * self.max_speed, out=v)  # The box is 2 wide.
        moved: FloatArray = x + v
        v[np.abs(moved) > 1] *= -1
        swarm.next_velocities = v
        return moved

    def tell(self, swarm: Swarm, positions: FloatArray, values: FloatArray) -> Swarm:
        # A particle that has only failed has no place of its own to return to.
        improved = (values < swarm.best_values) | (swarm.best_values == np.inf)
        bests = np.where(improved[:, None], positions, swarm.bests)
        best_values, v = np.minimum(values, swarm.best_values), swarm.next_velocities
        return Swarm(swarm.problem, positions, v, bests, best_values, v, swarm.spent + len(values))
