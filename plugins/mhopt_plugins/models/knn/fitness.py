"""The cross-validated loss of nearest-neighbour settings."""

from collections.abc import Callable
from typing import Any

import attrs
import numpy as np

from mhopt import FloatArray
from mhopt_plugins.models.knn.nearest import vote
from mhopt_plugins.models.knn.neighbours import WEIGHTINGS, Fold, Neighbours

MOST_SCORED_ROWS = 5_000


def thinned(folds: list[Fold], rng: np.random.Generator) -> list[Fold]:
    """On a large table, a sample of each fold's validation rows, so that time grows linearly."""
    share = MOST_SCORED_ROWS / sum(len(held) for _, held in folds)
    if share >= 1:
        return folds
    return [
        (train, rng.choice(held, max(1, int(share * len(held))), replace=False))
        for train, held in folds
    ]


@attrs.define(eq=False)
class ValidationLoss:
    """The mean loss over the folds.

    The order of neighbours depends on the distance and fold alone, so each process finds it once
    and every k and weighting reuses it.
    """

    X: FloatArray
    y: Any
    folds: list[Fold]
    defaults: dict[str, Any]
    max_k: int
    scale: bool
    classes: int
    loss: Callable[[Any, FloatArray], float]
    _found: dict[Any, list[tuple[Any, FloatArray, FloatArray]]] = attrs.field(factory=dict)

    def __reduce__(self) -> tuple[Any, ...]:
        """What was found is larger than the table, and does not travel."""
        return type(self), attrs.astuple(self, recurse=False)[:-1]

    def __call__(self, candidate: dict[str, Any]) -> float:
        settings = self.defaults | candidate
        key = settings["distance"], settings["p"]
        if key not in self._found:
            self._found[key] = [self._neighbours(settings, *fold) for fold in self.folds]
        k, power = settings["k"], WEIGHTINGS.index(settings["weighting"])
        return sum(
            self.loss(observed, vote(distances, targets, k, power, self.classes))
            for observed, distances, targets in self._found[key]
        ) / len(self.folds)

    def _neighbours(
        self, settings: dict[str, Any], train: Any, held: Any
    ) -> tuple[Any, FloatArray, FloatArray]:
        model = Neighbours.learn(self.X[train], self.y[train], settings, self.scale, self.classes)
        return self.y[held], *model.around(self.X[held], self.max_k)
