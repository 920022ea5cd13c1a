"""Errors of mhopt's own, and the wording that its messages share."""

from collections.abc import Iterable
from difflib import get_close_matches


class PluginError(RuntimeError):
    """A plugin cannot be loaded, or broke its contract."""


class SearchError(RuntimeError):
    """A search has no result to give."""


def unknown(what: str, name: object, known: Iterable[object]) -> str:
    """Say that `name` is no valid `what`, and what would be."""
    options = {str(option).lower(): option for option in known}
    nearest = get_close_matches(str(name).lower(), options, n=1, cutoff=0.5)
    hint = f" Did you mean {options[nearest[0]]!r}?" if nearest else ""
    listed = ", ".join(map(str, options.values())) or "none"
    return f"Unknown {what} {name!r}.{hint} Available: {listed}."


def summarize(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"
