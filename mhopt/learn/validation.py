"""Inner validation: how a model's training rows are split, and how predictions are judged."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any

import attrs
import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from mhopt.core.arrays import FloatArray, IntArray

Fold = tuple[IntArray, IntArray]


class _EchoRegressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Takes predictions as its input, so that a scikit-learn scorer can judge them."""

    def predict(self, X: FloatArray) -> FloatArray:
        return X


class _EchoClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    def __init__(self, labels: Any) -> None:
        self.labels = self.classes_ = labels

    def predict(self, X: FloatArray) -> Any:
        return self.classes_[X.argmax(axis=1)]

    def predict_proba(self, X: FloatArray) -> FloatArray:
        return X


@attrs.frozen(eq=False)
class Loss:
    """Lower is better: mean squared error, for classes the Brier score, or minus `scoring`.

    It is small and holds no training rows, so a fitness can carry it to a worker.
    """

    scorer: Any = None
    labels: Any = None

    def __call__(self, y: Any, predicted: FloatArray) -> float:
        if self.labels is None:
            if self.scorer is None:
                return float(np.mean((y - predicted) ** 2))
            return -float(self.scorer(_EchoRegressor(), predicted, y))
        if self.scorer is None:
            return float(np.mean(((np.eye(len(self.labels))[y] - predicted) ** 2).sum(axis=1)))
        return -float(self.scorer(_EchoClassifier(self.labels), predicted, self.labels[y]))


def as_cv(cv: Any, X: FloatArray, y: Any, groups: Any) -> int | list[Fold] | None:
    """The user's `cv` as a number of folds, or as the folds themselves."""
    if isinstance(cv, Integral) and int(cv) < 2:
        raise ValueError(f"cv must be at least 2 folds, not {cv}.")
    if hasattr(cv, "split") and not isinstance(cv, str):
        cv = cv.split(X, y, groups)
    if isinstance(cv, Iterable) and not isinstance(cv, str):
        rows = np.arange(len(y))
        return [(rows[train], rows[test]) for train, test in cv]
    if not isinstance(cv, Integral | None):
        raise ValueError(f"cv must be a number of folds, a splitter or splits, not {cv!r}.")
    return None if cv is None else int(cv)


@attrs.frozen(eq=False)
class Splitter:
    """Folds that keep groups together and, when classifying, classes spread evenly."""

    y: Any
    classifying: bool
    groups: Any
    cv: int | list[Fold] | None
    seed: int

    def folds(self, default: int) -> list[Fold]:
        if isinstance(self.cv, list):
            return self.cv
        rng = np.random.default_rng(self.seed)
        groups = np.arange(len(self.y)) if self.groups is None else self.groups
        _, first_rows, members, sizes = np.unique(groups, True, True, True)
        if len(sizes) < 2:
            what = "1 sample" if self.groups is None else "1 group"
            raise ValueError(f"Inner validation needs at least 2 to split, but got {what}.")
        count = min(self.cv or default, len(sizes))
        # Dealing the groups out by class and size balances the folds in both.
        strata = self.y[first_rows] if self.classifying else np.zeros(len(sizes))
        order = np.lexsort([rng.random(len(sizes)), -sizes, strata])
        fold_of_row = (np.argsort(order) % count)[members]
        return [
            (np.flatnonzero(fold_of_row != fold), np.flatnonzero(fold_of_row == fold))
            for fold in range(count)
        ]

    def restricted(self, rows: IntArray) -> "Splitter":
        """The same rule for a subset of the rows, numbered anew."""
        cv = self.cv
        if isinstance(cv, list):
            kept = [[np.flatnonzero(np.isin(rows, side)) for side in fold] for fold in cv]
            cv = [(train, test) for train, test in kept if len(train) and len(test)] or None
        groups = None if self.groups is None else self.groups[rows]
        return attrs.evolve(self, y=self.y[rows], groups=groups, cv=cv)
