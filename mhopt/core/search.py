"""The one search loop, turned inside out: ask for candidates, tell their values."""

import json
import math
import secrets
from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import Any

import attrs
import numpy as np

from mhopt.core import valid
from mhopt.core.agent import Agent, Population
from mhopt.core.arrays import FloatArray, IntArray, keep_freed_memory
from mhopt.core.batch import Batch
from mhopt.core.errors import PluginError, SearchError
from mhopt.core.fitness import Outcome, as_values
from mhopt.core.memory import Memory
from mhopt.core.optimizer import Problem
from mhopt.core.registry import get_optimizer, provenance
from mhopt.core.result import Result
from mhopt.core.space import Space, as_space
from mhopt.core.tally import Tally
from mhopt.core.trials import Trial

Seed = int | np.random.Generator | np.random.RandomState | None


def as_seed(seed: Seed) -> int:
    """A whole number that can be recorded, whichever way the seed was given."""
    if seed is None:
        return secrets.randbits(32)
    if isinstance(seed, np.random.Generator | np.random.RandomState):
        return int.from_bytes(seed.bytes(4))
    if not isinstance(seed, Integral) or int(seed) < 0:
        raise ValueError(f"The seed must be a whole number of at least 0, not {seed!r}.")
    return int(seed)


def as_count(value: Any) -> Any:
    """Lets a count be written as `1e4`."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


@attrs.define(eq=False, slots=False, on_setattr=attrs.setters.NO_OP)
class Search:
    """A search that the caller drives.

    >>> search = Search([(-5, 5)] * 2, optimizer="gwo", budget=500, seed=0)
    >>> while not search.done:
    ...     agents = search.ask()
    ...     search.tell(agents, [sum(agent.x**2) for agent in agents])
    >>> search.result.nfev
    500
    """

    space: Space = attrs.field(converter=as_space)
    optimizer: Any = attrs.field(default="auto", converter=get_optimizer)
    budget: int = attrs.field(default=1000, converter=as_count, validator=valid.whole(1))
    seed: int = attrs.field(default=None, converter=as_seed, kw_only=True)
    x0: Any = attrs.field(default=None, kw_only=True)
    target: float | None = attrs.field(default=None, validator=valid.number(), kw_only=True)
    patience: int | None = attrs.field(default=None, validator=valid.whole(1), kw_only=True)
    noisy: bool = attrs.field(default=False, validator=valid.flag(), kw_only=True)
    maximize: bool = attrs.field(default=False, validator=valid.flag(), kw_only=True)

    def __attrs_post_init__(self) -> None:
        kinds = self.space.kinds
        dimensions = kinds.levels.size
        starts = np.empty((0, dimensions)) if self.x0 is None else self.space.encode(self.x0)
        self.problem = Problem(dimensions, int(self.budget), starts, kinds, self.noisy)
        self.tally = Tally(sign=-1.0 if self.maximize else 1.0)
        self._memory = Memory(kinds) if kinds.levels.all() and not self.noisy else None
        self._rng = np.random.Generator(np.random.SFC64(self.seed))
        self._state = self._checked_state(self.optimizer.start(self.problem, self._rng), "start")
        self._batch: Batch | None = None
        self._cut_short: Batch | None = None  # Kept for a larger budget to finish.
        self._trials: dict[int, list[Any]] = {}
        self._keys: list[bytes] = []
        self._waiting: IntArray = np.empty(0, np.int64)
        self._ending = ""

    @property
    def done(self) -> bool:
        return bool(self._ending)

    def ask(self) -> Population:
        """The candidates that await a value. Asking again gives those still untold.

        There are none only if the search has just ended on candidates that it knew already.
        """
        if self.done:
            raise SearchError(f"The search is over. {self._ending}")
        while True:
            batch = self._batch or self._propose()
            rows = self._waiting[np.isnan(batch.values[self._waiting])]
            if len(rows):
                break
            self._finish_generation(batch)
            if self.done:
                break
        positions = batch.positions if len(rows) == len(batch.values) else batch.positions[rows]
        return Population(self.space.decode(positions), batch, rows, self.tally.sign)

    def tell(self, agents: Iterable[Agent], values: Any) -> None:
        """Give the values of some or all of the asked agents, in any order. NaN marks a failure."""
        agents = list(agents)
        told = as_values(list(values) if isinstance(values, Iterable) else values, len(agents))
        rows = np.array([agent.row for agent in agents], np.int64)
        if len(set(rows.tolist())) < len(rows) or any(
            agent.batch is not self._batch or not math.isnan(agent.fitness) for agent in agents
        ):
            raise ValueError("Tell each agent once, and only agents from this search's last ask().")
        self.record(rows, told, {})

    def record(self, rows: IntArray, values: FloatArray, errors: Mapping[int, str]) -> None:
        """`tell` for trusted callers: rows of the current batch, and why some have no value."""
        if not len(rows) or (batch := self._batch) is None:
            return
        minimized = self.tally.sign * values
        if failures := len(values) - np.count_nonzero(finite := np.isfinite(values)):
            minimized[~finite] = math.inf
            self.tally.nfailed += int(failures)
            if not self.tally.first_failure:
                first = int(finite.argmin())
                cause = errors.get(first, f"the function returned {values[first]}")
                self.tally.first_failure = (
                    f"{cause}, at {self._decode(batch.positions[rows[first]])}"
                )
        batch.values[rows] = minimized
        self.tally.nfev += len(rows)
        if not np.count_nonzero(np.isnan(batch.values[self._waiting])):
            self._finish_generation(batch)

    def keep_trials(self, rows: IntArray, outcome: Outcome) -> None:
        """Keep these evaluations for `trials`. Call it before `record`."""
        assert self._batch is not None
        for index, row in enumerate(rows.tolist()):
            self._trials[self.tally.proposals + row] = [
                self._batch.positions[row].tolist(),
                float(outcome.values[index]),
                outcome.details[index] if outcome.details else None,
                outcome.errors.get(index),
            ]

    @property
    def trials(self) -> list[Trial]:
        """The evaluations of a `DetailedFitness`, in the order in which they were proposed."""
        kept = (self._trials[number] for number in sorted(self._trials))
        return [Trial(self._decode(np.array(position)), *rest) for position, *rest in kept]

    def snapshot(self) -> dict[str, Any]:
        """All that `restore` needs. A search that `stop` ended cannot be taken up again."""
        batch = self._batch or self._cut_short
        known = {} if self._memory is None else self._memory.values
        return {
            "tally": attrs.asdict(self.tally, recurse=False),
            "state": self._state,
            "generator": self._rng.bit_generator.state,
            "batch": batch and attrs.asdict(batch, recurse=False),
            "cut_short": self._cut_short is not None,
            "known_keys": np.frombuffer(b"".join(known), np.uint8),
            "known_values": np.fromiter(known.values(), float, len(known)),
            "trials": json.dumps(list(self._trials.items())),
        }

    def restore(self, snapshot: dict[str, Any]) -> None:
        """Go on from a snapshot of the same search, whose budget may have been smaller."""
        for name, value in snapshot["tally"].items():
            setattr(self.tally, name, value)
        self._state = snapshot["state"]
        self._rng.bit_generator.state = snapshot["generator"]
        self._trials = dict(json.loads(snapshot["trials"]))
        if self._memory is not None and len(values := snapshot["known_values"]):
            keys = map(bytes, snapshot["known_keys"].reshape(len(values), -1))
            self._memory.values = dict(zip(keys, values.tolist(), strict=True))
        self._ending = self._reason_to_end() if self.tally.generations else ""
        if snapshot["batch"] is None:
            return
        batch = Batch(**snapshot["batch"])
        if not snapshot["cut_short"]:
            self._ending = ""
            self._open(batch)
        elif self.done:
            self._cut_short = batch
        else:  # The generation was counted as far as it went, and will be counted whole.
            self.tally.generations -= 1
            self.tally.proposals -= int((~np.isnan(batch.values)).sum())
            self._open(batch)

    def stop(self, reason: str = "Stopped by the caller.") -> None:
        """End the search now. The values told so far count, mid-generation too."""
        if self._batch is not None and (told := ~np.isnan(self._batch.values)).any():
            self.tally.add_generation(self._batch.positions[told], self._batch.values[told])
        self._batch = None
        self._ending = self._ending or reason

    @property
    def result(self) -> Result:
        """The best so far. Raises `SearchError` if no candidate has succeeded."""
        tally = self.tally
        best, position = tally.best, tally.best_position
        if self._batch is not None and (self._batch.values < best).any():
            row = int(np.nanargmin(self._batch.values))
            best, position = float(self._batch.values[row]), self._batch.positions[row]
        if position is None:
            if not tally.nfev:
                raise SearchError(f"No candidate has been evaluated. {self._ending}".strip())
            raise SearchError(
                f"Every candidate failed, {tally.nfev} in all. First cause: {tally.first_failure}"
            )
        describe = getattr(self.optimizer, "describe", None)
        return Result(
            x=self._decode(position),
            fun=tally.sign * best,
            nfev=tally.nfev,
            nfailed=tally.nfailed,
            nit=tally.generations,
            success=self.done,
            message=self._ending or "The search is unfinished.",
            method=describe(self._state) if describe else repr(self.optimizer),
            seed=self.seed,
            history=tally.history,
        )

    def _decode(self, position: FloatArray) -> Any:
        return self.space.decode(position[None])[0]

    def _propose(self) -> Batch:
        proposal = self.optimizer.ask(self._state, self._rng)
        batch = Batch.proposed(proposal, self.problem, self.optimizer)
        keep_freed_memory(batch.positions)
        if not self.tally.generations and len(self.problem.x0):
            batch = batch.with_starts(self.problem.x0)
        return self._open(batch)

    def _open(self, batch: Batch) -> Batch:
        affordable = self._affordable(batch)
        if self._memory is None:
            self._waiting = np.arange(affordable)
        else:
            self._keys = self._memory.keys(batch.positions[:affordable])
            self._waiting = self._memory.recall(self._keys, batch.values[:affordable])
        self._batch = batch
        return batch

    def _affordable(self, batch: Batch) -> int:
        return min(len(batch.values), self.budget - self.tally.proposals)

    def _finish_generation(self, batch: Batch) -> None:
        affordable = self._affordable(batch)
        values = batch.values[:affordable]
        if self._memory is not None:
            self._memory.recall(self._keys, values)
            self._memory.learn(self._keys, values)
        self.tally.add_generation(batch.positions[:affordable], values)
        self._batch = None
        self._ending = self._reason_to_end()
        if affordable == len(batch.values):
            own = slice(batch.extra, None)
            state = self.optimizer.tell(self._state, batch.positions[own], values[own].copy())
            self._state = self._checked_state(state, "tell")
        else:
            self._cut_short = batch

    def _checked_state(self, state: Any, method: str) -> Any:
        if state is None:
            owner = provenance("optimizer", self.optimizer)
            raise PluginError(f"The {owner} returned None from {method}(); expected its state.")
        return state

    def _reason_to_end(self) -> str:
        tally = self.tally
        if self.target is not None and tally.best <= tally.sign * self.target:
            return f"Reached the target of {self.target:g}."
        if self._memory is not None and self._memory.exhausted:
            return (
                f"The space is exhausted: all {self._memory.size:,.0f} candidates were evaluated."
            )
        if tally.proposals >= self.budget:
            return f"Used the budget of {self.budget:,}."
        if self.patience is not None and tally.generations - tally.improved_in >= self.patience:
            return f"Ran out of patience: no improvement in {self.patience} generations."
        return ""
