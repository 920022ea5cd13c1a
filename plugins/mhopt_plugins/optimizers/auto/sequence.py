"""Runs `auto`'s stages for one objective: one after another, and beside a spare one if need be."""

from collections.abc import Collection
from typing import Any, Self

import attrs
import numpy as np

from mhopt import BoolArray, Constraints, FloatArray, IntArray, Problem
from mhopt_plugins.optimizers.auto import plan
from mhopt_plugins.optimizers.auto.account import Account
from mhopt_plugins.optimizers.auto.keys import keys_of
from mhopt_plugins.optimizers.auto.stages import Sample, Stage
from mhopt_plugins.optimizers.cmaes.evolution import CMARun


@attrs.define(eq=False)
class OpenBatch:
    """A batch of the main stage, while its values arrive one by one."""

    positions: FloatArray
    issued: int = 0
    rows: dict[int, list[int]] = attrs.Factory(dict)  # Those still awaited, by their position.
    arrived: list[tuple[IntArray, FloatArray, Constraints | None]] = attrs.Factory(list)

    @classmethod
    def of(cls, positions: FloatArray, issued: int = 0) -> Self:
        batch = cls(positions.clip(-1, 1), issued)
        for row, key in enumerate(keys_of(batch.positions)):
            batch.rows.setdefault(key, []).append(row)
        return batch

    def take(
        self, positions: FloatArray, values: FloatArray, constraints: Constraints | None
    ) -> BoolArray:
        """Returns which of the positions were its own."""
        found = [self.rows.pop(key, []) for key in keys_of(positions)]
        sources = np.repeat(np.arange(len(found)), list(map(len, found)))
        if len(sources):
            rows = np.array([row for each in found for row in each])
            self.arrived.append((rows, values[sources], _selected([constraints], sources)))
        return np.array(list(map(bool, found)))

    def results(self) -> tuple[FloatArray, FloatArray, Constraints | None]:
        rows, values, constraints = zip(*self.arrived, strict=True)
        order = np.concatenate(rows).argsort()
        lacking = any(each is None for each in constraints)
        known = next((each for each in constraints if each is not None), None)
        if lacking and known:  # Failures, from before any constraint was seen.
            constraints = tuple(
                each or _blank(known, len(part))
                for each, part in zip(constraints, rows, strict=True)
            )
        return self.positions, np.concatenate(values)[order], _selected(list(constraints), order)


@attrs.define(eq=False, on_setattr=attrs.setters.NO_OP)
class AutoState:
    account: Account
    stage: Stage
    seed: int  # For starting later stages: `tell` is handed no generator.
    asked: FloatArray | None = None  # Noted by `ask`.
    batch: OpenBatch | None = None
    spare: Stage | None = None

    @classmethod
    def starting(cls, problem: Problem, rng: np.random.Generator, surrogate: bool = True) -> Self:
        account = Account(problem, np.zeros(problem.dimensions))
        return cls(account, plan.first_stage(account, rng, surrogate), int(rng.integers(2**63)))

    @property
    def spent_by(self) -> dict[str, int]:
        return self.account.spent_by or {self.stage.name: 0}

    def ask(self, rng: np.random.Generator) -> FloatArray:
        stage, account = self.stage, self.account
        positions = stage.ask(rng)
        if (
            isinstance(stage, CMARun)
            and account.remaining <= len(positions) < account.problem.spent
        ):
            positions = stage.centred(positions)
        self.asked = positions
        return positions

    def suggest(
        self, rng: np.random.Generator, count: int, pending: Collection[FloatArray]
    ) -> FloatArray:
        account = self.account
        if account.problem.kinds.levels.all() and not _any_order(self.stage):
            # The core may replace a repeat, whose value a batch would wait for in vain.
            self.stage, self.asked = plan.spare_stage(account, rng, self.spare), None
            self.spare = self.stage
        stage: Any = self.stage
        if _any_order(stage):
            return np.asarray(stage.ask(rng, count, pending))
        batch = self._open_batch() or OpenBatch.of(stage.ask(rng))
        if not batch.issued and isinstance(stage, Sample):  # The core hands out `x0` itself.
            out = set(keys_of(pending))
            for key in keys_of(batch.positions):
                if key in batch.rows and key not in out:
                    break
                batch.issued += 1
        self.batch, own = batch, batch.positions[batch.issued : batch.issued + count]
        batch.issued += len(own)
        if len(own) == count:
            return own
        spare: Any = self.spare or plan.spare_stage(account, rng, None)
        self.spare = spare
        return np.vstack([own, spare.ask(rng, count - len(own), pending)])

    def tell(
        self, positions: FloatArray, values: FloatArray, constraints: Constraints | None
    ) -> Self:
        account = self.account
        if constraints is not None:
            account.constrained, account.equalities = True, bool(constraints.equalities.shape[1])
        if not account.problem.spent:  # These are an earlier search's.
            account.note(None, positions, values)
            if _any_order(self.stage):
                self.stage = _told(self.stage, positions, values, constraints)
            elif account.best < np.inf and not len(account.problem.x0):
                self.stage = plan.next_stage(
                    Sample(positions, account.best_position), account, self._rng()
                )
        elif _any_order(self.stage) or (
            not account.problem.concurrency
            and (self.asked is None or len(self.asked) == len(values))
        ):
            account.note(self.stage, positions, values)
            self._advance(positions, values, constraints)
        else:
            self._take_arrivals(positions, values, constraints)
        return self

    def _take_arrivals(
        self, positions: FloatArray, values: FloatArray, constraints: Constraints | None
    ) -> None:
        account = self.account
        if self._open_batch() is None and isinstance(self.stage, Sample):  # They may be `x0`.
            self.batch = OpenBatch.of(self.stage.positions)
        batch = self.batch
        own = batch.take(positions, values, constraints) if batch else np.zeros(len(values), bool)
        if own.any():
            account.note(self.stage, positions[own], values[own])
        if not own.all():
            account.note(self.spare, positions[~own], values[~own])
            if self.spare is not None:
                self.spare = self.spare.tell(positions[~own], values[~own])
                if self.spare.finished(account.best):
                    self.spare = plan.spare_stage(account, self._rng(), self.spare)
        if batch and not batch.rows:
            self._advance(*batch.results())

    def _advance(
        self, positions: FloatArray, values: FloatArray, constraints: Constraints | None
    ) -> None:
        account, self.asked, self.batch = self.account, None, None
        self.stage = stage = _told(self.stage, positions, values, constraints)
        if stage.finished(account.best) or plan.overdue(stage, account):
            account.close(stage)
            self.stage = plan.next_stage(stage, account, self._rng())

    def _open_batch(self) -> OpenBatch | None:
        if self.asked is not None:  # The search has turned asynchronous in mid-generation.
            self.batch, self.asked = OpenBatch.of(self.asked, len(self.asked)), None
        return self.batch

    def _rng(self) -> np.random.Generator:
        return np.random.default_rng([self.seed, self.account.spent])


def _any_order(stage: Stage) -> bool:
    return getattr(stage, "any_order", False)


def _told(
    stage: Stage, positions: FloatArray, values: FloatArray, constraints: Constraints | None
) -> Stage:
    if getattr(stage, "constrained", False):
        return stage.tell(positions, values, constraints)
    return stage.tell(positions, values)


def _selected(parts: list[Constraints | None], rows: IntArray) -> Constraints | None:
    """These rows of the parts, one after another."""
    if not (known := [part for part in parts if part is not None]):
        return None
    tables = zip(*((k.objectives, k.inequalities, k.equalities) for k in known), strict=True)
    objectives, inequalities, equalities = (np.vstack(table)[rows] for table in tables)
    return Constraints(objectives, inequalities, equalities, known[0].tolerance)


def _blank(like: Constraints, count: int) -> Constraints:
    blank = _selected([like], np.zeros(count, np.int64))
    assert blank is not None
    return Constraints(
        blank.objectives * np.nan,
        blank.inequalities * np.nan,
        blank.equalities * np.nan,
        like.tolerance,
    )
