"""SIF files of real cells, looked at with plain `apptainer`."""

import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.export.runtime_images import CLUSTER

pytestmark = pytest.mark.engine
BARE = "{horovod: none, python: 3.8}"


@pytest.fixture(autouse=True)
def needs_apptainer():
    if not shutil.which("apptainer"):
        pytest.skip("apptainer is not on PATH; conda-forge has it")


def executed(file, *command, home=None):
    argv = ["apptainer", "exec", "--no-privs", *([f"--home={home}"] if home else []), file]
    return subprocess.check_output([*argv, *command], text=True)


@pytest.mark.shipping
def test_a_file_is_made_once_and_takes_nothing_from_the_machine(shipper, monkeypatch):
    shipper.describe(BARE)
    folder, home = shipper.root / "to: here, please", shipper.root / "home"
    shipper.write("home/.local/lib/python3.8/site-packages/packaging.py", "raise SystemExit(9)")
    shipper.write("home/bad/packaging.py", "raise SystemExit(9)")
    with monkeypatch.context() as changed:
        changed.setenv("APPTAINERENV_PYTHONHOME", "/nowhere")
        changed.setenv("APPTAINER_BIND", "/nowhere")
        (file,) = shipper.export("sif", folder)
    assert "verifying inside the SIF file" in shipper.said
    assert [str(path) for path in folder.iterdir()] == [file]

    made = Path(file).stat().st_mtime_ns
    assert shipper.export("sif", folder) == [file]
    assert "up to date" in shipper.said and Path(file).stat().st_mtime_ns == made

    asked = "import getpass, packaging; print(getpass.getuser(), packaging.__file__)"
    user, module = executed(file, "python", "-c", asked, home=home).split()
    assert user == subprocess.check_output(["id", "-un"], text=True).strip()
    assert module.startswith("/opt/hvd/")


@pytest.mark.shipping
def test_the_smoke_cell_sums_under_apptainer_exec(shipper):
    shipper.describe()
    (file,) = shipper.export("sif", "out")
    shutil.copy(CLUSTER / "allreduce.py", shipper.root)
    alone = ["--net", "--network=none", "--hostname=localhost", f"--home={shipper.root}"]
    job = ["horovodrun", "-np", "2", "python", shipper.root / "allreduce.py"]
    said = subprocess.check_output(["apptainer", "exec", "--no-privs", *alone, file, *job])
    Path(file).unlink()
    assert said.count(b"of 2 on localhost: sum 3") == 2


@pytest.mark.shipping
def test_a_file_that_fails_inside_replaces_nothing(shipper):
    shipper.describe(BARE, "cells: [{name: job}]")
    made = Path(*shipper.export("sif", "out")).stat().st_mtime_ns
    check = "packages: {six: {check: 'test ! -v APPTAINER_CONTAINER'}}"
    shipper.describe("{horovod: none, python: 3.8, six: 1.16.0}", check + "\ncells: [{name: job}]")
    assert shipper.export("sif", "out", expect=1) == []
    assert "the SIF file failed its verification\n    FAILED package:six" in shipper.said
    assert [path.stat().st_mtime_ns for path in (shipper.root / "out").iterdir()] == [made]


@pytest.mark.shipping
def test_a_users_file_of_that_name_is_not_replaced(shipper):
    shipper.describe(BARE, "cells: [{name: job}]")
    shipper.write("out/job.sif", "mine")
    assert shipper.export("sif", "out", expect=2) == []
    assert "job.sif is not hvd-ci's" in shipper.said
    assert (shipper.root / "out/job.sif").read_text() == "mine"


@pytest.mark.shipping
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_export_leaves_no_file(shipper, number):
    shipper.describe(BARE)
    out = shipper.root / "out"
    argv = [sys.executable, "-m", "hvd_ci", "export", "--engine=docker", "--format=sif", "--to=out"]
    argv.append("--untested")
    with subprocess.Popen(argv, cwd=shipper.root) as running:
        while not list(out.glob("*/build-temp-*")):
            assert running.poll() is None
            time.sleep(0.05)
        running.send_signal(number)
    assert not list(out.glob("*.sif"))
    assert bool(list(out.iterdir())) == (number == signal.SIGKILL)
    assert shipper.export("sif", "out") == [str(path) for path in out.iterdir()]
