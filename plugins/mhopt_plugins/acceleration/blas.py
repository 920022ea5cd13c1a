"""Keeps small linear algebra on one thread.

More threads change its rounding, and on a busy machine they make it many times slower.
"""

import functools
import sys
import threading
from contextlib import AbstractContextManager
from typing import Any

from threadpoolctl import ThreadpoolController


@functools.cache
def _libraries(with_scipy: bool) -> Any:
    """Finding them takes milliseconds. SciPy brings a BLAS of its own when it is imported."""
    return ThreadpoolController().select(user_api="blas").lib_controllers


class _Limit:
    """The limit holds for the whole process, so only the last thread to leave lifts it."""

    def __init__(self) -> None:
        self._lock, self._users = threading.Lock(), 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                libraries = _libraries("scipy.linalg" in sys.modules)
                self._before = [(library, library.num_threads) for library in libraries]
                for library in libraries:
                    library.set_num_threads(1)
            self._users += 1

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                for library, threads in self._before:
                    library.set_num_threads(threads)


_LIMIT = _Limit()


def one_blas_thread() -> AbstractContextManager[None]:
    return _LIMIT
