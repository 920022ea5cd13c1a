"""What a function may return, and how that becomes arrays."""

import reprlib
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from mhopt.core.arrays import FloatArray
from mhopt.core.evaluation.trials import Trials

_NONE = np.empty(0)


class WrongReturn(TypeError, ValueError):
    """The function returned something that is no value. `on_error="skip"` does not excuse it."""


@attrs.frozen(eq=False)
class Evaluation:
    """What a function returns when one run gives more than its value.

    A batched function returns a list of these, or one whose parts have a row per candidate.

    Attributes:
        value: The number to minimize or maximize, or for `pareto` one number per objective.
        constraints: Numbers that are each at most 0 where the candidate is feasible.
        metrics: Further results by name. They appear in `Result.trials` and in the log.
        equalities: Numbers that are each 0 where the candidate is feasible.
    """

    value: Any
    constraints: Any = None
    metrics: Mapping[str, Any] | None = None
    equalities: Any = None


def as_numbers(returned: Any, what: str = "The function") -> FloatArray:
    try:
        values = _as_array(returned)
    except (TypeError, ValueError, RuntimeError):
        values = np.asarray(None)  # Ragged, or no numbers.
    if values.dtype.kind not in "fiub":
        raise WrongReturn(f"{what} returned {reprlib.repr(returned)}; expected real numbers.")
    return values.astype(float)


def as_values(returned: Any, count: int | None = None, objectives: int = 0) -> FloatArray:
    """What came back for a batch of `count` candidates, or with no `count` for one."""
    wanted = (*([] if count is None else [count]), *([objectives] if objectives else []))
    if type(returned) is np.ndarray and returned.shape == wanted and returned.dtype.char == "d":
        return returned.copy()  # The usual case, which each generation waits for.
    values = _NONE
    with suppress(WrongReturn):
        values = as_numbers(returned)
        if values.shape == wanted or values.squeeze().shape == tuple(n for n in wanted if n > 1):
            return values.reshape(wanted)
        if count is None and values.size == 1 and not np.isfinite(values).all():
            return np.full(wanted, np.nan)  # One NaN fails all objectives.
    expected = f"{'×'.join(map(str, wanted))} real numbers, shape {wanted}"
    got = (
        f"{type(returned).__name__} of shape {values.shape}, "
        if values.ndim and values.size
        else ""
    )
    raise WrongReturn(
        f"The function returned {got}{reprlib.repr(returned)}; "
        f"expected {expected if wanted else 'one real number'}."
    )


def as_constraints(returned: Any, count: int | None = None) -> FloatArray:
    """A row of constraint values, or with `count` a row for each candidate of a batch."""
    if returned is None:
        return _NONE if count is None else np.empty((count, 0))
    values = as_numbers(returned, "A constraint")
    if count is None:
        return values.ravel()
    if values.shape[:1] != (count,) or values.ndim > 2:
        raise WrongReturn(
            f"The constraints of a batch of {count} have shape {values.shape}; expected a row for "
            f"each candidate, shape ({count}, k)."
        )
    return values.reshape(count, -1)


def plain(value: Any) -> Any:
    """As JSON holds it. What has no such form becomes its name."""
    if value is None or type(value) in (bool, int, float, str):
        return value
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if hasattr(value, "tolist"):
        listed = value.tolist()
        return listed if getattr(value, "dtype", None) == np.float64 else plain(listed)
    return f"<{value.__name__}>" if hasattr(value, "__name__") else repr(value)


class Returns:
    """Gathers what a function returns for one candidate after another."""

    def __init__(self, trials: Trials, objectives: int) -> None:
        self._trials, self._objectives = trials, objectives
        self.values: list[Any] = []
        self.errors: dict[int, str] = {}
        self.details: dict[int, dict[str, Any]] = {}
        self._constraints: dict[int, FloatArray] = {}
        self._counts: tuple[int, int] | None = None

    @property
    def number(self) -> int:
        """Of the next trial."""
        return int(self._trials.numbers[len(self.values)])

    def value_of(self, returned: Any) -> Any:
        """Keeps the other parts, for the next trial."""
        whole = returned if isinstance(returned, Evaluation) else Evaluation(returned)
        value = as_values(whole.value, None, self._objectives)
        inequalities, equalities = map(as_constraints, (whole.constraints, whole.equalities))
        if whole.metrics:
            self.details[self.number] = {"metrics": plain(dict(whole.metrics))}
        if (
            counts := (len(inequalities), len(equalities))
            if len(inequalities) + len(equalities)
            else None
        ):
            check_counts(self._counts or counts, counts)
            self._counts = counts
            self._constraints[len(self.values)] = np.concatenate([inequalities, equalities])
        return value

    def finished(self) -> Trials:
        done = self._trials[: len(self.values)]
        if self._objectives:
            rows = [np.broadcast_to(value, self._objectives) for value in self.values]
            done.values = np.array(rows, float).reshape(len(done), self._objectives)
        else:
            done.values = np.fromiter(self.values, float, len(done))
        done.errors, done.details = self.errors, self.details
        if self._counts:
            done.constraints = np.full((len(done), sum(self._counts)), np.nan)
            done.constraints[list(self._constraints)] = list(self._constraints.values())
            done.equalities = self._counts[1]
        return done


def batch_returned(trials: Trials, returned: Any, objectives: int) -> Trials:
    """The trials with what a batched function has returned for all of them."""
    count = len(trials)
    if isinstance(returned, list | tuple) and any(
        isinstance(each, Evaluation) for each in returned
    ):
        if len(returned) != count:
            raise WrongReturn(f"The function returned {len(returned)} results; expected {count}.")
        returns = Returns(trials, objectives)
        for each in returned:
            returns.values.append(returns.value_of(each))
        return returns.finished()
    if not isinstance(returned, Evaluation):
        return Trials(trials.numbers, trials.positions, as_values(returned, count, objectives))
    done = batch_returned(trials, returned.value, objectives)
    parts = [as_constraints(part, count) for part in (returned.constraints, returned.equalities)]
    if parts[0].size + parts[1].size:
        done.constraints, done.equalities = np.hstack(parts), parts[1].shape[1]
    for name, column in plain(dict(returned.metrics or {})).items():
        if not isinstance(column, list) or len(column) != count:
            raise WrongReturn(
                f"The metric {name!r} must have a value for each of {count} candidates."
            )
        for number, value in zip(done.numbers.tolist(), column, strict=True):
            done.details.setdefault(number, {"metrics": {}})["metrics"][name] = value
    return done


def check_counts(before: tuple[int, int], now: tuple[int, int]) -> None:
    if before != now:
        raise WrongReturn(
            f"A candidate has {now[0]} inequality and {now[1]} equality constraints, where an "
            f"earlier one had {before[0]} and {before[1]}. Every candidate needs the same ones."
        )


def _as_array(returned: Any) -> NDArray[Any]:
    if type(returned) is np.ndarray and returned.dtype.kind != "O":
        return returned
    if hasattr(returned, "filled"):  # What is masked has no value.
        return np.asarray(returned.astype(float).filled(np.nan))
    if isinstance(returned, list | tuple) and not {*map(type, returned)} <= {float, np.float64}:
        return np.array([_as_array(item) for item in returned])
    with suppress(TypeError, RuntimeError):  # A tensor may need its gradient, or be on a GPU.
        if (values := np.asarray(returned)).dtype.kind != "O":
            return values
    if getattr(returned, "shape", ()):
        return np.array([_as_array(item) for item in returned])
    return np.asarray(float(returned) if hasattr(returned, "__float__") else None)
