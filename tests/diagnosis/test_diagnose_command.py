import json
import subprocess
import sys

import pytest

from hvd_ci.cli.main import run
from hvd_ci.diagnosis.causes import CAUSES

LINE = "mpirun has detected an attempt to run as root."


def test_json_from_standard_input():
    done = subprocess.run(
        [sys.executable, "-m", "hvd_ci", "diagnose", "--json", "-"],
        input=f"---\n[0]<stderr>:{LINE}\n".encode("utf-16"),
        capture_output=True,
        check=True,
    )
    cause = CAUSES["mpi-as-root"]
    assert json.loads(done.stdout) == [
        {
            "cause": cause.id, "line": LINE, "line_number": 2, "remedy": cause.remedy,
            "symbol": None, "package": None, "title": cause.meaning,
        }
    ]  # fmt: skip


def test_text_holds_no_control_character_from_the_log(tmp_path, capsys):
    log = tmp_path / "my café.log"
    log.write_text(f"{LINE}\x07\x1bc\nBus error (core dumped)\n")
    assert run(["diagnose", str(log)]) == 0
    shown = capsys.readouterr().out
    assert shown.startswith(f"mpi-as-root: Open MPI refuses to run as root\n  line 1: {LINE}")
    assert "--allow-run-as-root" in shown
    assert "also shm: " in shown
    assert shown.replace("\n", "").isprintable()


@pytest.mark.parametrize(("flags", "output"), [([], ""), (["--json"], "[]\n")])
def test_a_healthy_log(tmp_path, capsys, flags, output):
    (tmp_path / "log").write_text("3 passed\n")
    assert run(["diagnose", str(tmp_path / "log"), *flags]) == 0
    assert capsys.readouterr().out == output


@pytest.mark.parametrize("name", ["missing.log", "."])
def test_what_is_not_a_file_is_bad_input(tmp_path, capsys, name):
    assert run(["diagnose", str(tmp_path / name), "--json"]) == 2
    shown = capsys.readouterr()
    assert (shown.out, str(tmp_path) in shown.err) == ("", True)
