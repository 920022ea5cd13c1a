"""Local search for bits, choices and orders: greedy at first, and then simulated annealing.

Kirkpatrick, Gelatt and Vecchi (1983), Science 220, 671-680. The temperature is steered so that the
share of accepted uphill moves follows a schedule, which needs no knowledge of the values' scale.
"""

import math
from typing import Self

import attrs
import numpy as np

from mhopt import FloatArray, IntArray, Problem
from mhopt_plugins.optimizers.auto.keys import keys_of
from mhopt_plugins.optimizers.auto.moves import MOVES, applicable_moves, moved, neighbourhood

_MAX_BATCH = 16
_RISES_KEPT = 200
_FINAL_ACCEPTANCE = 0.002


@attrs.define(eq=False, on_setattr=attrs.setters.NO_OP)
class Annealing:
    name = "annealing"
    any_order = True

    problem: Problem
    point: FloatArray
    value: float
    length: int  # Evaluations in all.
    greedy: bool  # Until that stops paying.
    # For each coordinate: by how much its last change raised the value, and at which move that was.
    rises: FloatArray
    tried_at: IntArray
    merit: FloatArray  # Of each kind of move: a fading count of gains, and one of tries.
    moves_made: int = 0
    used: int = 0
    heated_at: int = 0
    improved_at: int = 0
    best: float = math.inf
    acceptance: float = 0.5
    uphill: list[float] = attrs.Factory(list)
    temperature: float = 0.0
    # Noted by `ask`, by position: the move, its coordinate, the value before, and a uniform draw.
    asked: dict[int, tuple[int, int, float, float]] = attrs.Factory(dict)

    @classmethod
    def starting(cls, problem: Problem, point: FloatArray, value: float, greedy: bool) -> Self:
        d, remaining = problem.dimensions, problem.budget - problem.spent
        runs = max(1, remaining // (150 * neighbourhood(problem.kinds)))
        merit = np.outer([0.5, 1.0], applicable_moves(problem.kinds))
        memory = np.zeros(d), np.full(d, -1)
        return cls(problem, point, value, remaining // runs, greedy, *memory, merit, best=value)

    def ask(self, rng: np.random.Generator, count: int = 0, pending: object = ()) -> FloatArray:
        # Only one move of a batch can be made, so batches are small while many would be accepted.
        count = count or int(min(max(0.5 / self.acceptance, 1), _MAX_BATCH))
        kinds, rates = self.problem.kinds, self.merit[0] / np.maximum(self.merit[1], 1e-9)
        chances = (rates / (rates.sum() or 1) + 0.15) * (self.merit[1] > 0)
        untried = self.tried_at < self.moves_made
        if not untried.any() and not kinds.permutations:  # Every single change would be a repeat.
            chances[MOVES.index("one")] *= kinds.levels.max() > 2 or not kinds.levels.all()
        kinds_of_move = (chances.cumsum() / chances.sum()).searchsorted(rng.random(count))
        # Coordinates come in turn, and those whose change did harm come less often.
        waited = (
            self.moves_made
            + self.used / len(self.rises)
            - self.tried_at
            + rng.random(len(self.rises))
        )
        harm = np.maximum(self.rises / self._usual_rise - 1, 0)
        weights = np.where(self.rises < 0, 100, 1 / (1 + harm) ** 2 + 0.05)
        order = np.argsort(-waited * weights * (untried + 1e-6))
        positions, columns = moved(kinds, self.point, kinds_of_move, order, weights, rng)
        self.tried_at[columns[columns >= 0]] = self.moves_made
        notes = zip(
            kinds_of_move.tolist(), columns.tolist(), rng.random(count).tolist(), strict=True
        )
        for key, (move, column, draw) in zip(keys_of(positions), notes, strict=True):
            self.asked[key] = move, column, self.value, draw
        while len(self.asked) > 4 * max(self.problem.concurrency, _MAX_BATCH):
            del self.asked[next(iter(self.asked))]  # It was replaced, as a repeat.
        return positions

    def tell(self, positions: FloatArray, values: FloatArray) -> Self:
        accepted = []
        for row, (key, value) in enumerate(zip(keys_of(positions), values.tolist(), strict=True)):
            move, column, before, draw = self.asked.pop(key, (-1, -1, self.value, 0.5))
            rise = value - before if value != before else 0.0
            if column >= 0:
                self.rises[column] = min(rise, 1e90)
            if 0 < rise < 1e90:  # More is a failure, or a step out of the feasible region.
                self.uphill.append(rise)
            if takes := value <= self.value - self.temperature * math.log1p(-draw):
                accepted.append((value, row, column))
            if move >= 0:
                self.merit[:, move] = 0.995 * self.merit[:, move] + [
                    takes * (1 if rise else 0.1),
                    1,
                ]
            self.acceptance += 0.05 * (takes - self.acceptance)
        self.used += len(values)
        if accepted:
            self.value, row, column = (
                min(accepted) if min(accepted)[0] < self.value else accepted[0]
            )
            self.point, self.moves_made = positions[row], self.moves_made + 1
            if column >= 0:  # Changing it back would undo the gain.
                self.rises[column], self.tried_at[column] = -self.rises[column], self.moves_made
        if self.value < self.best:
            self.best, self.improved_at = self.value, self.used
        self._steer(len(values))
        return self

    def finished(self, record: float) -> bool:
        return self.used >= self.length

    @property
    def _usual_rise(self) -> float:
        return float(np.median(self.uphill[-31:])) if self.uphill else 1.0

    def _steer(self, told: int) -> None:
        size = neighbourhood(self.problem.kinds)
        if self.greedy:
            stalled = self.used - self.improved_at > min(3 * size, self.length / 10)
            self.greedy, self.heated_at = (
                not stalled and not self.problem.kinds.permutations,
                self.used,
            )
            return
        if len(self.uphill) < 10 or self.used // 20 == (self.used - told) // 20:
            return
        self.uphill = self.uphill[-_RISES_KEPT:]
        length = max(self.length - self.heated_at, 1)
        progress = (self.used - self.heated_at) / length
        # The more often the neighbourhood can be gone through, the hotter the start.
        first = min(max(0.002 * length / size, 2 * _FINAL_ACCEPTANCE), 0.15)
        wanted = first * (_FINAL_ACCEPTANCE / first) ** (progress / 0.9)
        rises = np.array(self.uphill)
        self.temperature = self.temperature or float(np.quantile(rises, wanted))
        share = np.exp(-np.minimum(rises / self.temperature, 700)).mean()
        self.temperature *= min(max(wanted / share, 0.5), 2) ** 0.15 if progress < 0.95 else 0.5
