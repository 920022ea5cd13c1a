"""Drives a `Search` to its end: evaluates on a backend, and keeps the user informed."""

import math
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from time import monotonic
from typing import Any

import attrs

from mhopt.core import valid
from mhopt.core.errors import SearchError
from mhopt.core.fitness import Fitness
from mhopt.core.log import append_to_log
from mhopt.core.progress import ProgressBar
from mhopt.core.result import Result
from mhopt.core.scheduler import Scheduler
from mhopt.core.search import Search

Callback = Callable[[Result], Any]

STOPPED_BY_CALLBACK = "Stopped by the callback."


@attrs.frozen
class Run:
    """How a search is watched and cut short."""

    timeout: float | None = attrs.field(default=None, validator=valid.number(0))
    callback: Callback | None = attrs.field(
        default=None, validator=attrs.validators.optional(attrs.validators.is_callable())
    )
    progress: bool | None = attrs.field(default=None, validator=valid.flag())
    log: Path | None = attrs.field(default=None, converter=attrs.converters.optional(Path))

    def complete(self, search: Search, fitness: Fitness, scheduler: Scheduler) -> Result:
        deadline = math.inf if self.timeout is None else monotonic() + self.timeout
        if self.log:
            self.log.touch()  # A bad path is refused before any evaluation.
        try:
            with ProgressBar("Searching", search.budget, self.progress) as bar:
                while not search.done:
                    self._generation(search, fitness, scheduler, bar, deadline)
                    if self.callback and search.tally.best < math.inf:
                        _call_back(self.callback, search)
        except KeyboardInterrupt as interrupt:
            interrupt.result = None  # type: ignore[attr-defined]
            with suppress(SearchError):
                interrupt.result = search.result  # type: ignore[attr-defined]
                interrupt.add_note(f"The best so far, {search.result.fun:g}, is in `.result`.")
            raise
        return search.result

    def _generation(
        self,
        search: Search,
        fitness: Fitness,
        scheduler: Scheduler,
        bar: ProgressBar,
        deadline: float,
    ) -> None:
        agents, tally = search.ask(), search.tally
        generation, completed = tally.generations, tally.proposals
        with closing(scheduler.evaluate(fitness, agents.x)) as outcomes:
            for start, outcome in outcomes:
                rows = agents.rows[start : start + len(outcome.values)]
                search.record(rows, outcome.values, outcome.errors)
                if self.log:
                    # Decoded afresh, since the function may have changed its argument.
                    candidates = search.space.decode(agents.batch.positions[rows])
                    append_to_log(self.log, generation, candidates, outcome)
                if outcome.raised:
                    raise outcome.raised
                completed += len(rows)
                bar.update(completed, f"best {tally.sign * tally.best:.6g}")
                if monotonic() >= deadline:
                    search.stop(f"Reached the timeout of {self.timeout:g} s.")
                    return


def _call_back(callback: Callback, search: Search) -> None:
    try:
        stop = callback(search.result)
    except StopIteration:  # SciPy's way of asking.
        stop = True
    if stop:
        search.stop(STOPPED_BY_CALLBACK)
