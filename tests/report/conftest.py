import pytest

from report_cases import reported_run


@pytest.fixture(scope="session")
def run(tmp_path_factory):
    return reported_run(tmp_path_factory.mktemp("reported"))


@pytest.fixture(scope="session")
def page(run):
    return (run.folder / "report.html").read_text(encoding="utf-8")
