"""`auto` for several objectives.

Few evaluations go to a surrogate. Of many, a share goes to weighted sums, on which the methods for
one objective converge quickly, and evolution spreads what they find along the front.
"""

from collections.abc import Collection
from typing import Self

import attrs
import numpy as np

from mhopt import INFEASIBLE, Constraints, FloatArray, Problem
from mhopt_plugins.optimizers.auto import plan
from mhopt_plugins.optimizers.auto.front_evolution import FrontEvolution
from mhopt_plugins.optimizers.auto.scan import Scan
from mhopt_plugins.optimizers.auto.sequence import AutoState
from mhopt_plugins.optimizers.auto.stages import Surrogate


@attrs.define(eq=False, on_setattr=attrs.setters.NO_OP)
class FrontSearch:
    problem: Problem
    evolution: FrontEvolution
    surrogate: Surrogate | None
    sums: int = 0  # How many weighted sums have been started.
    inner: AutoState | None = None  # The search of the present one,
    weights: FloatArray | None = None  # and its weights.
    spent_by: dict[str, int] = attrs.Factory(dict)

    @classmethod
    def starting(cls, problem: Problem, rng: np.random.Generator) -> Self:
        suits = problem.dimensions <= 50 and plan.suits_surrogate(problem)
        search = cls(
            problem,
            FrontEvolution.starting(problem),
            Surrogate.starting(problem, rng) if suits else None,
        )
        search.spent_by[search._method] = 0
        return search

    def ask(self, rng: np.random.Generator) -> FloatArray:
        self._plan(rng)
        return (self.surrogate or self.inner or self.evolution).ask(rng)

    def suggest(
        self, rng: np.random.Generator, count: int, pending: Collection[FloatArray]
    ) -> FloatArray:
        self._plan(rng)
        if self.surrogate:
            return self.surrogate.ask(rng, count, pending)
        return (
            self.inner.suggest(rng, count, pending)
            if self.inner
            else self.evolution.ask(rng, count)
        )

    def tell(
        self, positions: FloatArray, values: FloatArray, constraints: Constraints | None
    ) -> Self:
        self.spent_by[self._method] = self.spent_by.get(self._method, 0) + len(values) * bool(
            self.problem.spent
        )
        self.evolution.tell(positions, values)
        if self.surrogate:
            self.surrogate = self.surrogate.tell(positions, values, constraints)
        elif self.inner and self.weights is not None:
            with np.errstate(all="ignore"):
                sums = np.where(values[:, 0] < INFEASIBLE, values @ self.weights, values[:, 0])
                if constraints is not None:
                    constraints = attrs.evolve(
                        constraints, objectives=constraints.objectives @ self.weights[:, None]
                    )
            self.inner.account.problem.spent += len(values)
            self.inner.tell(positions, np.nan_to_num(sums, nan=np.inf, posinf=np.inf), constraints)
        return self

    @property
    def _method(self) -> str:
        return (
            Surrogate.name
            if self.surrogate
            else "weighted sums"
            if self.inner
            else FrontEvolution.name
        )

    def _plan(self, rng: np.random.Generator) -> None:
        problem, evolution, m = self.problem, self.evolution, self.problem.objectives
        if self.surrogate:
            if problem.spent < 300 and not (
                problem.open_ended and problem.spent and problem.budget >= plan.FEW
            ):
                return
            self.surrogate, self.evolution = (
                None,
                attrs.evolve(evolution, size=FrontEvolution.starting(problem).size),
            )
        if self.inner:
            self.inner.account.problem.concurrency = problem.concurrency
            if self.inner.account.remaining > 0:
                return
            self.inner = None
        share = 0.2 if not self.sums else 0.1 / m
        length = min(int(share * problem.budget), 5000 * problem.dimensions)
        too_short = length < 8 * max(problem.dimensions + 4, 2 * problem.concurrency)
        unsuited = too_short or problem.kinds.levels.all() or problem.noisy
        if unsuited or problem.spent < 0.3 * problem.budget or self.sums > m:
            return
        evolution.select()
        if len(evolution.members) < 3:
            return
        # First all objectives alike, then each one's end of the front.
        emphasis = np.ones(m) if not self.sums else np.eye(m)[self.sums - 1] + 0.01
        feasible = evolution.values[evolution.values[:, 0] < INFEASIBLE] / 2
        spans = np.ptp(feasible, axis=0) if len(feasible) > 1 else np.ones(m)
        self.weights = emphasis / np.where(spans > 0, spans, spans.max() or 1)
        with np.errstate(all="ignore"):
            start = evolution.members[
                np.nan_to_num(evolution.values @ self.weights, nan=np.inf).argmin()
            ]
        own = attrs.evolve(
            problem, budget=length, spent=0, x0=start[None], objectives=1, open_ended=False
        )
        self.inner, self.sums = AutoState.starting(own, rng, surrogate=False), self.sums + 1
        rounds = min(100, int(0.6 * length) // problem.dimensions)
        if self.sums == 1 and rounds >= 20 and not problem.kinds.levels.any() and len(feasible):
            value = float(np.nanmin(evolution.values @ self.weights))
            self.inner.stage = Scan.through(start, value, rounds)
