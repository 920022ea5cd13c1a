"""Reads a recipe's table: a path, `package:file`, or `sklearn:name`."""

import attrs
import pandas as pd
from sklearn import datasets

from mhopt.core.errors import unknown
from mhopt.study.locations import path_of
from mhopt.study.tables import ReadOptions, Table, read_table

_SKLEARN = ("breast_cancer", "diabetes", "digits", "iris", "wine")


def read_source(source: str, options: ReadOptions) -> Table:
    if not source.startswith("sklearn:"):
        return read_table(path_of(source), options)
    name = source.removeprefix("sklearn:")
    table = read_table(_from_sklearn(name), options)
    return attrs.evolve(table, name=f"scikit-learn's {name} table")


def _from_sklearn(name: str) -> pd.DataFrame:
    if name not in _SKLEARN:
        raise ValueError(unknown("scikit-learn table", name, _SKLEARN))
    bunch = getattr(datasets, f"load_{name}")(as_frame=True)
    if "target_names" not in bunch:
        return bunch.frame
    return bunch.data.assign(**{"class": bunch.target_names[bunch.target]})
