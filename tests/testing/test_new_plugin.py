"""`mhopt new-plugin` and CONTRIBUTING.md, followed for real in an environment of their own."""

import os
import re
import shlex
import site
import subprocess
import sysconfig
import venv
from pathlib import Path

import pytest

from mhopt.core.registry import names
from mhopt.testing.scaffold import write_plugin

GUIDE = Path(__file__).parents[2] / "CONTRIBUTING.md"
# pip reads "0" as switching build isolation off, so that nothing is downloaded.
OFFLINE = {"PIP_NO_INDEX": "1", "PIP_NO_BUILD_ISOLATION": "0", "PIP_DISABLE_PIP_VERSION_CHECK": "1"}


@pytest.fixture
def python(tmp_path):
    """Runs Python in a new environment that sees the installed packages but installs its own."""
    root = tmp_path / "environment"
    venv.create(root, symlinks=os.name != "nt")
    paths = sysconfig.get_paths("venv", vars={"base": root, "platbase": root})
    links = [f"import site; site.addsitedir({folder!r})\n" for folder in site.getsitepackages()]
    Path(paths["purelib"], "outer.pth").write_text("".join(links))

    def run(*arguments):
        command = [Path(paths["scripts"], "python"), *arguments]
        done = subprocess.run(
            command, cwd=tmp_path, env=os.environ | OFFLINE, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


def test_a_new_plugin_works_as_written(python, tmp_path):
    python("-m", "mhopt", "new-plugin", "my-search")
    python("-m", "pip", "install", "-e", "my-search")
    assert re.search(r"my-search .*\[mhopt-my-search\]", python("-m", "mhopt", "list"))
    assert "9 passed" in python("-m", "pytest", "my-search")
    same_on_workers = """
import mhopt
f = mhopt.testing.classic("sphere", 3)
print(len({
    mhopt.minimize(f, f.bounds, optimizer="my-search", budget=50, seed=0, backend=backend).fun
    for backend in ["serial", "processes:workers=1"]
}))
"""
    assert python("-c", same_on_workers) == "1\n"
    assert "my-search" not in names("optimizer")


def test_the_guide(python, tmp_path):
    walk = GUIDE.read_text("utf-8").partition("\n## Add an optimizer\n")[2]
    printed = []
    for language, code in re.findall(r"^```(\w+)\n(.*?)^```", walk, re.DOTALL | re.MULTILINE):
        if language == "sh":
            printed += [python("-m", *shlex.split(line)) for line in code.splitlines()]
        elif file := re.match(r"# (\S+\.py)\n", code):
            assert (tmp_path / file[1]).exists()
            (tmp_path / file[1]).write_text(code)
        else:
            printed.append(python("-c", code))
    assert "| evolve:weight=0.8 |" in (tmp_path / "bench-1" / "summary.md").read_text()
    sine = re.fullmatch(r"\{'bandwidth': .*\} \[(.*)\]\n", printed[-1])
    assert float(sine[1]) == pytest.approx(0.9975, abs=0.05)


@pytest.mark.parametrize("name", ["Wolf_Pack2", "mhopt-wolf", "class", "none"])
@pytest.mark.parametrize("kind", ["optimizer", "model"])
def test_unusual_names_give_valid_code(name, kind, tmp_path):
    assert write_plugin(name, kind, tmp_path).exists()
    for file in tmp_path.rglob("*.py"):
        compile(file.read_text("utf-8"), file, "exec")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("../up", "cannot name a plugin"),
        ("two words", "cannot name a plugin"),
        ("2opt", "cannot name a plugin"),
        ("mhopt-2opt", "a letter must follow"),
        ("gwo", "is taken"),
        ("plugins", "mhopt_plugins is installed already"),
        ("mine", "exists already"),
    ],
)
def test_bad_names_are_refused_and_nothing_is_written(name, message, tmp_path):
    (tmp_path / "mine").mkdir()
    with pytest.raises((ValueError, FileExistsError), match=message):
        write_plugin(name, "optimizer", tmp_path)
    assert list(tmp_path.rglob("*")) == [tmp_path / "mine"]
