"""The default optimizer: a sequence of methods, chosen from the space, budget and results."""

import attrs
import numpy as np

from mhopt import FloatArray, Problem
from mhopt_plugins.optimizers.auto.plan import Ledger, first_stage, next_stage, overdue
from mhopt_plugins.optimizers.auto.stages import Stage
from mhopt_plugins.optimizers.cmaes.evolution import Evolution
from mhopt_plugins.optimizers.unseen import Unseen


@attrs.frozen(eq=False)
class Course:
    ledger: Ledger
    stage: Stage
    unseen: Unseen | None  # Only where there are finitely many candidates.
    seed: int  # For starting later stages: `tell` is handed no generator.


@attrs.frozen
class Auto:
    def start(self, problem: Problem, rng: np.random.Generator) -> Course:
        ledger = Ledger(problem, np.zeros(problem.dimensions))
        unseen = Unseen.of(problem) if problem.kinds.levels.all() and not problem.noisy else None
        return Course(ledger, first_stage(ledger, rng), unseen, int(rng.integers(2**63)))

    def ask(self, course: Course, rng: np.random.Generator) -> FloatArray:
        stage = course.stage
        positions = stage.ask(rng)
        if isinstance(stage, Evolution) and course.ledger.remaining <= len(positions):
            positions = stage.centred(positions)
        return course.unseen.freshened(positions, rng) if course.unseen else positions

    def tell(self, course: Course, positions: FloatArray, values: FloatArray) -> Course:
        ledger = course.ledger.after(course.stage, positions, values)
        stage = course.stage.tell(positions, values)
        if stage.finished(ledger.best) or overdue(stage, ledger):
            ledger = ledger.closing(stage)
            stage = next_stage(stage, ledger, np.random.default_rng([course.seed, ledger.spent]))
        return Course(
            ledger, stage, course.unseen and course.unseen.without(positions), course.seed
        )

    def describe(self, course: Course) -> str:
        """Each method in order of first use, with its share of the proposals."""
        ledger, current = course.ledger, course.stage.name
        if len(ledger.spent_by) < 2:
            return f"auto: {next(iter(ledger.spent_by), current)}"
        shares = (f"{name} {count / ledger.spent:.1%}" for name, count in ledger.spent_by.items())
        return f"auto: {', '.join(shares)}"
