"""The calling process as a backend."""

import attrs


@attrs.frozen
class Serial:
    def connect(self) -> None:
        return None
