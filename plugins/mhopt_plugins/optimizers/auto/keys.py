"""Recognizes a proposal when its value comes back, in whatever order values arrive."""

from collections.abc import Iterable
from hashlib import blake2b

from mhopt import FloatArray


def keys_of(positions: Iterable[FloatArray]) -> list[int]:
    return [int.from_bytes(blake2b(row.tobytes(), digest_size=8).digest()) for row in positions]
