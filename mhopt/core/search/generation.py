"""One generation on its way from the optimizer's `ask` to its `tell`."""

import attrs
import numpy as np

from mhopt.core.arrays import BoolArray, FloatArray, IntArray
from mhopt.core.search.cache import EvaluationCache


@attrs.define(eq=False, on_setattr=attrs.setters.NO_OP)
class Generation:
    positions: FloatArray
    scores: FloatArray  # NaN until evaluated, +inf for a failure.
    first: int = 0  # The number of its first trial.
    outputs: FloatArray | None = None  # Objectives and constraints, if there are constraints.
    keys: IntArray | None = None  # In the evaluation cache, if there is one.
    # The optimizer's own batch, where starting points make that another. Its rows without a score
    # are this generation's last ones.
    batch: "Generation | None" = None

    @classmethod
    def unscored(cls, positions: FloatArray, objectives: int, first: int = 0) -> "Generation":
        scores = np.empty((len(positions), objectives) if objectives else len(positions))
        scores.fill(np.nan)
        return cls(positions, scores, first)

    @property
    def untold(self) -> BoolArray:
        return np.isnan(self.scores if self.scores.ndim == 1 else self.scores[:, 0])

    def selected(self, rows: IntArray | BoolArray) -> "Generation":
        outputs = None if self.outputs is None else self.outputs[rows]
        return Generation(self.positions[rows], self.scores[rows], outputs=outputs)

    def fill(self, rows: IntArray, scores: FloatArray, outputs: FloatArray | None) -> None:
        self.scores[rows] = scores
        if outputs is not None:
            if self.outputs is None:
                self.outputs = np.full((len(self.scores), outputs.shape[1]), np.nan)
            self.outputs[rows] = outputs

    def followed_by(self, other: "Generation") -> "Generation":
        positions = np.vstack([self.positions, other.positions])
        both = Generation(positions, np.concatenate([self.scores, other.scores]))
        rows = np.arange(len(positions))
        both.fill(rows[: len(self.scores)], self.scores, self.outputs)
        both.fill(rows[len(self.scores) :], other.scores, other.outputs)
        return both

    def waiting(self, affordable: int, cache: EvaluationCache | None) -> IntArray:
        """The affordable rows that await a score, one for each distinct candidate."""
        rows = self.untold[:affordable].nonzero()[0]
        if cache is None or self.keys is None:
            return rows
        first_rows: dict[int, int] = {}
        told = dict(zip(self.keys[~self.untold].tolist(), self.scores[~self.untold], strict=True))
        for row, key in zip(rows.tolist(), self.keys[rows].tolist(), strict=True):
            if (score := told.get(key, cache.scores.get(key))) is None:
                first_rows.setdefault(key, row)
            else:
                self.scores[row] = score
        return np.array(list(first_rows.values()), np.int64)

    def for_optimizer(self) -> "Generation":
        if self.batch is None:
            return self
        own = self.batch.selected(np.arange(len(self.batch.scores)))
        rows = np.flatnonzero(own.untold)
        last = self.selected(np.arange(len(self.scores) - len(rows), len(self.scores)))
        own.positions[rows] = last.positions
        own.fill(rows, last.scores, last.outputs)
        return own
