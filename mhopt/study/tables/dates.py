"""Dates and times of day in their usual spellings."""

import re
import warnings

import numpy as np
import pandas as pd

from mhopt.core.arrays import FloatArray

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = r"\d{1,2}(st|nd|rd|th)?"
_DAY_AND_MONTH = r"^(\d{1,2})([-/.])(\d{1,2})[-/.](\d{4}|\d\d)\b"
DATE = re.compile(
    rf"({_DAY_AND_MONTH}|(1[89]|20)\d\d([-/.]\d\d?[-/.]\d\d?|[-/]\d\d)|\d\d?[-/](19|20)\d\d"
    rf"|([a-z]+,? )?({_DAY}[-/. ]*)?{_MONTH}[-/ ]?({_DAY},? )?(\d{{4}}|\d\d))([t ,].*)?",
    re.IGNORECASE,
)
CLOCK = re.compile(r"\d\d?:\d\d(:\d\d(\.\d+)?)?( ?[ap]m)?|\d\d?\.\d\d\.00", re.IGNORECASE)


class DoubtfulDateError(Exception):
    def __init__(self, index: int) -> None:
        self.index = index


def read_dates(spellings: list[str], order: str | None) -> FloatArray:
    """Seconds since 1970 in UTC, NaN for what is no date. One order holds for all spellings."""
    text = pd.Series(spellings, dtype=str)
    parts = text.str.extract(_DAY_AND_MONTH + "(.*)").dropna()
    if len(parts):
        first, second, year = (parts[index].astype(int) for index in (0, 2, 3))
        if order is None:
            day_first = bool((first > 12).any() or (parts[1] == ".").all())
            if day_first == (second > 12).any() and (first != second).any():
                raise DoubtfulDateError(int((first != second).idxmax()))
            order = "day-first" if day_first else "month-first"
        day, month = (first, second) if order == "day-first" else (second, first)
        year = year.where(year >= 100, year + np.where(year < 69, 2000, 1900))  # As POSIX does.
        month, day = (part.astype(str).str.zfill(2) for part in (month, day))
        text[parts.index] = year.astype(str) + "-" + month + "-" + day + parts[4]
    with warnings.catch_warnings(action="ignore"):  # Of zone names that are not understood.
        moments = pd.to_datetime(text, format="mixed", errors="coerce", utc=True)
    seconds = (moments - pd.Timestamp(0, tz="UTC")).dt.total_seconds()
    return np.array(seconds, dtype=float)
