import os
import shutil
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pytest

PROJECT = Path(__file__).resolve().parent.parent


@cache
def why_no_engine(name="docker"):
    from hvd_ci.engines.registration import registered
    from hvd_ci.support import settings
    from hvd_ci.support.errors import Unavailable

    try:
        engine = registered()[name].connect()
    except Unavailable as error:
        script = "start-podman" if name == "podman" else "start-engine"
        return f"{error.message}; scripts/{script} sets one up"
    if engine.image_config(settings.base_image()) is None:
        return f"{name} lacks the base image {settings.base_image()}, and tests pull nothing"
    return None if shutil.which(name) else f"no {name} command on PATH"


def pytest_runtest_setup(item):
    for marker in item.iter_markers("engine"):
        if reason := why_no_engine(*marker.args):
            pytest.skip(reason)


@pytest.fixture(autouse=True)
def outside_ci(monkeypatch):
    """Progress looks different there, and passes and tags go by the branch."""
    for name in list(os.environ):
        if name.partition("_")[0] in ("CI", "GITHUB", "BUILDKITE"):
            monkeypatch.delenv(name)


@pytest.fixture(autouse=True)
def no_address_of_an_earlier_test(monkeypatch):
    monkeypatch.setattr("hvd_ci.support.redaction._known", set())


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="a skipped test fails")
    parser.addoption("--projects", type=int, default=30, help="how many to compare with pytest")
    parser.addoption("--real-projects", type=int, default=8, help="how many in a real cell")
    parser.addoption("--cell-python", help="the Python that runs those projects")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--no-skips"):
        report.outcome = "failed"
        report.longrepr = f"skipped under --no-skips: {report.longrepr[-1]}"
    return report


@dataclass(frozen=True)
class Smoke:
    engine: object
    image: str
    cell: object
    matrix: object


@pytest.fixture(scope="session")
def smoke():
    """The project's smoke cell, built; or the Horovod that HVD_CI_TEST_PYTHON names."""
    from hvd_ci.engines.choose import choose_engine
    from hvd_ci.matrix.load import load_matrix
    from hvd_ci.matrix.select import select

    matrix = load_matrix(PROJECT / "matrix.yaml")
    (cell,) = select(matrix, ("smoke",))
    if python := os.environ.get("HVD_CI_TEST_PYTHON"):
        return Smoke(choose_engine("host"), python, cell, matrix)

    from hvd_ci.build.cell_builder import CellBuilder
    from hvd_ci.build.result import BuildOptions

    engine = choose_engine(os.environ.get("HVD_CI_ENGINE", "auto"))
    result = CellBuilder(matrix, engine, BuildOptions()).build(cell)
    assert result.image, result.error
    return Smoke(engine, result.image, cell, matrix)
