"""Where recipes and their tables are. `package:file` names a file inside an installed package."""

import os
import re
from importlib.resources import files
from pathlib import Path

import attrs

from mhopt.core import registry
from mhopt.core.errors import unknown
from mhopt.study.tables import DataTable, ReadOptions, TableFormat, read_table

_SKLEARN = ("breast_cancer", "diabetes", "digits", "iris", "wine")
_PACKAGED = re.compile(r"([A-Za-z_][\w.]+):([^\\/].*)")


def path_of(source: str) -> Path:
    packaged = _PACKAGED.fullmatch(source)
    return Path(str(files(packaged[1]) / packaged[2]) if packaged else source)


def anchored(source: str, folder: Path) -> str:
    """The same source, whatever the working directory."""
    if _PACKAGED.fullmatch(source):
        return source
    return str((folder / Path(source).expanduser()).absolute())


def recipe_path(recipe: str | os.PathLike[str]) -> Path:
    """The file of a recipe that is given by its name or path."""
    path = Path(recipe)
    if isinstance(recipe, str) and path.suffix.lower() not in (".toml", ".json"):
        path = path_of(registry.find("recipe", recipe).plugin.reference)
    if not path.is_file():
        raise FileNotFoundError(f"There is no recipe file {path}.")
    return path


def read_source(source: str, options: ReadOptions, like: TableFormat | None) -> DataTable:
    """The table at a path, at `package:file`, or at `sklearn:name`."""
    if not source.startswith("sklearn:"):
        return read_table(path_of(source), options, like)
    if (name := source.removeprefix("sklearn:")) not in _SKLEARN:
        raise ValueError(unknown("scikit-learn table", name, _SKLEARN))
    from sklearn import datasets  # `mhopt recipe` should not wait for it.

    bunch = getattr(datasets, f"load_{name}")(as_frame=True)
    frame = bunch.frame
    if "target_names" in bunch:
        frame = bunch.data.assign(**{"class": bunch.target_names[bunch.target]})
    return attrs.evolve(read_table(frame, options, like), name=f"scikit-learn's {name} table")
