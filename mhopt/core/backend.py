"""What a backend is: a way to run work somewhere. The scheduler decides what and when."""

from collections.abc import Callable, Collection
from typing import Any, Protocol, runtime_checkable


class Pool(Protocol):
    """Workers that a backend has connected to."""

    def share(self, task: Callable[[Any], Any]) -> Any:
        """Send a task and its data to the workers, once. Returns a handle for `submit`."""

    def submit(self, shared: Any, item: Any) -> Any:
        """Start `task(item)` on a worker. Returns a handle for `wait` and `cancel`."""

    def wait(self, jobs: Collection[Any], seconds: float) -> list[Any]:
        """The jobs that have finished, waiting at most `seconds` for the first."""

    def cancel(self, job: Any) -> None: ...

    def close(self) -> None: ...


@runtime_checkable
class Backend(Protocol):
    def connect(self) -> Pool | None:
        """Workers to run on, or None to run in the calling process."""
