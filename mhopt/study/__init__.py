"""Studies: `run` a recipe, `fit` a table, `load` a finished run. Each is imported on first use."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mhopt.study.saved import load
    from mhopt.study.studies import fit, run

__all__ = ["fit", "load", "run"]

_HOMES = {"fit": "studies", "load": "saved", "run": "studies"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
