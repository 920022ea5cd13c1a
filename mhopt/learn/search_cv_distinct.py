"""Sampling without replacement, which scikit-learn promises for a grid, from any optimizer."""

from typing import Any

import attrs
import numpy as np

from mhopt.core.arrays import FloatArray, IntArray
from mhopt.core.batch import Batch
from mhopt.core.optimizer import Problem

_MOST_MOVES = 100_000  # A space with very many conditions does not know when it is exhausted.


@attrs.frozen(eq=False)
class Visits:
    problem: Problem
    inner: Any
    cells: IntArray


@attrs.frozen
class Distinct:
    """Moves a repeated proposal, one random coordinate at a time, until it is a new one."""

    optimizer: Any

    def start(self, problem: Problem, rng: np.random.Generator) -> Visits:
        nowhere = np.empty((0, problem.dimensions), np.int64)
        return Visits(problem, self.optimizer.start(problem, rng), nowhere)

    def ask(self, state: Visits, rng: np.random.Generator) -> FloatArray:
        proposal = self.optimizer.ask(state.inner, rng)
        positions = Batch.proposed(proposal, state.problem, self.optimizer).positions
        kinds = state.problem.kinds
        seen, size = {row.tobytes() for row in state.cells}, kinds.size()
        for position in positions:
            if len(seen) >= size:
                break
            for _ in range(_MOST_MOVES):
                if (key := kinds.cells(position[None]).tobytes()) not in seen:
                    break
                position[rng.integers(len(position))] = rng.uniform(-1, 1)
            seen.add(key)
        return positions

    def tell(self, state: Visits, positions: FloatArray, values: FloatArray) -> Visits:
        cells = np.vstack([state.cells, state.problem.kinds.cells(positions)])
        return Visits(state.problem, self.optimizer.tell(state.inner, positions, values), cells)

    def describe(self, state: Visits) -> str:
        describe = getattr(self.optimizer, "describe", None)
        return str(describe(state.inner)) if describe else repr(self.optimizer)
