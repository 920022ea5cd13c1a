"""Keeps the threads of all workers together within the cores."""

import os

_VARIABLES = (
    "BLIS_NUM_THREADS",
    "LOKY_MAX_CPU_COUNT",  # What n_jobs=-1 means to scikit-learn.
    "MKL_NUM_THREADS",
    "NUMBA_NUM_THREADS",
    "NUMEXPR_NUM_THREADS",
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)


def thread_limits(cores: float) -> dict[str, str]:
    """The environment of a worker that has this many cores. A lower limit of the user's stands."""
    limits = {}
    for name in _VARIABLES:
        own = os.environ.get(name, "")
        limits[name] = str(max(1, int(min(cores, int(own) if own.isdecimal() else cores))))
    return limits
