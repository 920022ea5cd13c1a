import zipfile
from pathlib import Path

from hatchling.builders.wheel import WheelBuilder

ROOT = Path(__file__).parents[1]


def test_the_wheel_holds_every_source_and_data_file(tmp_path):
    [wheel] = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    expected = {
        file.relative_to(package.parent).as_posix()
        for package in (
            ROOT / "mhopt",
            ROOT / "plugins/mhopt_plugins",
            ROOT / "recipes/mhopt_recipes",
        )
        for file in package.rglob("*")
        if file.is_file() and "__pycache__" not in file.parts
    }
    assert "mhopt_recipes/landfill.toml" in expected
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info" not in name} == expected
