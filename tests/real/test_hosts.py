"""Real launchers, ssh and containers."""

import json
import shlex
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest

from hvd_ci.support.processes import views_folder

pytestmark = pytest.mark.engine

TORCH = "baseline: {python: 3.8, torch: 1.8.1}\n"
SMALL = "baseline: {python: 3.8, tensorflow: 2.5.3, mxnet: 1.9.1, controller: openmpi}\n"
LOGIN = "test_an_ssh_login_finds_the_cells_programs"
BREAK_PATH = (
    """root: true, setup: 'sed -i "s|^exec |PATH=/usr/bin:/bin &|" /usr/local/bin/hvd-sshd'"""
)


def run(project, matrix, *arguments, expect=0):
    project.write("matrix.yaml", matrix)
    return project.hvd_ci("test", *arguments, expect=expect, engine="docker")


def logs(project):
    return "".join(path.read_text() for path in project.root.glob("results/**/output.log"))


@pytest.mark.real
def test_gloo_and_an_elastic_job(project):
    (cell,) = run(project, TORCH + "suites: [{builtin: hosts}]")["cells"]

    passed = cell["outcomes"].pop("passed")
    assert not cell["outcomes"]
    assert passed["builtin.test_torch_elastic"] == ["test_a_job_loses_a_host_and_goes_on"]
    assert len(passed["builtin.test_hosts"]) == 4
    assert "test_distributed_optimizer[cpu]" in passed["builtin.test_torch.TestTorch"]


@pytest.mark.shipping
def test_open_mpi_passes_until_a_login_lacks_the_path(project):
    only = ("--unit", "test_hosts.py")
    assert run(project, SMALL + "suites: [{builtin: hosts}]", *only)["tests"]["passed"] == 4

    run(project, SMALL + f"suites: [{{builtin: hosts, {BREAK_PATH}}}]", *only, expect=1)
    assert "orted: command not found" in logs(project)


@pytest.mark.shipping
@pytest.mark.parametrize("horovod", ["0.28.1", "none"])
@pytest.mark.parametrize("controller", ["gloo", "openmpi", "mpich", "intelmpi"])
def test_each_controller_passes_until_a_login_lacks_the_path(project, horovod, controller):
    cell = TORCH + f"cells: [{{horovod: {horovod}, controller: {controller}}}]\n"
    report = run(project, cell + "suites: [{builtin: hosts, ranks: 4}]")
    assert LOGIN in report["cells"][0]["outcomes"]["passed"]["builtin.test_hosts"]

    broken = cell + f"suites: [{{builtin: hosts, {BREAK_PATH}}}]"
    run(project, broken, "--unit", "test_hosts.py", expect=1)


@pytest.mark.real
def test_every_host_has_the_suites_settings_and_a_crash_spoils_one_test(project, monkeypatch):
    monkeypatch.setenv("TOKEN", "a secret of the machine")
    project.write("set/rows.txt", "1 2 3")
    source = """
        import ctypes, os, socket
        import torch, horovod.torch as hvd
        hvd.init()

        def test_settings():
            assert socket.gethostname() == f"host-{hvd.rank() + 1}"
            assert open("/tmp/set-up").read().strip() == socket.gethostname()
            assert open("data/rows.txt").read().split() == ["1", "2", "3"]
            assert (os.environ["MADE"], os.environ["ODD"]) == ("in setup", "a 'b' $c")
            assert len(os.environ["TOKEN"]) == 23
            print(os.environ["TOKEN"])

        def test_crash():
            if hvd.rank() == 1:
                ctypes.string_at(0)
            hvd.allreduce(torch.ones(1))

        def test_after():
            assert hvd.allreduce(torch.ones(1), op=hvd.Sum).item() == 2
    """
    project.write("test_it.py", source)
    suite = {
        "name": "it",
        "pytest": ["test_it.py"],
        "args": "-s",
        "hosts": 2,
        "setup": "uname -n >/tmp/set-up; export MADE='in setup'",
        "env": {"ODD": "a 'b' $c"},
        "pass-env": ["TOKEN"],
        "data": [{"folder": "set", "path": "data"}],
    }
    (cell,) = run(project, TORCH + f"suites: [{json.dumps(suite)}]", expect=1)["cells"]

    assert cell["outcomes"] == {
        "passed": {"test_it": ["test_settings", "test_after"]},
        "error": {"test_it": ["test_crash"]},
    }
    assert "***" in logs(project)
    assert "secret of" not in logs(project)


@pytest.mark.real
def test_each_host_imports_the_installed_project(project):
    project.write("setup.py", "import setuptools\nsetuptools.setup(name='a', py_modules=['mine'])")
    project.write("mine.py", "")
    project.write("test_it.py", "import mine\ndef test_it(): assert 'site-pack' in mine.__file__")
    suites = "suites: [{name: unit, pytest: [test_it.py], hosts: 2, timeout: 60}]"

    assert run(project, TORCH.replace("}", ", pip: [.]}") + suites)["tests"]["passed"] == 1


@pytest.mark.real
def test_a_set_up_that_fails_on_one_host_and_a_time_limit(project):
    suites = """suites:
      - {name: set-up, run: "true", hosts: 2, setup: '[ $HOSTNAME = host-1 ] || exit 7'}
      - {name: slow, run: '[ $(uname -n) = host-1 ] || sleep 600', hosts: 2, timeout: 15s}
    """
    report = json.dumps(run(project, TORCH + suites, expect=1))

    assert "the set-up command exited with code 7" in report
    assert "error: host-2 ended before" in logs(project)
    assert "rank 1 timed out after 15 s" in report


def made_by(run):
    """Containers, networks and the folder of public keys."""
    mark, found = f"/{run.pid}/", []
    for kind in (["ps", "--all"], ["network", "ls"]):
        asking = ["docker", *kind, "--format", '{{.ID}} {{.Label "hvd-ci.started-by"}}']
        found += [
            row for row in subprocess.getoutput(shlex.join(asking)).split("\n") if mark in row
        ]
    marks = Path(tempfile.gettempdir()).glob("hvd-ci-*/meeting/../HVD_CI_STARTED_BY")
    return found + [path for path in marks if mark in path.read_text()]


@pytest.mark.real
@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_nothing_is_left_after_an_interruption(project, how):
    suites = "suites: [{name: it, run: 'touch $(uname -n); sleep 600', hosts: 2}]"
    project.write("matrix.yaml", TORCH + suites)
    started = subprocess.Popen(
        [sys.executable, "-m", "hvd_ci", "test", "--engine", "docker"],
        cwd=project.root,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    while not any(views_folder().glob(f"*/view{project.root}/host-2")):
        assert started.poll() is None
        time.sleep(0.1)
    assert len(made_by(started)) == 4

    started.send_signal(how)
    started.wait(60)
    if how == signal.SIGKILL:
        project.hvd_ci("build", engine="docker")

    assert made_by(started) == []
    assert not any(views_folder().glob(f"*/view{project.root}"))
