"""The kernels that solve ELMs' output weights, by the normal equations or by QR.

The hidden layer H is never held whole. Blocks of its rows, with the targets T beside them, are
folded into the triangular factor R of [H T; √ridge·I 0], and R gives the weights and the error.
Agents come in groups, whose factors lie side by side as the elements of SIMD vectors.
"""

import math
from typing import Any

import numpy as np

from mhopt import FloatArray, IntArray
from mhopt_plugins.acceleration.jit import inlined, kernel
from mhopt_plugins.acceleration.simd import (
    CACHE_LINE,
    NARROW,
    TILE,
    load,
    repeat,
    store,
    total,
    widened,
)
from mhopt_plugins.models.networks.fitness.tiles import (
    aligned_zeros,
    cached_tiles,
    hidden_layer,
    read_only,
)

_ROWS, _GROUP = TILE // 8, CACHE_LINE // 8
_HALF_TILE = TILE // 2
_BLOCK = 4  # Tiles at a time, so that a block stays in the fastest cache.
_SQUARE = 3
_MIN_PIVOT = 1e-12
_MAX_AMPLIFICATION = 1e9  # Of rounding error, in the squared error: leaves it 7 digits.
_MAX_SINGLE_AMPLIFICATION = 100.0  # Leaves the root of the error 6 digits.


def solve(
    agents: IntArray,
    genomes: FloatArray,
    tiles: FloatArray,
    ridge: float,
    errors: FloatArray,
    weights: FloatArray,
    by_qr: bool,
    single: FloatArray | None,
) -> None:
    """Fill in these agents' errors and weights, each by the fastest way that is accurate for it.

    With `single`, the inputs in single precision, H is first computed from those. The normal
    equations are several times faster than QR, but lose twice the digits. Each way is a kernel of
    its own, so that a fit compiles only those that it needs.
    """
    size = -(-sum(weights.shape[1:]) // _SQUARE) * _SQUARE
    factors, sums = aligned_zeros(2, size, size, _GROUP)
    block, span = aligned_zeros(_BLOCK, size, _ROWS), cached_tiles(tiles)
    shared = read_only(genomes), read_only(tiles), block, factors, ridge, errors, weights
    if single is not None and not by_qr:
        layer = aligned_zeros(1, size, 2 * _ROWS, dtype=np.float32)
        room = read_only(single), np.empty(genomes.shape[1], np.float32), layer
        _by_normal_equations(agents, *shared, sums, 2 * span, _MAX_SINGLE_AMPLIFICATION, room)
        agents = agents[np.isnan(errors[agents])]
    if len(agents) and not by_qr:
        limit = _MAX_AMPLIFICATION / (len(tiles) * _ROWS)
        _by_normal_equations(agents, *shared, sums, span, limit, None)
        agents = agents[np.isnan(errors[agents])]
    if len(agents):
        _by_qr(agents, *shared)


@kernel()
def _by_normal_equations(
    agents: IntArray,
    genomes: FloatArray,
    tiles: FloatArray,
    block: FloatArray,
    factors: FloatArray,
    ridge: float,
    errors: FloatArray,
    weights: FloatArray,
    sums: FloatArray,
    span: int,
    limit: float,
    single: Any,
) -> None:
    size, hidden = len(factors), weights.shape[2]
    for group in range(0, len(agents), _GROUP):
        members = agents[group : group + _GROUP]
        _reset(factors, hidden, ridge)
        # The whole group passes over a span of the table while that is in the cache.
        for begin in range(0, len(tiles), span):
            end = min(begin + span, len(tiles))
            for member in range(len(members)):
                genome = genomes[members[member]]
                if single is not None:
                    for gene in range(len(genome)):
                        single[1][gene] = genome[gene]
                for first in range(begin, end, _BLOCK):
                    count = min(_BLOCK, end - first)
                    if single is None:
                        _fill(block, count, genome, hidden, tiles, first)
                    else:
                        _fill_from_single(block, count, single, hidden, first)
                    _add_targets(block, count, weights, tiles, first)
                    for i in range(0, size, _SQUARE):
                        _add_products(sums, block, count, _ROWS, i, 1.0, first > begin)
                for i in range(size):
                    for j in range(i, size):
                        factors[i, j, member] += total(load(sums, (i, j, 0), CACHE_LINE))
        _cholesky(factors, sums)
        _back_substitute(factors, members, limit, errors, weights)


@kernel()
def _by_qr(
    agents: IntArray,
    genomes: FloatArray,
    tiles: FloatArray,
    block: FloatArray,
    factors: FloatArray,
    ridge: float,
    errors: FloatArray,
    weights: FloatArray,
) -> None:
    _, outputs, hidden = weights.shape
    for group in range(0, len(agents), _GROUP):
        members = agents[group : group + _GROUP]
        _reset(factors, hidden, math.sqrt(ridge))
        for member in range(len(members)):
            for first in range(0, len(tiles), _BLOCK):
                count = min(_BLOCK, len(tiles) - first)
                _fill(block, count, genomes[members[member]], hidden, tiles, first)
                _add_targets(block, count, weights, tiles, first)
                _reflect(factors, member, block, count, hidden + outputs)
        _back_substitute(factors, members, math.inf, errors, weights)


@inlined
def _reset(factors: FloatArray, hidden: int, diagonal: float) -> None:
    for i in range(len(factors)):
        for j in range(i // _SQUARE * _SQUARE, len(factors)):
            store(factors, (i, j, 0), repeat(diagonal if i == j < hidden else 0.0, CACHE_LINE))


@inlined
def _fill(
    block: FloatArray, count: int, genome: FloatArray, hidden: int, tiles: FloatArray, first: int
) -> None:
    """Put H of some tiles into `block`."""
    for tile in range(count):
        hidden_layer(block, tile, genome, hidden, len(genome) // hidden - 1, tiles, first + tile)


@inlined
def _fill_from_single(block: FloatArray, count: int, single: Any, hidden: int, first: int) -> None:
    """A tile in single precision has the rows of two."""
    tiles, genome, layer = single
    for tile in range(0, count, 2):
        hidden_layer(layer, 0, genome, hidden, tiles.shape[1] - 1, tiles, (first + tile) // 2)
        for unit in range(hidden):
            for half in range(2):
                values = load(layer, (0, unit, half * _ROWS), _HALF_TILE)
                store(block, (tile + half, unit, 0), widened(values))


@inlined
def _add_targets(
    block: FloatArray, count: int, weights: Any, tiles: FloatArray, first: int
) -> None:
    """Turn H into [H T], with zeros in the padding."""
    _, outputs, hidden = weights.shape
    inputs = tiles.shape[1] - outputs - 1
    for tile in range(count):
        if first + tile == len(tiles) - 1:  # Only the last tile has padding.
            present = load(tiles, (first + tile, inputs + outputs, 0), TILE)
            for unit in range(hidden):
                store(block, (tile, unit, 0), load(block, (tile, unit, 0), TILE) * present)
        for output in range(outputs):
            target = load(tiles, (first + tile, inputs + output, 0), TILE)
            store(block, (tile, hidden + output, 0), target)


@inlined
def _add_products(
    sums: FloatArray, block: FloatArray, count: int, rows: int, i: int, sign: float, add: bool
) -> None:
    """Three rows of the upper half of blockᵀ·block, in squares of sums that stay in registers."""
    for j in range(i, len(sums), _SQUARE):
        for element in range(0, _GROUP, NARROW // 8):
            s00 = s01 = s02 = s10 = s11 = s12 = s20 = s21 = s22 = repeat(0.0, NARROW)
            for tile in range(count):
                for row in range(0, rows, _GROUP):
                    a0, a1, a2 = _three_columns(block, tile, i, row + element)
                    b0, b1, b2 = _three_columns(block, tile, j, row + element)
                    s00, s01, s02 = s00 + a0 * b0, s01 + a0 * b1, s02 + a0 * b2
                    s10, s11, s12 = s10 + a1 * b0, s11 + a1 * b1, s12 + a1 * b2
                    s20, s21, s22 = s20 + a2 * b0, s21 + a2 * b1, s22 + a2 * b2
            for entry, part in enumerate((s00, s01, s02, s10, s11, s12, s20, s21, s22)):
                at = (i + entry // _SQUARE, j + entry % _SQUARE, element)
                store(sums, at, load(sums, at, NARROW) + sign * part if add else part)


@inlined
def _three_columns(block: FloatArray, tile: int, column: int, row: int) -> tuple[float, ...]:
    return (
        load(block, (tile, column, row), NARROW),
        load(block, (tile, column + 1, row), NARROW),
        load(block, (tile, column + 2, row), NARROW),
    )


@inlined
def _cholesky(factors: FloatArray, spare: FloatArray) -> None:
    """Turn the normal equations into R. A column that is all but redundant gets a row of zeros."""
    size = len(factors)
    for i in range(size):
        store(spare, (0, i, 0), load(factors, (i, i, 0), CACHE_LINE) * _MIN_PIVOT)
    for i in range(size):
        if i % _SQUARE == 0:
            _add_products(factors, factors, i, _GROUP, i, -1.0, True)
        for k in range(i - i % _SQUARE, i):
            above = load(factors, (k, i, 0), CACHE_LINE)
            for j in range(i, size):
                part = above * load(factors, (k, j, 0), CACHE_LINE)
                store(factors, (i, j, 0), load(factors, (i, j, 0), CACHE_LINE) - part)
        for member in range(_GROUP):
            pivot = factors[i, i, member]
            spare[0, i, member] = 1 / math.sqrt(pivot) if pivot > spare[0, i, member] else 0.0
        shrink = load(spare, (0, i, 0), CACHE_LINE)
        for j in range(i, size):
            store(factors, (i, j, 0), load(factors, (i, j, 0), CACHE_LINE) * shrink)


@inlined
def _reflect(factors: FloatArray, member: int, block: FloatArray, count: int, size: int) -> None:
    """Fold a block into R by Householder reflections."""
    for i in range(size):
        below = _dot(block, count, i, i)
        if below < 1e-280:
            continue
        norm = math.sqrt(factors[i, i, member] ** 2 + below)
        head = factors[i, i, member] + norm
        factors[i, i, member] = norm
        for j in range(i + 1, size):
            step = (head * factors[i, j, member] + _dot(block, count, i, j)) / (head * norm)
            factors[i, j, member] = step * head - factors[i, j, member]
            for tile in range(count):
                mirror = step * load(block, (tile, i, 0), TILE)
                store(block, (tile, j, 0), load(block, (tile, j, 0), TILE) - mirror)


@inlined
def _dot(block: FloatArray, count: int, i: int, j: int) -> float:
    products = repeat(0.0, TILE)
    for tile in range(count):
        products += load(block, (tile, i, 0), TILE) * load(block, (tile, j, 0), TILE)
    result: float = total(products)
    return result


@inlined
def _back_substitute(
    factors: FloatArray, members: IntArray, limit: float, errors: FloatArray, weights: Any
) -> None:
    """β takes the place of R's last columns. The error is NaN if |β|² is above `limit` times it."""
    _, outputs, hidden = weights.shape
    for target in range(hidden, hidden + outputs):
        for i in range(hidden - 1, -1, -1):
            rest = load(factors, (i, target, 0), CACHE_LINE)
            for j in range(hidden - 1, i, -1):
                part = load(factors, (i, j, 0), CACHE_LINE)
                rest = rest - part * load(factors, (j, target, 0), CACHE_LINE)
            store(factors, (i, target, 0), rest / load(factors, (i, i, 0), CACHE_LINE))
    for member in range(len(members)):
        error = magnitude = 0.0
        for output in range(outputs):
            for i in range(hidden):
                weights[members[member], output, i] = beta = factors[i, hidden + output, member]
                magnitude += beta * beta
            for i in range(hidden, hidden + output + 1):
                error += factors[i, hidden + output, member] ** 2
        errors[members[member]] = error if magnitude / limit <= error else math.nan
