"""The built-in backends."""

from collections.abc import Iterator

from mhopt import Plugin, hookimpl


@hookimpl
def mhopt_backends() -> Iterator[Plugin]:
    for name, reference, summary in [
        ("processes", "processes:Processes", "Worker processes on this machine"),
        ("ray", "ray:Ray", "A Ray cluster, or a private Ray on this machine"),
        ("serial", "serial:Serial", "The calling process"),
    ]:
        yield Plugin(name, f"{__name__}.{reference}", summary)
