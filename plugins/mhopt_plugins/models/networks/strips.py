"""The networks' building blocks. They work on strips of 32 rows, which stay in registers."""

import math
from typing import Any

import numpy as np

from mhopt import FloatArray
from mhopt_plugins.compiling import inlined
from mhopt_plugins.models.networks.lanes import STRIP, clip, load, low_bits_as_exponent, repeat

_LN2 = math.log(2)
_ROUNDER = 1.5 * 2**52 + 1023  # Adding it leaves a rounded, biased exponent in the lowest bits.


def aligned_zeros(*shape: int) -> FloatArray:
    """Zeros that start on a cache line; a vector that straddles two loads at half the speed."""
    spare = np.zeros(math.prod(shape) + 7)
    start = -spare.ctypes.data % 64 // 8
    return spare[start : start + len(spare) - 7].reshape(shape)


def pack(*tables: FloatArray) -> FloatArray:
    """Tables side by side as (strip, column, row). A last column is 1, and 0 in the padding."""
    rows = len(tables[0])
    columns = [*(column for table in tables for column in table.T), np.ones(rows)]
    whole, rest = divmod(rows, STRIP)
    strips = aligned_zeros(whole + bool(rest), len(columns), STRIP)
    for index, column in enumerate(columns):
        strips[:whole, index] = column[: rows - rest].reshape(whole, STRIP)
        strips[whole:, index, :rest] = column[rows - rest :]
    return strips


def unpack(strips: FloatArray, rows: int) -> FloatArray:
    return strips.transpose(0, 2, 1).reshape(-1, strips.shape[1])[:rows]


@inlined
def weighted(
    start: Any, genome: FloatArray, at: int, strips: FloatArray, strip: int, count: int
) -> Any:
    """`start` plus the first `count` columns of a strip, weighted by the genes from `at` on."""
    for column in range(count):
        start += genome[np.uintp(at + column)] * load(strips, (strip, column, 0), STRIP)
    return start


@inlined
def logistic(z: Any) -> Any:
    """1 / (1 + exp(-z)) to 15 digits, with one division.

    exp(-z) is 2^n exp(r) with |r| ≤ ln 2 / 2, and exp(r) is the [5/5] Padé ratio.
    """
    z = clip(z, -700.0, 700.0)
    biased = _ROUNDER - z * (1 / _LN2)
    r = (_ROUNDER - biased) * _LN2 - z
    square = r * r
    even = 1.0 + square * (1 / 9 + square * (1 / 1008))
    odd = r * (1 / 2 + square * (1 / 72 + square * (1 / 30240)))
    return (even - odd) / ((even - odd) + (even + odd) * low_bits_as_exponent(biased))


@inlined
def hidden_unit(
    genome: FloatArray, unit: int, inputs: int, hidden: int, strips: FloatArray, strip: int
) -> Any:
    """σ(w·x + b), for a genome that begins with W (hidden, inputs) and then b (hidden)."""
    bias = repeat(genome[hidden * inputs + unit], STRIP)
    return logistic(weighted(bias, genome, unit * inputs, strips, strip, inputs))
