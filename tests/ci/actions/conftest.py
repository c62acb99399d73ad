import json
from types import SimpleNamespace

import pytest

from tests.ci.github_server import REPOSITORY


@pytest.fixture
def step(tmp_path, monkeypatch):
    """What a runner gives a step. `set` adds variables, and the event's JSON."""

    def set_variables(event=None, **variables):
        if event is not None:
            (tmp_path / "event.json").write_text(json.dumps(event))
        for name, value in variables.items():
            monkeypatch.setenv(name, str(value))

    for name in ("RUNNER_ENVIRONMENT", "HVD_CI_ENGINE", "HVD_CI_IMAGE", "UV_TOOL_BIN_DIR"):
        monkeypatch.delenv(name, raising=False)
    for name in ("temp", "workspace"):
        (tmp_path / name).mkdir()
    monkeypatch.chdir(tmp_path / "workspace")
    files = {name: tmp_path / name for name in ("OUTPUT", "ENV", "PATH", "STEP_SUMMARY")}
    set_variables(
        {},
        RUNNER_TEMP=tmp_path / "temp",
        GITHUB_EVENT_NAME="push",
        GITHUB_EVENT_PATH=tmp_path / "event.json",
        GITHUB_REPOSITORY=REPOSITORY,
        GITHUB_REF_NAME="main",
        **{f"GITHUB_{name}": file for name, file in files.items()},
    )
    return SimpleNamespace(
        set=set_variables, temp=tmp_path / "temp", read=lambda name: files[name].read_text()
    )
