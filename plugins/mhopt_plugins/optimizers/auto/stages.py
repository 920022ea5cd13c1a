"""What `auto` strings together, and the two stages that are not searches of their own."""

from typing import Protocol

import attrs
import numpy as np

from mhopt import FloatArray, Problem
from mhopt_plugins.optimizers.bo import BO, Observations

_BO = BO(rugged=True)


class Stage(Protocol):
    """An attrs record that is both a method and its state."""

    @property
    def name(self) -> str: ...

    def ask(self, rng: np.random.Generator) -> FloatArray: ...

    def tell(self, positions: FloatArray, values: FloatArray) -> "Stage": ...

    def finished(self, record: float) -> bool:
        """Whether to move on, given the best value of the whole search."""


@attrs.frozen(eq=False)
class Sample:
    """One batch, to find a place to start from."""

    name = "sampling"

    positions: FloatArray
    winner: FloatArray | None = None

    def ask(self, rng: np.random.Generator) -> FloatArray:
        return self.positions

    def tell(self, positions: FloatArray, values: FloatArray) -> "Sample":
        return Sample(positions, positions[values.argmin()])

    def finished(self, record: float) -> bool:
        return self.winner is not None


@attrs.frozen(eq=False)
class Surrogate:
    name = "Bayesian optimization"

    observations: Observations

    @classmethod
    def starting(cls, problem: Problem, rng: np.random.Generator) -> "Surrogate":
        return cls(_BO.start(problem, rng))

    def ask(self, rng: np.random.Generator) -> FloatArray:
        return _BO.ask(self.observations, rng)

    def tell(self, positions: FloatArray, values: FloatArray) -> "Surrogate":
        return Surrogate(_BO.tell(self.observations, positions, values))

    def finished(self, record: float) -> bool:
        return False
