"""Differential evolution that adapts to its success rate, with a shrinking population.

Stanovov and Semenkin (2024), Success rate-based adaptive differential evolution L-SRTDE for CEC
2024 competition, IEEE Congress on Evolutionary Computation. Constraints are relaxed at first, by
the ε method of Takahama and Sakai (2006), IEEE Congress on Evolutionary Computation, 1-8.
"""

import math
from typing import Self

import attrs
import numpy as np

from mhopt import INFEASIBLE, Constraints, FloatArray, IntArray, Problem

_FINAL_SIZE = 4
_MEMORY = 5


@attrs.define(eq=False, on_setattr=attrs.setters.NO_OP)
class DifferentialEvolution:
    """A row of either population is a position, then its objective and its violation."""

    name = "differential evolution"
    constrained = True

    problem: Problem
    length: int  # Evaluations in all.
    first_size: int
    newest: FloatArray  # The latest successful trials, the oldest first.
    top: FloatArray  # The best ones, sorted.
    memory: FloatArray = attrs.Factory(lambda: np.ones(_MEMORY))  # Of crossover rates.
    success_rate: float = 0.5
    used: int = 0
    # Of each constraint, and of the violation that is tolerated at first.
    units: FloatArray | None = None
    first_level: float = 0.0
    # Noted by `ask`: each trial's parent, and the share of its coordinates that it changed.
    parents: IntArray = attrs.Factory(lambda: np.empty(0, np.int64))
    crossed: FloatArray = attrs.Factory(lambda: np.empty(0))

    @classmethod
    def starting(cls, problem: Problem, length: int) -> Self:
        d = problem.dimensions
        size = max(min(20 * d, length // 100), 3 * _FINAL_SIZE)
        return cls(problem, length, size, np.empty((0, d + 2)), np.empty((0, d + 2)))

    def ask(self, rng: np.random.Generator) -> FloatArray:
        d, n = self.problem.dimensions, len(self.newest)
        if not n:
            return rng.uniform(-1, 1, (self.first_size, d))
        newest, top = self.newest[:, :d], self.top[:, :d]
        u = rng.random((6, n))
        elite = max(2, int(0.7 * n * math.exp(-7 * self.success_rate)))
        i, best, r2, slot, forced = (u[:5] * np.array([n, elite, n, _MEMORY, d])[:, None]).astype(
            np.int64
        )
        # The first donor is drawn by rank, with weights that fall as exp(-3·rank / n).
        ranks = (-n / 3 * np.log1p(u[5] * math.expm1(-3))).astype(np.int64)
        r1 = self._keys(self.newest).argsort()[ranks]
        noise = rng.standard_normal((2, n))
        F = (0.4 + 0.25 * math.tanh(5 * self.success_rate) + 0.02 * noise[0])[:, None]
        CR = self.memory[slot] + 0.05 * noise[1]
        x = newest.take(i, 0)
        mutants = x + F * (top.take(best, 0) - x + newest.take(r1, 0) - top.take(r2, 0))
        outside = abs(mutants) > 1
        if count := np.count_nonzero(outside):
            mutants[outside] = rng.uniform(-1, 1, count)
        crossing = rng.random((n, d)) < CR[:, None]
        crossing[np.arange(n), forced] = True
        self.parents, self.crossed = i, crossing.sum(axis=1) / d
        return np.asarray(np.where(crossing, mutants, x))

    def tell(
        self, positions: FloatArray, values: FloatArray, constraints: Constraints | None
    ) -> Self:
        trials = np.column_stack([positions, *self._measured(values, constraints)])
        self.used += len(values)
        size = round(
            self.first_size + (_FINAL_SIZE - self.first_size) * min(1, self.used / self.length)
        )
        if len(self.newest):
            old, new = self._keys(self.newest)[self.parents], self._keys(trials)
            won = new <= old
            self.success_rate, trials = np.count_nonzero(won) / len(won), trials[won]
            gains = np.minimum(old[won], 1e300) / 2 - np.minimum(new[won], 1e300) / 2
            if gains.any():  # The weighted Lehmer mean.
                weighted = self.crossed[won] * (gains / gains.max())
                mean = weighted @ self.crossed[won] / weighted.sum()
                self.memory = np.append(self.memory[1:], (self.memory[0] + mean) / 2)
        newest = np.concatenate([self.newest[len(trials) :], trials])
        if size < len(newest):
            newest = newest[np.sort(self._keys(newest).argsort(kind="stable")[:size])]
        top = np.concatenate([trials, self.top])
        self.newest, self.top = newest, top[self._keys(top).argsort(kind="stable")[: len(newest)]]
        return self

    def finished(self, record: float) -> bool:
        if self.used >= self.length or not len(self.top):
            return self.used >= self.length
        best, worst = self.top[0, -2], self.top[-1, -2]
        converged = best < np.inf and abs(worst / 2 - best / 2) <= 1e-13 * abs(best)
        return bool(converged and not self._level and self.top[0, -1] == self.top[-1, -1])

    @property
    def _level(self) -> float:
        return self.first_level * max(0.0, 1 - self.used / (0.6 * self.length)) ** 5

    def _keys(self, rows: FloatArray) -> FloatArray:
        """Lower is better. Within the tolerated violation only the objective counts."""
        if self.units is None:
            return rows[:, -2]
        return np.where(rows[:, -1] <= self._level, rows[:, -2], INFEASIBLE * (1 + rows[:, -1]))

    def _measured(
        self, values: FloatArray, constraints: Constraints | None
    ) -> tuple[FloatArray, FloatArray]:
        if constraints is None:
            return values, np.zeros(len(values))
        excess, known = (
            constraints.excess.clip(0, 1e40),
            np.isfinite(values) & ~np.isnan(constraints.violation),
        )
        first = self.units is None
        if self.units is None:
            self.units = excess[known].sum(axis=0) / np.maximum((excess[known] > 0).sum(axis=0), 1)
            self.units[self.units == 0] = 1
        violation = np.where(known, (excess / self.units).sum(axis=1), np.inf)
        if first and known.any():
            self.first_level = float(np.quantile(violation[known], 0.2))
        return np.where(known, constraints.objectives[:, 0], np.inf), violation
