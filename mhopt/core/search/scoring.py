"""Turns trials into scores: numbers to minimize, in which feasibility comes first."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import attrs
import numpy as np

from mhopt.core.arrays import FloatArray, IntArray
from mhopt.core.errors import unknown
from mhopt.core.evaluation.returns import check_counts
from mhopt.core.evaluation.trials import Trials

# The map is fixed, because optimizers compare scores across generations. Its squares are finite.
INFEASIBLE = 1e100
"""An optimizer is told this times (1 + violation) for a candidate that misses a constraint.

Under constraints, every feasible candidate has a lower value.
"""
_MAX_VIOLATION = 1e40
_DIRECTIONS = {"min": "min", "minimize": "min", "max": "max", "maximize": "max"}


def as_directions(given: Any) -> dict[str, str] | None:
    if given is None:
        return None
    if (
        isinstance(given, str)
        or not isinstance(given, Iterable)
        or len(given := given if isinstance(given, Mapping) else list(given)) < 2
    ):
        raise ValueError(
            f"directions must give 'min' or 'max' for two or more objectives, not {given!r}."
        )
    named = given if isinstance(given, Mapping) else {f"value_{i}": d for i, d in enumerate(given)}
    for direction in [each for each in named.values() if each not in _DIRECTIONS]:
        raise ValueError(unknown("direction", direction, ["min", "max"]))
    return {str(name): _DIRECTIONS[direction] for name, direction in named.items()}


@attrs.frozen(eq=False)
class Constraints:
    """What an optimizer that sets `constrained = True` is told of each candidate, beside its score.

    A row is NaN where nothing is known, as for a failure.
    """

    objectives: FloatArray
    """The values to minimize, also of infeasible candidates; a column per objective."""
    inequalities: FloatArray
    """Each at most 0 when met."""
    equalities: FloatArray
    """Each within `tolerance` of 0 when met."""
    tolerance: float

    @property
    def excess(self) -> FloatArray:
        """By how much each constraint is missed; 0 or less where it is met."""
        if not self.equalities.shape[1]:
            return self.inequalities
        return np.hstack([self.inequalities, abs(self.equalities) - self.tolerance])

    def as_inequalities(self, tolerance: float) -> FloatArray:
        """The inequalities, and each equality as two more, which leave it this much room."""
        h = self.equalities
        return np.hstack([self.inequalities, h - tolerance, -h - tolerance])

    @property
    def violation(self) -> FloatArray:
        """The sum of the excesses: 0 for a feasible candidate."""
        return np.asarray(self.excess.clip(0, _MAX_VIOLATION).sum(axis=1))

    @property
    def maxcv(self) -> FloatArray:
        """The largest amount by which each candidate misses a constraint."""
        return np.asarray(
            np.hstack([self.inequalities, abs(self.equalities)]).max(axis=1, initial=0)
        )


@attrs.define(eq=False)
class Scorer:
    """The outputs of a constrained trial are a row of its minimized objectives and constraints."""

    sign: Any  # 1.0 or -1.0, or an array of them for several objectives.
    tolerance: float
    counts: tuple[int, int] | None = None  # Of inequalities and equalities, once they are known.

    def score(self, trials: Trials) -> tuple[FloatArray, FloatArray | None]:
        """The scores, NaN or infinite for a failure, and the outputs if there are constraints."""
        scores = self.sign * trials.values
        if self.counts is None and not trials.constraints.size:
            return scores, None
        if trials.constraints.size:
            counts = (trials.constraints.shape[1] - trials.equalities, trials.equalities)
            check_counts(self.counts or counts, counts)
            self.counts = counts
        assert self.counts is not None
        objectives = scores.reshape(len(trials), -1)
        complete = np.isfinite(objectives).all(axis=1)
        complete[trials.pruned()] = False
        if not trials.constraints.size and complete.any():
            check_counts(self.counts, (0, 0))
        known = (
            trials.constraints
            if trials.constraints.size
            else np.full((len(trials), sum(self.counts)), np.nan)
        )
        outputs = np.hstack([objectives, known])
        violation = self.constraints(outputs).violation[:, None]
        ranked = np.where(
            violation == 0, objectives.clip(max=0.9 * INFEASIBLE), INFEASIBLE * (1 + violation)
        )
        return np.where(complete[:, None], ranked, objectives).reshape(scores.shape), outputs

    def constraints(self, outputs: FloatArray) -> Constraints:
        objectives, (inequalities, _) = np.size(self.sign), self.counts or (0, 0)
        parts = np.hsplit(outputs, [objectives, objectives + inequalities])
        return Constraints(parts[0], parts[1], parts[2], self.tolerance)


def best_first(scores: FloatArray) -> IntArray:
    """The rows that have not failed. Several objectives go by their non-dominated rank."""
    if scores.ndim == 1:
        order = scores.argsort(kind="stable")
        return order[scores[order] < math.inf]
    import moocore

    rows = np.flatnonzero(scores[:, 0] < math.inf)
    return rows[moocore.pareto_rank(scores[rows]).argsort(kind="stable")] if len(rows) else rows
