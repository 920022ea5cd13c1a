"""Reads the tables that a recipe names."""

import attrs
from sklearn import datasets

from mhopt.core.errors import unknown
from mhopt.study.recipes.sources import path_of
from mhopt.study.tables import DataTable, ReadOptions, TableFormat, read_table

_SKLEARN = ("breast_cancer", "diabetes", "digits", "iris", "wine")


def read_source(source: str, options: ReadOptions, like: TableFormat | None) -> DataTable:
    """The table at a path, at `package:file`, or at `sklearn:name`."""
    if not source.startswith("sklearn:"):
        return read_table(path_of(source), options, like)
    if (name := source.removeprefix("sklearn:")) not in _SKLEARN:
        raise ValueError(unknown("scikit-learn table", name, _SKLEARN))
    bunch = getattr(datasets, f"load_{name}")(as_frame=True)
    frame = bunch.frame
    if "target_names" in bunch:
        frame = bunch.data.assign(**{"class": bunch.target_names[bunch.target]})
    return attrs.evolve(read_table(frame, options, like), name=f"scikit-learn's {name} table")
