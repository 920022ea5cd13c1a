"""What an optimizer is, and what it is told about its problem."""

from typing import Protocol, TypeVar, runtime_checkable

import attrs
import numpy as np

from mhopt.core.arrays import FloatArray
from mhopt.core.space.kinds import Kinds

State = TypeVar("State")


@attrs.define(eq=False, on_setattr=attrs.setters.NO_OP)
class Problem:
    """What an optimizer is asked: to minimize over [-1, 1]^dimensions in `budget` proposals.

    The search keeps this record up to date, and an optimizer only reads it. Keep it in your state
    if a schedule follows `spent` or `budget`, which grows if a run is resumed with a larger one.
    """

    dimensions: int
    budget: int
    x0: FloatArray
    """The user's starting points, one per row. Often there are no rows."""
    kinds: Kinds
    """Which coordinates are discrete."""
    noisy: bool = False
    """Whether one candidate may give different values."""
    spent: int = 0
    """The number of proposals so far. During `tell`, it includes those being told."""
    origin: FloatArray = attrs.Factory(lambda self: np.zeros(self.dimensions), takes_self=True)
    """The position of the user's zero, for rules that depend on it. A choice has it at 0."""
    scale: FloatArray = attrs.Factory(lambda self: np.ones(self.dimensions), takes_self=True)
    """A position p stands for the value (p - origin) * scale, or on a log scale its logarithm."""
    objectives: int = 1
    """How many objectives there are."""
    concurrency: int = 0
    """How many candidates may be under way at once if `suggest` is asked for them, or else 0."""
    open_ended: bool = False
    """Whether time ends the search, so that `budget` is only a running estimate."""

    def sample(self, count: int, rng: np.random.Generator) -> FloatArray:
        """A first population: the starting points, then uniform draws."""
        positions = rng.uniform(-1, 1, (count, self.dimensions))
        positions[: len(self.x0)] = self.x0[:count]
        return positions


@runtime_checkable
class Optimizer(Protocol[State]):
    """What an optimizer plugin provides: frozen settings, and three methods over a state.

    The state is nested attrs records of arrays and scalars, so that a checkpoint can hold it.
    An optimizer may opt in to more:

    - `describe(state) -> str` says what ran, and becomes `Result.method`.
    - `describe_method() -> str` defines the optimizer and its settings for a Methods section.
    - `restarts_until_success = True` has it started anew for as long as every candidate has failed.
    - `suggest(state, rng, count, pending)` gives `count` positions while the `pending` ones are
      being evaluated. Its `tell` must then take any positions, in any number and order.
    - `constrained = True` gives `tell` a fourth argument, `Constraints`, if the problem has any.
      Other optimizers see constraints as values: an infeasible candidate's exceeds `INFEASIBLE`.
    - `close(state)` is called when a run has no more use for a state.
    - `replace_repeats = False` keeps the core from replacing its repeats in a discrete space.
    - `multiobjective = True` lets `values` have a column for each of `problem.objectives`.
    """

    def start(self, problem: Problem, rng: np.random.Generator, /) -> State:
        """The state before any evaluation."""

    def ask(self, state: State, rng: np.random.Generator, /) -> FloatArray:
        """One or more positions, as rows. The core clips them to [-1, 1].

        Draws that `tell` will need may be noted in a field of the state.
        """

    def tell(self, state: State, positions: FloatArray, values: FloatArray, /) -> State:
        """The next state, given the whole clipped batch. Lower is better; a failure is +inf."""
