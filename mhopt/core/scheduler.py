"""Gets work done on a backend."""

from collections.abc import Callable, Generator, Iterator, Sequence
from typing import Any, Self, TypeVar

from mhopt.core.fitness import Fitness, Outcome
from mhopt.core.registry import get_backend
from mhopt.core.space import Candidates

Item = TypeVar("Item")
Answer = TypeVar("Answer")

_SECONDS_BETWEEN_REPORTS = 0.05


class Scheduler:
    """A context manager, so that no worker outlives the work."""

    def __init__(self, backend: Any = "serial") -> None:
        self.backend = get_backend(backend)

    def __enter__(self) -> Self:
        self._pool = self.backend.connect()
        return self

    def __exit__(self, *exception: object) -> None:
        if self._pool is not None:
            self._pool.close()

    def evaluate(
        self, fitness: Fitness, candidates: Candidates
    ) -> Generator[tuple[int, Outcome], None, None]:
        """Yield outcomes as they finish, each with the index of its first candidate."""
        start = 0
        while start < len(candidates):
            outcome = fitness(candidates[start:], _SECONDS_BETWEEN_REPORTS)
            yield start, outcome
            start += len(outcome.values)

    def map(
        self, task: Callable[[Item], Answer], items: Sequence[Item]
    ) -> Iterator[tuple[int, Answer]]:
        """Outer work such as folds or seeds: yield `(index, task(item))` as each finishes."""
        for index, item in enumerate(items):
            yield index, task(item)
