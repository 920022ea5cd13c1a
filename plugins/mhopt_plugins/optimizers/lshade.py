"""Success-history based adaptive differential evolution with linear population size reduction.

Tanabe and Fukunaga (2014), IEEE Congress on Evolutionary Computation, 1658-1665.
"""

import math
from typing import ClassVar

import attrs
import numpy as np

from mhopt import FloatArray, Problem, valid
from mhopt_plugins.optimizers.population import (
    default_population,
    describe_population,
    repair,
    replaced,
)

_FINAL_SIZE = 4
_TERMINAL = -math.inf  # The paper's ⊥: a memory of CR that gives 0 from then on.


@attrs.define(eq=False)
class LSHADEState:
    problem: Problem
    first_size: int
    members: FloatArray  # Sorted, the best first.
    values: FloatArray
    archive: FloatArray  # Parents that lost to their trials.
    memory: FloatArray  # Rows of (F, CR) that have worked, the oldest first.
    # Noted by `ask`: each trial's F and CR, and lots that decide who leaves a full archive.
    tried: FloatArray = attrs.Factory(lambda: np.empty((2, 0)))
    lots: FloatArray = attrs.Factory(lambda: np.empty(0))


@attrs.frozen
class LSHADE:
    """`population` is the first size. It falls to 4 as the budget is spent."""

    population: int | None = attrs.field(default=None, validator=valid.whole(_FINAL_SIZE))
    memory: int = attrs.field(default=6, validator=valid.whole(1))
    best_share: float = attrs.field(default=0.11, validator=valid.number(0, 1))
    archive: float = attrs.field(default=2.6, validator=valid.number(0, 100))

    restarts_until_success: ClassVar[bool] = True

    def describe_method(self) -> str:
        size = describe_population(self.population, 18, "members per dimension")
        return (
            f"L-SHADE (Tanabe and Fukunaga, 2014), starting with {size} and ending with 4. It has "
            f"a memory of {self.memory}, a p-best share of {self.best_share:g}, and an archive of "
            f"{self.archive:g} times the population."
        )

    def start(self, problem: Problem, rng: np.random.Generator) -> LSHADEState:
        size = self.population or default_population(problem, 18 * problem.dimensions)
        members, memory = problem.sample(size, rng), np.full((self.memory, 2), 0.5)
        return LSHADEState(problem, size, members, np.full(size, np.inf), members[:0], memory)

    def ask(self, state: LSHADEState, rng: np.random.Generator) -> FloatArray:
        x = state.members
        size, dimensions = x.shape
        if state.values[0] == np.inf:
            return x
        pool, own = np.concatenate([x, state.archive]), np.arange(size)
        choices = self.memory, max(2, round(self.best_share * size)), size - 1, len(pool) - 2
        draws = rng.random((5, size)) * np.array([*choices, dimensions])[:, None]
        slot, best, r1, r2, forced = draws.astype(np.int64)
        r1 += r1 >= own  # Stepping over the taken rows keeps own, r1 and r2 distinct.
        r2 += r2 >= np.minimum(own, r1)
        r2 += r2 >= np.maximum(own, r1)

        f, cr = state.tried = draw_parameters(state.memory.take(slot, 0), rng)
        state.lots = rng.random(len(pool))
        x_best, x_r1, x_r2 = x.take(best, 0), x.take(r1, 0), pool.take(r2, 0)
        mutants = x + f[:, None] * (x_best - x + x_r1 - x_r2)  # Eq. 3
        if np.count_nonzero(abs(mutants) > 1):
            mutants = repair(mutants, x)  # Eq. 4
        crossed = rng.random(x.shape) < cr[:, None]  # Eq. 5
        crossed[own, forced] = True
        return np.where(crossed, mutants, x)

    def tell(self, state: LSHADEState, positions: FloatArray, values: FloatArray) -> LSHADEState:
        spent, first = state.problem.spent, state.first_size
        planned = round(first + (_FINAL_SIZE - first) * spent / state.problem.budget)  # Eq. 10
        size = min(len(values), planned)

        # A failed parent is worth no place in the archive, and gives no measure of gain.
        (won,) = ((values < state.values) & (state.values < np.inf)).nonzero()
        memory, archive = state.memory, state.archive
        if len(won):
            gains = state.values[won] / 2 - values[won] / 2  # No difference of halves overflows.
            memory = remember(memory, state.tried[:, won], gains)
            archive = np.concatenate([archive, state.members.take(won, 0)])
        if len(archive) > (room := round(self.archive * size)):
            archive = archive.take(state.lots[: len(archive)].argsort()[:room], 0)

        accepted = values <= state.values  # Eq. 6
        members = replaced(state.members, accepted, positions[accepted])
        values = np.minimum(values, state.values)
        kept = values.argsort(kind="stable")[:size]
        return LSHADEState(
            state.problem, first, members.take(kept, 0), values[kept], archive, memory
        )


def draw_parameters(centres: FloatArray, rng: np.random.Generator) -> FloatArray:
    """F from a Cauchy distribution above 0, and CR from a normal one (eqs. 1, 2)."""
    f, cr = centres.T
    lowest = np.arctan(-10 * f)  # Drawing above this angle equals redrawing each F ≤ 0.
    angle = np.pi / 2 - (np.pi / 2 - lowest) * rng.random(len(f))
    drawn = np.array([f + 0.1 * np.tan(angle), cr + 0.1 * rng.standard_normal(len(f))])
    return np.asarray(drawn.clip(0, 1))


def remember(memory: FloatArray, successes: FloatArray, gains: FloatArray) -> FloatArray:
    """Replace the oldest row by Lehmer means of F and CR, weighted by gain (eqs. 7-9)."""
    if not (largest := gains.max()):
        return memory
    weighted = successes * (gains / largest)
    (f2, cr2), (f, cr) = (weighted * successes).sum(axis=1), weighted.sum(axis=1)
    terminal = memory[0, 1] == _TERMINAL or not cr
    return np.concatenate([memory[1:], [[f2 / f, _TERMINAL if terminal else cr2 / cr]]])
