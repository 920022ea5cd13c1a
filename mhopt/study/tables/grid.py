"""A file's cells as text, before anything is known of headers or types."""

import re
import unicodedata
from typing import Any

import attrs
import numpy as np
import pyarrow as pa

from mhopt.core.arrays import BoolArray, IntArray

Cells = Any  # An Arrow array of trimmed strings, without nulls.

_INVISIBLE = re.compile(r"\x1b\[[\d;]*m|[\x00-\x08\x0e-\x1b\xad\u200b\u200e\u200f\ufeff]")
_THREE_DECIMALS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")


@attrs.frozen(eq=False)
class Grid:
    columns: list[Cells]
    lines: IntArray
    notes: tuple[str, ...] = ()
    separator: str | None = None  # None in a workbook.
    fields: IntArray | None = None  # How many fields each line of a text file had.

    def rows(self, indexes: IntArray) -> list[list[str]]:
        taken = [column.take(indexes).to_pylist() for column in self.columns]
        return [[tidy(cell) for cell in row] for row in zip(*taken, strict=True)]


def as_mask(flags: Any) -> BoolArray:
    return np.asarray(flags.to_numpy(zero_copy_only=False), dtype=bool)


def tidy(text: str) -> str:
    """Text as it looks on a screen: one spelling of each accent, single spaces."""
    text = " ".join(_INVISIBLE.sub("", unicodedata.normalize("NFC", text)).split())
    # Quotes that follow a space are left in place by CSV parsers.
    return text[1:-1].strip() if text.count('"') == 2 and text[0] == text[-1] == '"' else text


def fold(text: str) -> str:
    """What two spellings of one name have in common."""
    return unicodedata.normalize("NFKC", tidy(text)).casefold()


def spell(value: object) -> str:
    """A typed value as text that can be read in one way only."""
    if isinstance(value, float):
        text = repr(float(value)).removesuffix(".0")
        return text + "0" if _THREE_DECIMALS.fullmatch(text) else text
    return str(value).strip()


def spelled(values: Any) -> Cells:
    return pa.array([spell(value) for value in values], pa.string())
