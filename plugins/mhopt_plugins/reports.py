"""The built-in report. As a plugin, a study can write it without importing the layer above."""

from collections.abc import Iterator

from mhopt import Plugin, hookimpl


@hookimpl
def mhopt_reports() -> Iterator[Plugin]:
    yield Plugin("html", "mhopt.report:write_report", "One self-contained page, with figures")
