"""Recognizes a proposal when its value comes back, in whatever order values arrive."""

from collections.abc import Iterable
from hashlib import blake2b
from typing import Any

from numpy.typing import NDArray


def keys_of(positions: Iterable[NDArray[Any]]) -> list[int]:
    return [
        int.from_bytes(blake2b(row.tobytes(), digest_size=8).digest(), signed=True)
        for row in positions
    ]
