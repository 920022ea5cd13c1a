"""The report of a saved run: one page, with its figures and tables as files."""

import os
from pathlib import Path

__all__ = ["write_report"]


def write_report(folder: str | os.PathLike[str]) -> Path:
    """Write `report.html`, `figures/` and `tables/` into a finished run. Gives the page's path."""
    from mhopt.report.page import write_page  # matplotlib and pandas are slow to import.

    return write_page(Path(folder))
