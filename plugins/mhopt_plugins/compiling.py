"""How the built-in models compile their kernels."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(**options: Any) -> Callable[[Function], Function]:
    """`numba.njit`, cached on disk, without the GIL, and dividing by zero as NumPy does."""
    decorate = numba.njit(cache=True, nogil=True, error_model="numpy", **options)
    return cast(Callable[[Function], Function], decorate)
