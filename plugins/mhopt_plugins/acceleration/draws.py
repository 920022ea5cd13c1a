"""Random numbers by the hundred thousand, for moves in which drawing would be most of the work."""

import functools
import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from mhopt_plugins.acceleration.fusion import DRAW_UNIT, Cells, fused

SPLITMIX_STEP = np.uint64(0x9E3779B97F4A7C15)
_MIN_WORDS_FOR_SPLITMIX = 4000


def uniform(rng: np.random.Generator, *shape: int) -> NDArray[np.uint16]:
    """Draws for a `fused` formula, which sees them as numbers in [0, 1). Each takes 16 bits."""
    count = math.prod(shape)
    words = -(-count // 4)
    if words < _MIN_WORDS_FOR_SPLITMIX:
        bits = rng.bit_generator.random_raw(words)
    else:
        bits = splitmix(_counter(words), np.uint64(rng.bit_generator.random_raw()))
    return np.asarray(bits).view(np.uint16).ravel()[:count].reshape(shape)


@functools.lru_cache(8)
def tabulated(formula: Callable[..., NDArray[np.float64]], *args: float) -> NDArray[np.float64]:
    """A costly formula's value for every possible draw, which then serves as the index."""
    return formula((np.arange(2**16) + 0.5) * DRAW_UNIT, *args)


@functools.lru_cache(2)
def _counter(words: int) -> NDArray[np.uint64]:
    """At least this many, in rows that threads can share out."""
    return np.arange(1, -(-words // 16) * 16 + 1, dtype=np.uint64).reshape(16, -1)


@fused
def splitmix(counter: Cells, seed: np.uint64) -> Cells:
    """SplitMix64 (Steele, Lea and Flood, 2014). No value waits for the one before it."""
    z = seed + counter * SPLITMIX_STEP
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))
