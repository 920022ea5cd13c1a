"""Calls the user's function on candidates, wherever a backend has put it."""

import math
import signal
import traceback
from collections.abc import Callable, Iterator
from time import perf_counter
from typing import Any

import attrs
import numpy as np

from mhopt.core import valid
from mhopt.core.errors import summarize
from mhopt.core.evaluation.constraints import as_tuple, evaluate_constraints
from mhopt.core.evaluation.returns import (
    Evaluation,
    Returns,
    WrongReturn,
    as_constraints,
    batch_returned,
)
from mhopt.core.evaluation.steps import Pruned, Pruner, StepRecorder
from mhopt.core.evaluation.trials import Trials
from mhopt.core.space.spaces import Candidates, Space

# Trials that are evaluated, and what the next candidate raised if that ends the search.
Progress = tuple[Trials, BaseException | None]

_NUMBERS = (float, int, np.floating, np.integer)
_CAUGHT = (Exception, KeyboardInterrupt, SystemExit)


@attrs.frozen(eq=False)
class Fitness:
    """The user's function and constraints, as one function over batches of positions."""

    function: Callable[..., Any] = attrs.field(validator=attrs.validators.is_callable())
    args: tuple[Any, ...] = ()
    batched: bool = attrs.field(default=False, validator=valid.flag())
    on_error: str = attrs.field(default="raise", validator=valid.one_of("raise", "skip"))
    constraints: tuple[Any, ...] = attrs.field(default=(), converter=as_tuple)
    objectives: int = 0  # 0 for a function that returns one number.

    def evaluate(
        self, trials: Trials, space: Space, seconds: float, pruner: Pruner | None = None
    ) -> Iterator[Progress]:
        """Evaluate in order, and report at the first chance after each `seconds`."""
        if self.batched:
            try:
                done = self._batch(trials, space)
            except _CAUGHT as error:
                if not self._skips(error):
                    yield trials[:0], _noted(error, "batch", space.decode(trials.positions))
                    return
            else:
                yield done, None
                return
        # After a batch has raised, only the candidates that raise on their own are to fail.
        candidates = space.decode(trials.positions)
        while len(trials):
            with StepRecorder(pruner) as recorder:
                done, raised = self._one_by_one(trials, candidates, seconds, recorder)
            yield done, raised
            trials, candidates = trials[len(done) :], candidates[len(done) :]

    def _batch(self, trials: Trials, space: Space) -> Trials:
        candidates, began = space.decode(trials.positions), perf_counter()
        given = self.constraints and evaluate_constraints(self.constraints, candidates, True)
        done = batch_returned(trials, self.function(candidates, *self.args), self.objectives)
        if given:
            own = done.constraints.reshape(len(done), -1 if done.constraints.size else 0)
            inequalities, equalities = np.hsplit(own, [own.shape[1] - done.equalities])
            done.constraints = np.hstack([inequalities, given[0], equalities, given[1]])
            done.equalities += given[1].shape[1]
        done.seconds, done.started = np.empty(len(done)), np.empty(len(done))
        done.seconds.fill((perf_counter() - began) / len(done))
        done.started.fill(began)
        return done

    def _call(self, candidate: Any) -> Any:
        if not (self.batched or self.constraints):
            return self.function(candidate, *self.args)
        batch = [candidate] if isinstance(candidate, dict) else candidate[None]
        inequalities, equalities = evaluate_constraints(self.constraints, batch, self.batched)
        returned = self.function(batch if self.batched else candidate, *self.args)
        if self.batched:
            one = batch_returned(Trials(np.zeros(1, int), np.empty(1)), returned, self.objectives)
            own = np.hsplit(one.constraints.ravel(), [one.constraints.size - one.equalities])
            returned = Evaluation(
                one.values[0], own[0], one.details.get(0, {}).get("metrics"), own[1]
            )
        elif not isinstance(returned, Evaluation):
            return Evaluation(returned, inequalities, None, equalities)
        return attrs.evolve(
            returned,
            constraints=np.append(as_constraints(returned.constraints), inequalities),
            equalities=np.append(as_constraints(returned.equalities), equalities),
        )

    def _one_by_one(
        self, trials: Trials, candidates: Candidates, seconds: float, recorder: StepRecorder
    ) -> Progress:
        returns, raised = Returns(trials, self.objectives), None
        call = self._call if self.args or self.batched or self.constraints else self.function
        values, steps, number_type = (
            returns.values,
            recorder.steps,
            () if self.objectives else _NUMBERS,
        )
        clock = [perf_counter()]
        deadline = clock[0] + seconds
        for candidate in candidates:
            try:
                value = call(candidate)
                if not isinstance(value, number_type):
                    value = returns.value_of(value)
            except _CAUGHT as error:
                value = math.nan
                # A library may wrap the exception that its callback raised.
                if isinstance(error, Pruned) or (
                    recorder.estimate is not None and self._may_skip(error)
                ):
                    returns.details[returns.number] = {"pruned": True}
                elif self._skips(error):
                    returns.errors[returns.number] = summarize(error)
                else:
                    raised = _noted(error, "candidate", candidate)
                    break
            if steps:
                details = returns.details.setdefault(returns.number, {})
                details["steps"] = steps.copy()
                if recorder.estimate is not None:  # Also if the function went on to return a value.
                    details["pruned"], value = True, recorder.estimate
                steps.clear()
                recorder.estimate = None
            values.append(value)
            clock.append(now := perf_counter())
            if now > deadline:
                break
        done, times = returns.finished(), np.fromiter(clock, float, len(clock))
        done.started, done.seconds = times[:-1], times[1:] - times[:-1]
        return done, raised

    def _skips(self, error: BaseException) -> bool:
        return self.on_error == "skip" and self._may_skip(error)

    def _may_skip(self, error: BaseException) -> bool:
        return not (isinstance(error, WrongReturn | KeyboardInterrupt) or _signalled(error))


def _signalled(error: BaseException) -> bool:
    """Whether it is the exit of a signal handler, which only happened to interrupt the function."""
    if not isinstance(error, SystemExit):
        return False
    handlers = {getattr(signal.getsignal(n), "__code__", None) for n in signal.valid_signals()}
    return any(frame.f_code in handlers for frame, _ in traceback.walk_tb(error.__traceback__))


def _noted(error: BaseException, what: str, candidates: Any) -> BaseException:
    if isinstance(error, SystemExit) and not _signalled(error):  # It would end a script in silence.
        cause, error = error, RuntimeError(f"The function called sys.exit({error.code!r}).")
        error.__cause__, error.__traceback__ = cause, cause.__traceback__
    with np.printoptions(floatmode="unique", threshold=200):
        error.add_note(f"While evaluating the {what} {candidates!r}")
    return error
