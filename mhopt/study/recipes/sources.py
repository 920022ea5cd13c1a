"""Where recipes and their tables are. `package:file` names a file inside an installed package."""

import os
import re
from importlib.resources import files
from pathlib import Path

from mhopt.core import registry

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
