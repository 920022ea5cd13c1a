"""What the models built on another library share: scaling, and a search by cross-validation."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar

import attrs
import numpy as np

from mhopt import Choice, Float, FloatArray, Int, IntArray, Predictor, Scaling, Tuner

Settings = dict[str, Any]
Folds = list[tuple[IntArray, IntArray]]

_FEWER_FOLDS_ABOVE = 2_000  # Rows.
_MOST_VALIDATION_ROWS = 10_000


def searchable(check: Callable[[Any, Any, Any], None], default: Any = None) -> Any:
    """A setting that is a fixed value, a list of values, a range, or None for the model's range."""

    def convert(value: Any) -> Any:
        if isinstance(value, Choice):
            return value.options
        return tuple(value) if isinstance(value, list | range | np.ndarray) else value

    def validate(owner: Any, setting: Any, value: Any) -> None:
        if isinstance(value, Float):
            value = (float(value.low), float(value.high))
        elif isinstance(value, Int):
            value = (value.low, value.high)
        # An empty list is checked as it is, and so refused.
        for option in value if isinstance(value, tuple) and value else [value]:
            check(owner, setting, option)

    return attrs.field(default=default, converter=convert, validator=validate)


@attrs.frozen
class Default:
    """A setting's untuned value, and where to search. Without `within` it is not searched."""

    value: Any
    within: Float | Int | Choice | None = None

    def overridden(self, given: Any) -> "Default":
        if given is None:
            return self
        if isinstance(given, tuple):
            return Default(self.value if self.value in given else given[0], Choice(given))
        if isinstance(given, Float | Int):
            return Default(min(max(self.value or given.high, given.low), given.high), given)
        return Default(given)


@attrs.frozen(eq=False)
class Constant:
    """What a target that never varies teaches."""

    value: FloatArray

    def predict(self, X: FloatArray) -> FloatArray:
        return np.full((len(X), *self.value.shape), self.value)


@attrs.frozen(eq=False)
class Regression:
    inputs: Scaling
    target: Scaling
    core: Predictor
    settings: Settings

    def predict(self, X: FloatArray) -> FloatArray:
        return self.target.undo(self.core.predict(self.inputs.apply(X)))


@attrs.frozen(eq=False)
class Classification:
    """`core` knows only the classes that were `present`. The others get no probability."""

    inputs: Scaling
    present: IntArray
    classes: int
    core: Predictor
    settings: Settings

    def predict(self, X: FloatArray) -> FloatArray:
        probabilities = np.zeros((len(X), self.classes))
        probabilities[:, self.present] = self.core.predict(self.inputs.apply(X))
        probabilities /= probabilities.sum(axis=1, keepdims=True)
        return probabilities


@attrs.frozen(eq=False)
class Task:
    """What a library is given: standardized inputs, and a standardized target or class numbers."""

    X: FloatArray
    y: Any
    classes: int
    seed: int
    trial: bool
    """The fit only serves to judge a candidate."""


@attrs.frozen(eq=False)
class CrossValidation:
    """The fitness: the loss of a candidate's predictions for the validation rows of all folds."""

    model: "Wrapped"
    X: FloatArray
    y: Any
    classes: int
    folds: Folds
    loss: Callable[[Any, FloatArray], float]
    untuned: Settings
    seed: int

    def __call__(self, candidate: Settings) -> float:
        return self.loss(*self.held_out(candidate))

    def held_out(self, candidate: Settings) -> tuple[Any, FloatArray]:
        """The validation rows' targets and predictions."""
        settings, observed, predicted = self.untuned | candidate, [], []
        for train, test in self.folds:
            task = Task(self.X[train], self.y[train], self.classes, self.seed, trial=True)
            predicted.append(self.model.fit_scaled(task, settings).predict(self.X[test]))
            observed.append(self.y[test])
        return np.concatenate(observed), np.concatenate(predicted)


class Wrapped(ABC):
    """A model whose attrs fields include the settings that `defaults` names."""

    classifies: ClassVar[bool] = True
    trial_rows: ClassVar[int]
    """The most rows that a candidate is trained on."""

    @abstractmethod
    def defaults(self, rows: int, columns: int, classifying: bool) -> dict[str, Default]: ...

    @abstractmethod
    def train(self, task: Task, settings: Settings) -> Predictor: ...

    def fit(self, X: FloatArray, y: Any, search: Tuner) -> Regression | Classification:
        defaults = {
            name: default.overridden(getattr(self, name))
            for name, default in self.defaults(len(X), X.shape[1], search.classes > 0).items()
        }
        settings = {name: default.value for name, default in defaults.items()}
        space = {name: default.within for name, default in defaults.items() if default.within}
        seed = search.seed()
        if space and search.tuning:
            fitness = self.cross_validation(X, y, search, settings, seed)
            start = {name: settings[name] for name in space}
            settings = settings | search(space, fitness, x0=start)
        return self.fit_scaled(Task(X, y, search.classes, seed, trial=False), settings)

    def cross_validation(
        self, X: FloatArray, y: Any, search: Tuner, untuned: Settings, seed: int
    ) -> CrossValidation:
        folds = [
            (
                sample_rows(train, self.trial_rows, y, search),
                sample_rows(test, _MOST_VALIDATION_ROWS, y, search),
            )
            for train, test in search.folds(3 if len(X) > _FEWER_FOLDS_ABOVE else 5)
        ]
        return CrossValidation(self, X, y, search.classes, folds, search.loss, untuned, seed)

    def fit_scaled(self, task: Task, settings: Settings) -> Regression | Classification:
        inputs = Scaling.standard(task.X)
        X, varies = inputs.apply(task.X), (task.y != task.y[0]).any()
        if task.classes:
            present, y = np.unique(task.y, return_inverse=True)
            scaled = attrs.evolve(task, X=X, y=y, classes=len(present))
            core = self.train(scaled, settings) if varies else Constant(np.ones(1))
            return Classification(inputs, present, task.classes, core, settings)
        target = Scaling.standard(task.y)
        scaled = attrs.evolve(task, X=X, y=target.apply(task.y))
        core = self.train(scaled, settings) if varies else Constant(np.zeros(()))
        return Regression(inputs, target, core, settings)


def sample_rows(rows: IntArray, count: int, y: Any, search: Tuner) -> IntArray:
    """At most `count` of `rows`, at random. Classes keep their shares, and rare ones a row."""
    if len(rows) <= count:
        return rows
    rows = search.rng.permutation(rows)
    if search.classes:
        turn = np.empty(len(rows))
        for label in range(search.classes):
            members = y[rows] == label
            turn[members] = np.linspace(0, 1, members.sum(), endpoint=False)
        rows = rows[np.argsort(turn, kind="stable")]
    return np.sort(rows[:count])
