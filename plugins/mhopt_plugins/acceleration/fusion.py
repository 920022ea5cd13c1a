"""Runs a formula over a population in NumPy, or as one compiled loop once it has run enough.

Both ways give the same values, bit for bit, if the formula keeps to plain arithmetic.
"""

import functools
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Cells = Any  # An array in NumPy, and one of its numbers in the compiled loop.

DRAW_UNIT = 2.0**-16
_CELLS_PER_CALL = 2500  # NumPy's calls take as long as its arithmetic on this many.
_CELLS_WORTH_COMPILING = 1_000_000
_CELLS_WORTH_LOADING_NUMBA = 50_000_000


def fused(formula: Callable[..., Any]) -> Callable[..., NDArray[Any]]:
    """The first operand is a 2-D array, with the shape and type of the result.

    Further arrays broadcast against it. Anything else, a tuple of arrays too, is passed whole.
    An array of 16-bit draws arrives as numbers in [0, 1).
    """
    cells = 0

    @functools.wraps(formula)
    def apply(*operands: Any) -> Any:
        nonlocal cells
        cells += operands[0].size + _CELLS_PER_CALL
        loaded = sys.modules.get("numba")
        if cells > (_CELLS_WORTH_COMPILING if loaded else _CELLS_WORTH_LOADING_NUMBA):
            from mhopt_plugins.acceleration import elementwise

            if elementwise.AVAILABLE:
                return elementwise.apply(formula, operands)
        return formula(*[each * DRAW_UNIT if _are_draws(each) else each for each in operands])

    formula.__qualname__ += ".__wrapped__"  # Numba's cache must be able to pickle it by name.
    return apply


def _are_draws(operand: Any) -> bool:
    return type(operand) is np.ndarray and operand.dtype.char == "H"
