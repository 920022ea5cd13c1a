"""The networks' building blocks. They work on tiles of 32 rows, or 64 in single precision."""

import math
from typing import Any

import numpy as np

from mhopt import FloatArray
from mhopt_plugins.acceleration.jit import inlined
from mhopt_plugins.acceleration.simd import (
    CACHE_LINE,
    TILE,
    WIDE,
    clip,
    itemsize,
    load,
    low_bits_as_exponent,
    repeat,
    store,
)

Place = tuple[int, int]  # A tile, and the first row of a vector in it.

_ROOMY = (
    WIDE == TILE
)  # Then there are registers enough for the logistic to follow the sums at once.
_LN2 = math.log(2)
_CACHED_BYTES = 2**19
_CACHED_COLUMNS = 64  # So much of a tile stays in the fastest cache while every unit passes it.


def aligned_zeros(*shape: int, dtype: Any = np.float64) -> FloatArray:
    """Zeros that start on a cache line; a vector that straddles two loads at half the speed."""
    size = math.prod(shape)
    spare = np.zeros(size + CACHE_LINE, dtype)
    start = -spare.__array_interface__["data"][0] % CACHE_LINE // spare.itemsize
    return spare[start : start + size].reshape(shape)


def pack(*tables: FloatArray, dtype: Any = np.float64, length: int | None = None) -> FloatArray:
    """Tables side by side as (tile, column, row). A last column is 1, and 0 in the padding."""
    rows, length = len(tables[0]), length or TILE // np.dtype(dtype).itemsize
    whole, rest = divmod(rows, length)
    width = sum(table.shape[1] for table in tables) + 1
    tiles, first = aligned_zeros(whole + bool(rest), width, length, dtype=dtype), 0
    for table in (*tables, np.ones((rows, 1))):
        columns = tiles[:, first : (first := first + table.shape[1])].transpose(0, 2, 1)
        columns[:whole] = table[: rows - rest].reshape(whole, length, table.shape[1])
        columns[whole:, :rest] = table[rows - rest :]
    return tiles


def read_only(array: FloatArray) -> FloatArray:
    """Numba would compile a kernel once for writable arrays and again for others."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


def cached_tiles(*tables: FloatArray) -> int:
    """How many tiles of these tables stay in a core's cache while one agent follows another."""
    return max(1, _CACHED_BYTES // sum(table[0].nbytes for table in tables))


def unpack(tiles: FloatArray) -> FloatArray:
    table = tiles.transpose(0, 2, 1).reshape(-1, tiles.shape[1])
    return np.asarray(table[table[:, -1] == 1])


@inlined
def weighted(
    start: Any, genome: FloatArray, at: int, tiles: FloatArray, place: Place, count: int
) -> Any:
    """`start` plus the first `count` columns at a place, weighted by the genes from `at` on."""
    for column in range(count):
        start += genome[np.uintp(at + column)] * load(tiles, (place[0], column, place[1]), WIDE)
    return start


@inlined
def weighted_pair(
    sums: tuple[Any, Any],
    genome: FloatArray,
    at: tuple[int, int],
    tiles: FloatArray,
    place: Place,
    columns: tuple[int, int],
) -> tuple[Any, Any]:
    """Two `weighted` sums. They share each load, and loads are what holds a single one back."""
    sum1, sum2 = sums
    for column in range(columns[0], columns[1]):
        x = load(tiles, (place[0], column, place[1]), WIDE)
        sum1 += genome[np.uintp(at[0] + column)] * x
        sum2 += genome[np.uintp(at[1] + column)] * x
    return sum1, sum2


@inlined
def logistic(z: Any) -> Any:
    """1 / (1 + exp(-z)) to the precision of `z`, with one division.

    exp(-z) is 2^n exp(r) with |r| ≤ ln 2 / 2, and exp(r) is the [3/3] or [5/5] Padé ratio.
    """
    single = itemsize(z) == 4
    # Adding the rounder leaves n, with the exponent's bias, in the lowest bits. The single limit
    # keeps products of activations from becoming subnormal, which is slow.
    limit, rounder = (40.0, 1.5 * 2**23 + 127) if single else (700.0, 1.5 * 2**52 + 1023)
    z = clip(z, -limit, limit)
    biased = rounder - z * (1 / _LN2)
    r = (rounder - biased) * _LN2 - z
    square = r * r
    if single:
        even, odd = 1.0 + square * (1 / 10), r * (1 / 2 + square * (1 / 120))
    else:
        even = 1.0 + square * (1 / 9 + square * (1 / 1008))
        odd = r * (1 / 2 + square * (1 / 72 + square * (1 / 30240)))
    return (even - odd) / ((even - odd) + (even + odd) * low_bits_as_exponent(biased))


@inlined
def hidden_layer(
    out: FloatArray,
    at: int,
    genome: FloatArray,
    hidden: int,
    inputs: int,
    tiles: FloatArray,
    tile: int,
) -> None:
    """σ(Wx + b) into `out[at]`, for a genome that begins with W (hidden, inputs), then b."""
    b, rows = hidden * inputs, TILE // itemsize(tiles)
    for first in range(0, inputs, _CACHED_COLUMNS):
        columns = first, min(first + _CACHED_COLUMNS, inputs)
        for one in range(0, hidden, 2):
            two = min(one + 1, hidden - 1)  # An odd last unit is done twice.
            for row in range(0, rows, WIDE // itemsize(tiles)):
                if first:
                    z = load(out, (at, one, row), WIDE), load(out, (at, two, row), WIDE)
                else:
                    z = (
                        repeat(genome[np.uintp(b + one)], WIDE),
                        repeat(genome[np.uintp(b + two)], WIDE),
                    )
                genes = one * inputs, two * inputs
                z = weighted_pair(z, genome, genes, tiles, (tile, row), columns)
                if _ROOMY and columns[1] == inputs:
                    z = logistic(z[0]), logistic(z[1])
                store(out, (at, one, row), z[0])
                store(out, (at, two, row), z[1])
    for unit in range(0 if _ROOMY else hidden):
        for row in range(0, rows, WIDE // itemsize(tiles)):
            store(out, (at, unit, row), logistic(load(out, (at, unit, row), WIDE)))
