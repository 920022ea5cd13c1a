"""Spreads a compiled kernel over threads.

Numba's own `parallel=True` takes several times as long to compile, and its threading layers
either abort when two threads call at once or do not survive a fork.
"""

import functools
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numba

_WORK_PER_THREAD = 400_000  # Arithmetic operations. Less is done before a thread has woken.


@functools.cache
def _executor(process: int) -> ThreadPoolExecutor:
    """Keyed by process, because a forked child inherits the pool but not its threads."""
    return ThreadPoolExecutor(os.cpu_count(), thread_name_prefix="mhopt")


def spread(kernel: Callable[..., None], count: int, work: float, *args: Any) -> None:
    """Cover `range(count)` with calls of `kernel(start, stop, *args)`, which writes its output.

    `work` is a rough count of the arithmetic operations in all. NUMBA_NUM_THREADS caps the threads.
    """
    threads = max(1, min(numba.config.NUMBA_NUM_THREADS, count, int(work / _WORK_PER_THREAD)))
    edges = [count * part // threads for part in range(threads + 1)]
    others = [
        _executor(os.getpid()).submit(kernel, edges[part], edges[part + 1], *args)
        for part in range(1, threads)
    ]
    kernel(0, edges[1], *args)
    for other in others:
        other.result()
