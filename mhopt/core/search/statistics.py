"""The statistics of a search: counts, the best so far and the history."""

import copy
import functools
import math
from typing import Any, Self

import attrs
import numpy as np

from mhopt.core.arrays import FloatArray, IntArray
from mhopt.core.search.generation import Generation
from mhopt.core.search.result import History
from mhopt.core.search.scoring import INFEASIBLE

_MIN_BEFORE_SORTING = 5000
_MAX_FOR_BLAS = 10_000  # Numbers. For more it wakes its threads, which then spin.


@attrs.define(eq=False, on_setattr=attrs.setters.NO_OP)
class Statistics:
    """`best` is a score. The history is in the user's sign."""

    sign: Any
    nfev: int = 0
    nfailed: int = 0
    generations: int = 0
    improved_in: int = 0
    best: float = math.inf
    best_position: FloatArray | None = None
    best_outputs: FloatArray | None = None  # If there are constraints.
    first_failure: str = ""
    # Both grow by doubling, so that handing out the history costs nothing.
    _evaluations: IntArray = attrs.Factory(lambda: np.zeros(64, np.int64))
    _curves: FloatArray = attrs.Factory(
        lambda self: np.zeros((64, 1 + 2 * np.size(self.sign))), takes_self=True
    )

    def add_generation(self, generation: Generation) -> None:
        scores = generation.scores
        if self._keep_best(generation, scores):
            self.improved_in = self.generations + 1
        limit = math.inf if generation.outputs is None else INFEASIBLE
        successes = scores if scores.item(scores.argmax()) < limit else scores[scores < limit]
        self._add_to_history(
            self.sign * self.best if self.best < limit else math.nan,
            self.sign * _mean(successes) if len(successes) else math.nan,
            _diversity(generation.positions),
        )

    def winners(self) -> Generation:
        """The candidates that are the answer."""
        assert self.best_position is not None
        outputs = None if self.best_outputs is None else self.best_outputs[None]
        return Generation(self.best_position[None], np.array([self.best]), outputs=outputs)

    def reaches(self, target: Any) -> bool:
        return bool(self.best <= self.sign * target)

    def copy(self) -> Self:
        return attrs.evolve(self, evaluations=self._evaluations.copy(), curves=self._curves.copy())

    @property
    def history(self) -> History:
        curves, m = self._curves[: self.generations], np.size(self.sign)
        best, mean = (curves[:, :m], curves[:, m:-1]) if np.ndim(self.sign) else curves.T[:2]
        return History(self._evaluations[: self.generations], best, mean, curves[:, -1])

    def _keep_best(self, generation: Generation, scores: FloatArray) -> bool:
        winner = scores.argmin()
        if not scores[winner] < self.best:
            return False
        self.best, self.best_position = float(scores[winner]), generation.positions[winner].copy()
        self.best_outputs = (
            None if generation.outputs is None else generation.outputs[winner].copy()
        )
        return True

    def _add_to_history(self, *row: float) -> None:
        if self.generations == len(self._curves):
            self._evaluations = np.concatenate([self._evaluations] * 2)
            self._curves = np.concatenate([self._curves] * 2)
        self._evaluations[self.generations], self._curves[self.generations] = self.nfev, row
        self.generations += 1


@attrs.define(eq=False, on_setattr=attrs.setters.NO_OP)
class ParetoStatistics(Statistics):
    """With an archive of all non-dominated candidates. `best` follows the first objective."""

    ideal: Any = math.inf
    watches_progress: bool = False  # It then sorts every generation, to see if the front has moved.
    # The non-dominated candidates as last sorted, and then the generations since.
    archive: list[Generation] = attrs.Factory(list)
    unsorted: int = 0

    def add_generation(self, generation: Generation) -> None:
        scores = generation.scores
        self._keep_best(generation, scores[:, 0])
        self.archive.append(generation.selected(scores[:, 0] < math.inf))
        self.unsorted += len(scores)
        if self.watches_progress or self.unsorted > max(
            len(self.archive[0].scores), _MIN_BEFORE_SORTING
        ):
            self.winners()
        successes = scores[scores[:, 0] < (math.inf if generation.outputs is None else INFEASIBLE)]
        mean = np.full(scores.shape[1], np.nan)
        if len(successes):
            self.ideal = np.minimum(self.ideal, successes.min(axis=0))
            mean = _mean(successes)
        best = np.where(self.ideal < math.inf, self.ideal, np.nan)
        self._add_to_history(*self.sign * best, *self.sign * mean, _diversity(generation.positions))

    def winners(self) -> Generation:
        if self.unsorted:
            import moocore

            parts = self.archive
            whole = Generation(
                np.vstack([g.positions for g in parts]), np.vstack([g.scores for g in parts])
            )
            if with_outputs := [
                g.outputs for g in parts if g.outputs is not None and len(g.outputs)
            ]:
                whole.outputs = np.vstack(with_outputs)
            rows = np.flatnonzero(
                moocore.is_nondominated(whole.scores) if len(whole.scores) else []
            )
            if len(rows) and rows[-1] >= len(whole.scores) - len(parts[-1].scores):
                self.improved_in = self.generations + 1
            self.archive, self.unsorted = [whole.selected(rows)], 0
        return self.archive[0]

    def reaches(self, target: Any) -> bool:
        return bool((self.winners().scores <= self.sign * np.asarray(target)).all(axis=1).any())

    def copy(self) -> Self:
        return attrs.evolve(Statistics.copy(self), archive=copy.copy(self.archive))


def _mean(rows: FloatArray) -> Any:
    """Unlike `np.mean`, it cannot overflow, and it is several times quicker on small arrays."""
    shares = _shares(len(rows))
    return shares.dot(rows) if rows.size < _MAX_FOR_BLAS else np.einsum("i,i...", shares, rows)


@functools.lru_cache(8)
def _shares(count: int) -> FloatArray:
    return np.full(count, 1 / count)


def _diversity(positions: FloatArray) -> float:
    """The root mean square distance of a coordinate from its mean."""
    if positions.size < _MAX_FOR_BLAS:
        offsets = (positions - _mean(positions)).ravel()
        return math.sqrt(offsets.dot(offsets) / offsets.size)
    mean = np.add.reduce(positions) / len(positions)
    square = np.einsum("ij,ij", positions, positions) / positions.size
    variance = square - np.einsum("j,j", mean, mean) / mean.size
    if variance < 1e-4 * square:  # The short way has cancelled too many digits.
        offsets = positions - mean
        variance = np.einsum("ij,ij", offsets, offsets) / offsets.size
    return math.sqrt(variance)
