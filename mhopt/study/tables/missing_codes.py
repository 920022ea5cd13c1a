"""Numbers such as -999 that stand for "missing". A level or a setpoint must not pass for one."""

import re
from collections import Counter
from collections.abc import Iterator

import attrs
import numpy as np
import pyarrow as pa

from mhopt.core.arrays import FloatArray
from mhopt.study.tables.column import Column, label
from mhopt.study.tables.numerals import read_numbers
from mhopt.study.tables.options import ColumnFormat, ReadOptions
from mhopt.study.text import quote

_NINES = re.compile(r"-?9{3,}(\.9+|\.25)?|-99\.9+|-32768|-32767")
_NEGATIVE_CODE = re.compile(r"-(99|[1-9]00+|([1-9])\2{2,})")
_CONTINUOUS = 10  # Distinct values. Fewer may be the levels of an experiment.


def remove_codes(
    columns: list[Column], options: ReadOptions, known: dict[str, ColumnFormat] | None
) -> list[Column]:
    """Blank the codes that were declared, and those that are `known` or give themselves away."""
    declared = read_numbers(pa.array(options.missing_words, pa.string()))
    codes = declared.values(options.decimal)[declared.readable & ~declared.below & ~declared.above]
    columns = [_without(column, codes.tolist()) for column in columns]
    if known is not None:
        return [_as_known(c, known[c.name], options) if c.name in known else c for c in columns]
    if not options.detects_codes:
        return columns
    extremes = [list(_extremes(column)) for column in columns]
    shared = Counter(each.value for found in extremes for each in found if each.isolated)
    return [
        _question(_without(column, _codes(found, shared)))
        for column, found in zip(columns, extremes, strict=True)
    ]


@attrs.frozen
class _Extreme:
    """A value shaped like a code, against the values that lie further in."""

    value: float
    count: int
    others: FloatArray
    """Distinct, the nearest first."""

    @property
    def gap(self) -> float:
        return abs(float(self.others[0]) - self.value)

    @property
    def isolated(self) -> bool:
        """Whether the step to it is out of all proportion to the steps between the others."""
        if len(self.others) < _CONTINUOUS:
            return bool(self.gap / 20 > np.ptp(self.others) > 0)
        return bool(self.gap / 4 > np.abs(np.diff(self.others[:_CONTINUOUS])).max())

    def is_code(self, shared: Counter[float]) -> bool:
        spans = self.gap / (np.ptp(self.others) or np.inf)
        if _is_blatant(self.value):
            return self.isolated or self.others[0] >= 0
        impossible = self.value < 0 <= self.others[0]
        if self.count > 1 or shared[self.value] > 1:
            usual = shared[self.value] > 1 or self.value > 0 or self.value == -99
            return self.isolated and bool(impossible or spans > (1 if usual else 3))
        return self.isolated and bool(spans > 3) and (self.value > 0 or self.value == -99)


def _is_blatant(code: float) -> bool:
    return code < 0 and bool(_NINES.fullmatch(label(code)))


def _extremes(column: Column) -> Iterator[_Extreme]:
    """From the outside in, at either end."""
    if column.kind != "number" or column.values is None:
        return
    ends = label(np.nanmin(column.values)), label(np.nanmax(column.values))
    if not (_NEGATIVE_CODE.fullmatch(ends[0]) or any(map(_NINES.fullmatch, ends))):
        return
    values, counts = np.unique(column.values[column.present], return_counts=True)
    for sign in (-1, 1):
        inwards = values[::-sign]
        for place, value in enumerate(inwards[:-1].tolist()):
            shaped = _NINES.fullmatch(label(value)) or _NEGATIVE_CODE.fullmatch(label(value))
            if not shaped or sign * value <= 0:
                break
            yield _Extreme(value, int(counts[::-sign][place]), inwards[place + 1 :])


def _codes(extremes: list[_Extreme], shared: Counter[float]) -> list[float]:
    """Whatever lies beyond a code, and is shaped like one, is one too."""
    codes = [each.value for each in extremes if each.is_code(shared)]
    return [each.value for each in extremes if any(each.value / code >= 1 for code in codes)]


def _as_known(column: Column, known: ColumnFormat, options: ReadOptions) -> Column:
    """Each cell is judged against the training table, and never against its own."""
    if column.values is None:
        return column
    far = column.values[(column.values < min(0, 3 * known.low)) & options.detects_codes]
    return _without(column, [*known.codes, *filter(_is_blatant, np.unique(far).tolist())])


def _without(column: Column, codes: list[float]) -> Column:
    if column.values is None or not codes:
        return column
    counts = {code: int(np.count_nonzero(column.values == code)) for code in codes}
    values = np.where(np.isin(column.values, codes), np.nan, column.values)
    return attrs.evolve(
        column,
        kind="empty" if np.isnan(values).all() else "number",
        values=values,
        codes=column.codes | {code: count for code, count in counts.items() if count},
    )


def _question(column: Column) -> Column:
    """Ask about a repeated whole number, such as -1, that is a measurement's only negative."""
    if column.kind != "number" or column.values is None or column.doubt:
        return column
    low = np.nanmin(column.values)
    is_low = column.values == low
    if low >= 0 or low % 1 or is_low.sum() < 3:
        return column
    rest = np.unique(column.values[column.values > low])
    if len(rest) < _CONTINUOUS or rest[0] < 0:
        return column
    if rest[0] - low < 4 * np.median(np.diff(rest[:_CONTINUOUS])):
        return column
    return attrs.evolve(
        column,
        doubt=f"Line {column.lines[is_low.argmax()]}, column {quote(column.name)}: {label(low)} "
        f"occurs {is_low.sum():,} times and is the only negative value. Give --missing "
        f"{label(low)} if it stands for a missing value, or --missing none if it was measured.",
    )
