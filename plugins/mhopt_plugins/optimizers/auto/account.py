"""What `auto` has spent and found so far, which its plan goes by."""

import math

import attrs

from mhopt import FloatArray, Problem
from mhopt_plugins.optimizers.auto.differential import DifferentialEvolution
from mhopt_plugins.optimizers.auto.stages import Stage
from mhopt_plugins.optimizers.cmaes.evolution import CMARun
from mhopt_plugins.optimizers.local.descent import Descent
from mhopt_plugins.optimizers.local.sqp import SQP


@attrs.define(eq=False, on_setattr=attrs.setters.NO_OP)
class Account:
    problem: Problem
    best_position: FloatArray
    best: float = math.inf
    best_by_descent: float = math.inf
    best_by_evolution: float = math.inf
    spent_by: dict[str, int] = attrs.Factory(dict)
    stage_began: int = 0
    population: int = 0  # For the next wide run of CMA-ES; 0 until one has ended.
    constrained: bool = False
    equalities: bool = False
    polished: float = math.inf  # The best value when a descent last started from the best point.
    descents: int = 0  # With constraints: those that have ended, and those that have converged.
    converged: int = 0
    differential_won: bool = False
    neighbours: list[int] = attrs.Factory(list)  # The keys of those that descents have begun at.

    def note(self, stage: Stage | None, positions: FloatArray, values: FloatArray) -> None:
        winner = values.argmin()
        if (value := float(values[winner])) < self.best:
            self.best, self.best_position = value, positions[winner].copy()
            if isinstance(stage, DifferentialEvolution | CMARun):
                self.differential_won = isinstance(stage, DifferentialEvolution)
        if stage is not None:
            self.spent_by[stage.name] = self.spent_by.get(stage.name, 0) + len(values)
        if isinstance(stage, Descent):
            self.best_by_descent = min(value, self.best_by_descent)
        elif isinstance(stage, CMARun):
            self.best_by_evolution = min(value, self.best_by_evolution)

    def close(self, stage: Stage) -> None:
        self.stage_began = self.spent
        if isinstance(stage, CMARun):
            self.population = max(self.population, stage.next_population(self.remaining))
        if isinstance(stage, SQP):
            self.descents += 1
            self.converged += stage.converged

    @property
    def spent(self) -> int:
        return sum(self.spent_by.values())

    @property
    def remaining(self) -> int:
        return self.problem.budget - self.problem.spent

    def affords(self, iterations: int) -> bool:
        """Whether the budget covers so many more gradients, each two rounds of the workers."""
        problem = self.problem
        return self.remaining >= iterations * max(problem.dimensions + 4, 2 * problem.concurrency)

    def affords_descent(self, iterations: int) -> bool:
        return (
            not self.problem.noisy
            and not self.problem.kinds.levels.any()
            and self.affords(iterations)
        )

    def affords_sqp(self, iterations: int) -> bool:
        continuous = int((self.problem.kinds.levels == 0).sum())
        return (
            self.constrained
            and not self.problem.noisy
            and 0 < continuous <= 200
            and self.affords(iterations)
        )
