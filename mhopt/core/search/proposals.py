"""The optimizer's side of a search: its state, its starting points, and what it proposes."""

import math
from collections.abc import Collection
from typing import Any, Self

import attrs
import numpy as np

from mhopt.core.arrays import FloatArray, keep_freed_memory
from mhopt.core.errors import PluginError, SearchError
from mhopt.core.registry import provenance
from mhopt.core.search.cache import EvaluationCache
from mhopt.core.search.generation import Generation
from mhopt.core.search.optimizer import Problem
from mhopt.core.search.scoring import Scorer, best_first

_MAX_KNOWN_STARTS = 1000
_MAX_HINTS_EVALUATED = 10


@attrs.define(eq=False, on_setattr=attrs.setters.NO_OP)
class Proposals:
    optimizer: Any
    problem: Problem
    rng: np.random.Generator
    starts: FloatArray  # Starting points that are still to be evaluated.
    known: Generation | None = (
        None  # Those that have been, until the optimizer has begun with them.
    )
    state: Any = None

    @classmethod
    def starting(cls, optimizer: Any, problem: Problem, seed: int, concurrency: int | None) -> Self:
        if problem.objectives > 1 and not getattr(optimizer, "multiobjective", False):
            raise ValueError(
                f"The {provenance('optimizer', optimizer)} cannot search several objectives. "
                "Use 'auto', 'nsga2' or 'random'."
            )
        proposals = cls(optimizer, problem, np.random.Generator(np.random.SFC64(seed)), problem.x0)
        problem.concurrency = concurrency if concurrency and proposals.takes_pending else 0
        proposals._start(problem.x0)
        return proposals

    @property
    def takes_pending(self) -> bool:
        return hasattr(self.optimizer, "suggest")

    @property
    def restarts_until_success(self) -> bool:
        return getattr(self.optimizer, "restarts_until_success", False)

    def require_pending(self, advice: str = "Use 'auto', 'bo' or 'random'.") -> None:
        if not self.takes_pending:
            owner = provenance("optimizer", self.optimizer)
            raise AsynchronyError(
                f"The {owner} works in generations, and cannot be asynchronous. {advice}"
            )

    def close(self) -> None:
        if self.state is not None and hasattr(self.optimizer, "close"):
            self.optimizer.close(self.state)

    def describe(self) -> str:
        describe = getattr(self.optimizer, "describe", None)
        return describe(self.state) if describe else repr(self.optimizer)

    def next_generation(self, cache: EvaluationCache | None) -> Generation:
        if self.problem.concurrency:
            generation = self._unscored(self.more(self.problem.concurrency, (), cache))
        else:
            positions = self._checked(self.optimizer.ask(self.state, self.rng), "ask")
            keep_freed_memory(positions)
            generation = self._unscored(positions)
            if len(self.starts) or self.known:
                generation = self._with_starts(generation)
            if (
                cache
                and len(generation.positions)
                and getattr(self.optimizer, "replace_repeats", True)
            ):
                generation.positions = cache.without_repeats(generation.positions, self.rng)
        generation.keys = cache.reserve(generation.positions) if cache else None
        return generation

    def more(
        self, count: int, pending: Collection[FloatArray], cache: EvaluationCache | None
    ) -> FloatArray:
        positions, self.starts = self.starts[:count], self.starts[count:]
        if count > len(positions):
            pending = [*pending, *positions] if len(positions) else pending
            proposal = self.optimizer.suggest(self.state, self.rng, count - len(positions), pending)
            positions = np.vstack([positions, self._checked(proposal, "suggest")])[:count]
        if cache:
            cache.reserve(positions := cache.without_repeats(positions, self.rng))
        return positions

    def tell(self, generation: Generation, scorer: Scorer, any_success: bool) -> None:
        own = generation.for_optimizer()
        if not len(own.scores):  # It held only starting points.
            self._start_from(self.known.followed_by(generation) if self.known else generation)
        elif not any_success and self.restarts_until_success:
            self._start(own.positions[:0])
        else:
            told: list[Any] = [own.positions, own.scores.copy()]
            if scorer.counts and getattr(self.optimizer, "constrained", False):
                blank = np.full(
                    (len(own.scores), self.problem.objectives + sum(scorer.counts)), np.nan
                )
                told.append(
                    scorer.constraints(blank if own.outputs is None else own.outputs.copy())
                )
            self.state = self._checked_state(self.optimizer.tell(self.state, *told), "tell")

    def begin_with(self, known: Generation, hints: Generation, scorer: Scorer) -> None:
        """`hints` have scores that are only near their own."""
        if self.takes_pending:
            if len(known.scores) + len(hints.scores):
                self.tell(known.followed_by(hints), scorer, any_success=True)
            return
        best_hints = hints.positions[best_first(hints.scores)[:_MAX_HINTS_EVALUATED]]
        self.starts = np.vstack([self.starts, best_hints])
        if len(known.scores):
            self._start_from(known)
        elif len(best_hints):
            self._start(self.starts)

    def _with_starts(self, batch: Generation) -> Generation:
        """The first generation: all starting points are evaluated, and none twice."""
        asked = {row.tobytes(): number for number, row in enumerate(batch.positions)}
        if len(starts := self.starts):
            missed = [start for start in starts if start.tobytes() not in asked]
            self.starts = starts[:0]
            if not missed and not self.known:
                return batch
            if self.takes_pending:
                return self._unscored(np.vstack([*missed, batch.positions]))
            # Several go alone, so that the optimizer can begin again with the best of them.
            own = batch if len(starts) == 1 and not self.known else batch.selected(np.empty(0, int))
            return attrs.evolve(self._unscored(np.vstack([starts, own.positions])), batch=own)
        assert self.known is not None
        known, self.known = self.known, None
        pairs = [
            (asked[key], row)
            for row, p in enumerate(known.positions)
            if (key := p.tobytes()) in asked
        ]
        if not pairs:
            return batch
        rows, sources = np.array(pairs).T
        found = known.selected(sources)
        batch.fill(rows, found.scores, found.outputs)
        return attrs.evolve(self._unscored(batch.positions[batch.untold]), batch=batch)

    def _start_from(self, evaluated: Generation) -> None:
        self.known = evaluated.selected(best_first(evaluated.scores)[:_MAX_KNOWN_STARTS])
        self._start(self.known.positions)

    def _start(self, x0: FloatArray) -> None:
        self.close()
        self.problem.x0 = x0
        self.state = self._checked_state(self.optimizer.start(self.problem, self.rng), "start")

    def _unscored(self, positions: FloatArray) -> Generation:
        return Generation.unscored(
            positions, self.problem.objectives * (self.problem.objectives > 1)
        )

    def _checked(self, proposal: object, method: str) -> FloatArray:
        """What the optimizer has proposed, within bounds."""
        try:
            positions = np.asarray(proposal)
        except ValueError:
            positions = None
        if positions is None:
            fault = "rows of unequal length"
        elif positions.shape[1:] != (self.problem.dimensions,) or not len(positions):
            fault = f"shape {positions.shape}" if positions.ndim else repr(proposal)
        elif positions.dtype.kind not in "fiu":
            fault = f"values of type {positions.dtype}"
        elif math.isnan(positions.item(positions.argmax())):  # It is much quicker than `max`.
            fault = "NaN"
        else:
            return positions.clip(-1.0, 1.0).astype(float, order="C", copy=False)
        raise PluginError(
            f"The {provenance('optimizer', self.optimizer)} returned {fault} from "
            f"{method}(); expected numbers in an array of shape (n, {self.problem.dimensions}), "
            "with n at least 1."
        )

    def _checked_state(self, state: Any, method: str) -> Any:
        if state is None:
            owner = provenance("optimizer", self.optimizer)
            raise PluginError(f"The {owner} returned None from {method}(); expected its state.")
        return state


class AsynchronyError(SearchError, ValueError):
    """An optimizer was asked for candidates while its generation was still out."""
