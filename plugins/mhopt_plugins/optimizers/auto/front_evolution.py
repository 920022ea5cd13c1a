"""An evolutionary algorithm for several objectives, which learns which of its operators pay.

Survivors are chosen by non-dominated rank, and then by the shift-based distances of Li, Yang and
Liu (2014), IEEE Transactions on Evolutionary Computation 18, 348-365. Unlike crowding distances,
these also favour convergence, and so keep working with many objectives.
"""

from typing import Self

import attrs
import numpy as np

from mhopt import INFEASIBLE, FloatArray, IntArray, Problem
from mhopt_plugins.optimizers.auto import moves
from mhopt_plugins.optimizers.auto.keys import keys_of
from mhopt_plugins.optimizers.genetic_operators import PolynomialMutation, SimulatedBinaryCrossover

_OPERATORS = ("crossover", "line", "differential", "few coordinates", "one coordinate")


@attrs.define(eq=False, on_setattr=attrs.setters.NO_OP)
class FrontEvolution:
    name = "multi-objective evolution"

    problem: Problem
    size: int
    members: FloatArray
    values: FloatArray
    survival: FloatArray = attrs.Factory(lambda: np.ones((2, len(_OPERATORS))))  # Survivors, tries.
    arrived: list[tuple[FloatArray, FloatArray]] = attrs.Factory(list)
    count: int = 0
    operators: dict[int, int] = attrs.Factory(dict)  # Noted by `ask`, by each child's key.

    @classmethod
    def starting(cls, problem: Problem) -> Self:
        size = int(np.clip(problem.budget**0.5, 20, 100 + 10 * problem.objectives))
        return cls(
            problem, size, np.empty((0, problem.dimensions)), np.empty((0, problem.objectives))
        )

    def ask(self, rng: np.random.Generator, count: int = 0) -> FloatArray:
        count = count or (self.size if self.problem.budget > 50_000 else self.size // 2)
        if self.count >= self.size // 2 or not len(self.members):
            self.select()
        x, kinds = self.members, self.problem.kinds
        if len(x) < 3:
            return rng.uniform(-1, 1, (count, self.problem.dimensions))
        rates = (self.survival[0] / self.survival[1]) ** 2
        chances = (rates / rates.sum() + 0.1).cumsum()  # No operator is ever given up.
        operators = np.sort(chances.searchsorted(rng.random(count) * chances[-1]))
        parents, a, b = rng.integers(len(x), size=(3, count))
        # Half of the mates are neighbours on the front.
        scaled = _scaled(self.values)
        distances = ((scaled[parents, None] - scaled) ** 2).sum(axis=2)
        near = np.take_along_axis(
            distances.argsort(axis=1), rng.integers(1, min(len(x), 8), size=(count, 2)), 1
        )
        a, b = np.where(rng.random(count) < 0.5, near.T, [a, b])
        children = x[parents]
        for number, name in enumerate(_OPERATORS):
            if len(rows := np.flatnonzero(operators == number)):
                children[rows] = self._varied(name, children[rows], x[a[rows]], x[b[rows]], rng)
        for start, stop in kinds.permutations:  # Random keys inherit badly, so an order only moves.
            for row, parent in enumerate(parents.tolist()):
                move = moves.MOVES[2 + operators[row] % 4]
                children[row, start:stop] = moves.reordered(x[parent, start:stop], move, rng)
        children = children.clip(-1, 1)
        self.operators |= dict(zip(keys_of(children), operators.tolist(), strict=True))
        return np.asarray(children)

    def tell(self, positions: FloatArray, values: FloatArray) -> None:
        succeeded = values[:, 0] < np.inf
        self.arrived.append((positions[succeeded], values[succeeded]))
        self.count += len(values)
        if self.count >= 4 * self.size:
            self.select()

    def _varied(
        self, name: str, x: FloatArray, a: FloatArray, b: FloatArray, rng: np.random.Generator
    ) -> FloatArray:
        count, d = x.shape
        if name == "crossover":
            return PolynomialMutation(0.5, 20)(SimulatedBinaryCrossover(1, 20)(x, a, rng)[0], rng)
        if name == "line":
            return x + rng.normal(0.2, 0.5, (count, 1)) * (a - x)
        if name == "differential":
            return x + rng.uniform(0.2, 0.8, (count, 1)) * (a - b)
        chosen = rng.random((count, d)) < (2 / d if name == "few coordinates" else 0)
        chosen[np.arange(count), rng.integers(d, size=count)] = True
        if name == "few coordinates":
            return np.where(chosen, a + 0.5 * (b - x) * (rng.random((count, 1)) < 0.5), x)
        anywhere = rng.random((count, 1)) < 0.5
        steps = np.where(
            anywhere, rng.uniform(-1, 1, x.shape), moves.redrawn(self.problem.kinds, x, rng)
        )
        return np.where(chosen, steps, x)

    def select(self) -> None:
        import moocore

        if not self.arrived:
            return
        positions, values = map(
            np.concatenate, zip((self.members, self.values), *self.arrived, strict=True)
        )
        old, self.arrived, self.count = len(self.members), [], 0
        if not len(values):
            return
        distinct = np.unique(values, axis=0, return_index=True)[1]
        rank = moocore.pareto_rank(values[distinct])
        last = np.sort(rank)[min(self.size, len(rank)) - 1]
        sure, open_ = distinct[rank < last], distinct[rank == last]
        kept = np.concatenate([sure, open_[_spread(_scaled(values[open_]), self.size - len(sure))]])
        operators = np.array(
            [self.operators.pop(key, -1) for key in keys_of(positions[old:])], np.int64
        )
        survivors = operators[kept[kept >= old] - old]
        counts = [
            np.bincount(each[each >= 0], minlength=len(_OPERATORS))
            for each in (survivors, operators)
        ]
        self.survival = 0.9 * self.survival + counts + 0.01
        self.members, self.values = positions[kept], values[kept]
        while len(self.operators) > 2 * self.problem.concurrency:  # Those failed, or were replaced.
            del self.operators[next(iter(self.operators))]


def _scaled(values: FloatArray) -> FloatArray:
    """Each objective from 0 to 1, among the feasible rows if there are any."""
    halves = values / 2
    inside = halves[values[:, 0] < INFEASIBLE] if values[:, 0].min() < INFEASIBLE else halves
    low, span = inside.min(axis=0), np.ptp(inside, axis=0)
    return np.asarray(((halves - low) / np.where(span > 0, span, 1)).clip(max=10))


def _spread(scaled: FloatArray, count: int) -> IntArray:
    """The rows that are left once the most crowded have gone, one by one."""
    if len(scaled) <= count:
        return np.arange(len(scaled))
    # How far row j is from dominating row i. A small one makes i dispensable.
    shifted = sum((column - column[:, None]).clip(0) ** 2 for column in scaled.T)
    distances = np.asarray(shifted)
    np.fill_diagonal(distances, np.inf)
    kept, nearest = np.ones(len(scaled), bool), distances.argmin(axis=1)
    gaps = distances[np.arange(len(scaled)), nearest]
    for _ in range(len(scaled) - count):
        dropped = gaps.argmin()
        kept[dropped], gaps[dropped], nearest[dropped], distances[:, dropped] = (
            False,
            np.inf,
            -1,
            np.inf,
        )
        for row in (nearest == dropped).nonzero()[0].tolist():
            nearest[row] = column = distances[row].argmin()
            gaps[row] = distances[row, column]
    return np.flatnonzero(kept)
