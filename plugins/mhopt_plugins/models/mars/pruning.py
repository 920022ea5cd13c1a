"""The backward pass of MARS."""

import math

import numpy as np

from mhopt import FloatArray

_EXACT = 1e-20  # A mean squared error below this is rounding, and must not decide the size.


def prune(basis: FloatArray, y: FloatArray, penalty: float) -> tuple[list[int], FloatArray, float]:
    """The columns to keep, their weights and their GCV. Column 0, the intercept, stays."""
    rows, size = basis.shape
    # Every subset's least squares can be solved from this triangle, without the rows.
    triangle = np.zeros((size + 1, size + 1))
    triangle[:rows] = np.linalg.qr(np.column_stack([basis, y]), mode="r")
    kept, fits = list(range(size)), []
    while True:
        inverse = np.linalg.inv(triangle[:-1, :-1])
        weights = inverse @ triangle[:-1, -1]
        fits.append((kept.copy(), weights, _gcv(triangle[-1, -1] ** 2, rows, len(kept), penalty)))
        if len(kept) == 1:
            return min(reversed(fits), key=lambda fit: fit[2])
        rises = weights**2 / (inverse**2).sum(axis=1)
        weakest = 1 + int(rises[1:].argmin())
        del kept[weakest]
        triangle = np.asarray(np.linalg.qr(np.delete(triangle, weakest, axis=1), mode="r"))


def _gcv(rss: float, rows: int, size: int, penalty: float) -> float:
    cost = size + penalty * (size - 1) / 2
    return max(rss / rows, _EXACT) / (1 - cost / rows) ** 2 if cost < rows else math.inf
