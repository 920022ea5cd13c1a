"""Three-point interpolation, for searches along a line."""

import numpy as np

from mhopt import FloatArray


def vertex(t: FloatArray, f: FloatArray) -> FloatArray:
    """Where the parabola through three points (the first axis) is lowest; else the middle one."""
    with np.errstate(all="ignore"):
        left, right = (f[1] - f[0]) / (t[1] - t[0]), (f[2] - f[1]) / (t[2] - t[1])
        lowest = (t[0] + t[1]) / 2 - left * (t[2] - t[0]) / (2 * (right - left))
    return np.asarray(np.where((right > left) & np.isfinite(lowest), lowest, t[1]))
