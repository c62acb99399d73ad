import json
import os
import subprocess
import sys

import pytest

from hvd_ci.cli import doctor
from hvd_ci.cli.main import COMMANDS, run
from hvd_ci.support.errors import Unavailable


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example(command, capsys):
    assert run([command, "--help"]) == 0
    assert f"hvd-ci {command}" in capsys.readouterr().out.partition("Example")[2]


@pytest.mark.parametrize("arguments", [["--help"], ["build", "--help"]])
def test_help_loads_no_heavy_library(arguments):
    script = f"import sys; from hvd_ci.cli.main import run; run({arguments}); print(*sys.modules)"
    said = subprocess.check_output([sys.executable, "-c", script], text=True)
    heavy = {"pydantic", "docker", "requests", "jinja2", "rattler", "lxml", "yaml", "rich"}
    assert not heavy & set(said.splitlines()[-1].split())


def test_version(capsys):
    assert run(["--version"]) == 0
    assert capsys.readouterr().out.startswith("hvd-ci, version 0.")


def test_the_shell_completes_commands():
    env = {"_HVD_CI_COMPLETE": "bash_complete", "COMP_WORDS": "hvd-ci bi", "COMP_CWORD": "1"}
    said = subprocess.check_output([sys.executable, "-m", "hvd_ci"], env={**os.environ, **env})
    assert said == b"plain,bisect\n"


@pytest.mark.parametrize(
    "arguments", [["biuld"], ["build", "--jobs", "0"], ["list", "-f", "absent"]]
)
def test_a_mistake_exits_2_with_no_traceback(arguments, capsys):
    assert run(arguments) == 2
    assert "rror" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("engine", "index_up", "code"), [("auto", 1, 0), ("docker", 1, 3), ("host", 0, 3)]
)
def test_doctor_fails_only_for_what_stops_a_build(
    engine, index_up, code, monkeypatch, tmp_path, capsys
):
    def releases(name):
        if not index_up:
            raise Unavailable("down", "Wait.")
        return ["0.28.1"]

    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/none.sock")
    monkeypatch.setattr(doctor, "releases", releases)
    monkeypatch.setattr(doctor.conda, "solve", lambda *_: [])
    assert run(["doctor", "--engine", engine, "--json"]) == code
    findings = json.loads(capsys.readouterr().out)
    assert all(finding["remedy"] for finding in findings if finding["status"] != "ok")
