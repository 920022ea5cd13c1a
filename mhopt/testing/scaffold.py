"""Writes a new plugin: an installable package with a working optimizer or model, and its tests."""

import re
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path
from string import Template

from mhopt.core.registry import names

_NAME = re.compile(r"[A-Za-z][A-Za-z0-9]*([_-][A-Za-z0-9]+)*")


def write_plugin(name: str, kind: str, parent: Path) -> Path:
    """Create the folder `name` in `parent`, and give the path of the file to edit."""
    if not _NAME.fullmatch(name):
        raise ValueError(
            f"{name!r} cannot name a plugin. Start with a letter, and use letters and digits "
            "with single hyphens or underscores between them, as in 'my-search'."
        )
    words = re.split("[_-]", name.lower().replace("_", "-").removeprefix("mhopt-"))
    package, folder = "_".join(["mhopt", *words]), parent / name
    if folder.exists():
        raise FileExistsError(f"{folder} exists already. Choose another name, or move it away.")
    if name in names(kind):
        raise ValueError(f"The {kind} name {name!r} is taken. Choose another.")
    if find_spec(package):
        raise ValueError(f"A package called {package} is installed already. Choose another name.")
    fields = {
        "name": name,
        "kind": kind,
        "package": package,
        "distribution": package.replace("_", "-"),
        "Class": "".join(map(str.capitalize, [*words, kind])),
    }
    if not fields["Class"].isidentifier():
        raise ValueError(f"In {name!r}, a letter must follow 'mhopt-'.")
    source = f"src/{package}/{kind}.py"
    for template, path in {
        "pyproject.toml": "pyproject.toml",
        "README.md": "README.md",
        "hooks.py": f"src/{package}/__init__.py",
        f"{kind}.py": source,
        "test.py": f"tests/test_{kind}.py",
    }.items():
        text = (files("mhopt.testing") / "templates" / f"{template}.in").read_text("utf-8")
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(Template(text).substitute(fields), "utf-8")
    return folder / source
