"""The rows and columns of a table that serve to predict one target, and an account of the rest."""

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np
import pandas as pd

from mhopt.core.arrays import BoolArray, FloatArray, IntArray
from mhopt.study.tables import roles
from mhopt.study.tables.column import Column, Labels, label
from mhopt.study.tables.disguise import find_disguise
from mhopt.study.tables.errors import TableError, counted, quote
from mhopt.study.tables.numerals import NON_DETECT_RULE
from mhopt.study.tables.table import Table

MIN_ROWS = 15


@attrs.frozen(eq=False, kw_only=True)
class Samples:
    inputs: Table
    target: FloatArray | Labels
    target_name: str
    unit: str
    rows: IntArray  # Indexes into the table.
    groups: IntArray | None
    times: FloatArray | None
    duplicates: IntArray  # Rows that are equal in inputs and target share an id.
    audit: dict[str, Any]

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def lines(self) -> IntArray:
        return self.inputs.lines

    @property
    def classification(self) -> bool:
        return self.target.dtype.kind == "U"


class _Rows:
    """The rows still in use, and why the others are not."""

    def __init__(self, table: Table, target: Column, classification: bool) -> None:
        self.table = table
        self.kept = np.ones(len(table), dtype=bool)
        self.left_out: list[dict[str, Any]] = []
        self.drop(table.damaged, "cells seem to stand in the wrong columns")
        present = target.spellings().present if classification else ~np.isnan(target.numbers())
        self.drop(~present, f"no value of {quote(target.name)}")

    def drop(self, rows: BoolArray, reason: str) -> None:
        lines = self.table.lines[rows & self.kept]
        if len(lines):
            self.left_out.append(
                {"reason": reason, "count": len(lines), "lines": lines[:20].tolist()}
            )
            self.kept &= ~rows

    def require(self, least: int) -> IntArray:
        if self.kept.sum() < least:
            causes = "".join(
                f" {counted(entry['count'], 'row')} left out: {entry['reason']}."
                for entry in self.left_out
            )
            raise TableError(
                f"{self.table.name} has too few rows: {self.kept.sum()} usable, and at least "
                f"{least} needed.{causes}"
            )
        return np.flatnonzero(self.kept)


def labelled_rows(
    table: Table, target: str, classification: bool
) -> tuple[IntArray, FloatArray | Labels]:
    """The rows that have a target, and its values, as of a table held out for testing."""
    column = table[target]
    rows = _Rows(table, column, classification).require(1)
    return rows, (column.labels() if classification else column.numbers())[rows]


def choose_samples(
    table: Table,
    target: str,
    *,
    inputs: Sequence[str] | None = None,
    group: str | None = None,
    time: str | None = None,
    exclude: Sequence[str] = (),
    classify: bool | None = None,
) -> Samples:
    """A text target means classification, unless `classify` says otherwise.

    Without `inputs`, every column serves that is a measurement or a category and has no other
    part. `exclude` names the other targets, which are never inputs.
    """
    column = table[target]
    if column.kind in ("date", "clock"):
        raise TableError(f"The target {quote(column.name)} holds dates or times of day.")
    if classify is None:
        classify = column.kind == "text"
    rows = _Rows(table, column, classify)
    parts = {table[name].name: "another target" for name in exclude if name in table}
    groups = times = None
    if group is not None:
        parts[table[group].name] = "the group"
        groups = table[group].spellings()
        rows.drop(~groups.present, f"no group in {quote(table[group].name)}")
    if time is not None:
        parts[table[time].name] = "the time"
        times = table[time].times()
        rows.drop(np.isnan(times), f"no time in {quote(table[time].name)}")
    values = column.labels() if classify else column.numbers()
    _check_target(column.name, values[rows.require(MIN_ROWS)])

    used, left_out = _choose_inputs(table, rows.kept, column.name, inputs, parts)
    disguised = _unmask(table.select(used).take(rows.kept), column.name, values[rows.kept], inputs)
    left_out |= {
        entry["name"]: "the target in disguise" for entry in disguised if not entry["used"]
    }
    used = [name for name in used if name not in left_out]
    rows.drop(~np.any([table[name].present for name in used], axis=0), "no value of any input")
    kept = rows.require(MIN_ROWS)
    _check_target(column.name, values[kept])

    chosen = table.select(used).take(kept)
    duplicates = _duplicate_ids(chosen, values[kept])
    others = [other for other in table.columns.values() if other is not column]
    audit = {
        "table": table.name,
        "target": column.name,
        "rows_read": len(table),
        "rows_used": len(kept),
        "rows_left_out": rows.left_out,
        "columns_used": [_describe(used) for used in chosen.columns.values()],
        "columns_left_out": [{"name": name, "reason": why} for name, why in left_out.items()],
        "duplicate_rows": len(kept) - int(duplicates.max()) - 1,
        "disguised": disguised,
        "group_like": [c.name for c in others if group is None and roles.looks_like_group(c)],
        "time_like": [c.name for c in others if time is None and roles.looks_like_time(c, table)],
        **_account_for_cells(table, [column.name, *used], kept),
    }
    return Samples(
        inputs=chosen,
        target=values[kept],
        target_name=column.name,
        unit=column.unit,
        rows=kept,
        groups=None if groups is None else pd.factorize(groups.ids[kept])[0],
        times=None if times is None else times[kept],
        duplicates=duplicates,
        audit=audit,
    )


def _check_target(name: str, values: FloatArray | Labels) -> None:
    distinct = np.unique(values)
    is_text = values.dtype.kind == "U"
    if len(distinct) == 1:
        value = quote(str(distinct[0])) if is_text else label(distinct[0])
        raise TableError(
            f"The target {quote(name)} is constant ({value} in every row), so there is nothing "
            "to predict."
        )
    if is_text and len(distinct) > len(values) / 2:
        raise TableError(
            f"The target {quote(name)} is neither numbers nor classes: it has {len(distinct):,} "
            f"different texts in {len(values):,} rows, such as {quote(str(values[0]))}."
        )


def _choose_inputs(
    table: Table, kept: BoolArray, target: str, asked: Sequence[str] | None, parts: dict[str, str]
) -> tuple[list[str], dict[str, str]]:
    named = [] if asked is None else list(table.select(asked).names)
    if target in named:
        raise TableError(f"{quote(target)} is the target, so it cannot also be an input.")
    table = table if kept.all() else table.take(kept)
    reasons: dict[str, str | None] = {}
    for name, column in table.columns.items():
        if name in named and parts.get(name) != "another target":
            reasons[name] = roles.why_unusable(column)
        elif name != target:
            unasked = None if asked is None else "not among the inputs asked for"
            reasons[name] = parts.get(name) or unasked or roles.why_not_an_input(column, table)
    left_out = {name: reason for name, reason in reasons.items() if reason}
    used = [name for name in named or reasons if name not in left_out]
    if not used:
        causes = "; ".join(f"{quote(name)} is {why}" for name, why in list(left_out.items())[:8])
        raise TableError(
            f"{table.name} has no column to predict {quote(target)} from: "
            f"{causes or 'it is the only one'}. --inputs chooses columns."
        )
    for name in used:
        if table[name].kind == "number":
            table[name].numbers()  # Any doubt is raised now, not in the middle of a study.
    return used, left_out


def _unmask(
    inputs: Table, name: str, target: FloatArray | Labels, asked: Sequence[str] | None
) -> list[dict[str, Any]]:
    found = {
        column.name: disguise
        for column in inputs.columns.values()
        if (disguise := find_disguise(column, name, target))
    }
    exact = [source for source, disguise in found.items() if disguise.is_exact]
    dropped = exact if asked is None and len(exact) < len(inputs.columns) else []
    return [
        {
            "name": source,
            "used": source not in dropped,
            "message": f"{disguise.relation}. "
            + (
                "That input was left out; name it in --inputs to use it."
                if source in dropped
                else "If one was computed from the other, the scores only show that formula."
            ),
        }
        for source, disguise in found.items()
    ]


def _duplicate_ids(inputs: Table, target: FloatArray | Labels) -> IntArray:
    cells = [column.keys for column in inputs.columns.values()]
    frame = pd.DataFrame(dict(enumerate([*cells, target])), copy=False)
    ids: IntArray = pd.factorize(pd.util.hash_pandas_object(frame, index=False))[0]
    return ids


def _describe(column: Column) -> dict[str, Any]:
    return {
        "name": column.name,
        "kind": "number" if column.kind == "number" else "category",
        "unit": column.unit,
        "missing": int((~column.present).sum()),
    }


def _account_for_cells(table: Table, names: list[str], rows: IntArray) -> dict[str, Any]:
    columns = [table[name] for name in names]
    below = {c.name: int(c.below[rows].sum()) for c in columns if c.below is not None}
    return {
        "non_detects": {name: count for name, count in below.items() if count},
        "non_detect_rule": NON_DETECT_RULE,
        "missing_codes": {
            column.name: {label(code): count for code, count in column.codes.items()}
            for column in columns
            if column.codes
        },
        "notes": [*table.notes, *(note for column in columns for note in column.notes)],
    }
