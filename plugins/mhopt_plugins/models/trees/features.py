"""The `features` setting: how many inputs each split chooses among."""

from numbers import Integral
from typing import Any

from mhopt import valid


def count_or_share(owner: Any, setting: Any, value: Any) -> None:
    check = valid.whole(1) if isinstance(value, Integral) else valid.number(0, 1)
    check(owner, setting, value)


def feature_count(features: float, columns: int) -> int:
    count = int(features) if isinstance(features, Integral) else round(features * columns)
    return min(max(count, 1), columns)
