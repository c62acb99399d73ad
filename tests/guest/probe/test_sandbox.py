import sys
import threading
import time

import psutil
import pytest

from hvd_ci.guest.probe.sandbox import Sandbox

# As a rank does, it starts a session of its own and outlives its parent.
DAEMON = """
import subprocess, sys, time
child = subprocess.Popen(["sleep", "60"], start_new_session=True)
print(child.pid, flush=True)
time.sleep(float(sys.argv[1]))
"""


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.parametrize(("lingers", "timeout", "code"), [(0, 30, 0), (60, 2, None)])
def test_nothing_outlives_a_launch(tmp_path, lingers, timeout, code):
    ended = Sandbox(tmp_path, timeout, True).run([sys.executable, "-c", DAEMON, str(lingers)])
    assert ended.code == code
    assert not is_alive(int(ended.output))


def test_stopping_ends_a_launch_at_once(tmp_path):
    sandbox, started = Sandbox(tmp_path, 60, True), time.monotonic()
    threading.Timer(0.3, sandbox.stop).start()
    assert sandbox.run(["sleep", "60"]).code is None
    assert time.monotonic() - started < 30


def test_a_signal_and_a_missing_program_read_as_in_a_shell(tmp_path):
    sandbox = Sandbox(tmp_path, 30, True)
    assert sandbox.run(["sh", "-c", "kill -KILL $$"]).code == 137
    assert sandbox.run([str(tmp_path / "absent")]).code == 127


@pytest.mark.parametrize("has_bytecode", [True, False])
def test_a_launch_writes_only_to_the_scratch_folder(tmp_path, monkeypatch, has_bytecode):
    theirs, scratch = tmp_path / "theirs", tmp_path / "scratch"
    theirs.mkdir()
    scratch.mkdir()
    (theirs / "framework.py").write_text("import os; open(os.path.expanduser('~/.rc'), 'w')")
    monkeypatch.setenv("HOME", str(theirs))
    monkeypatch.setenv("PYTHONPATH", str(theirs))
    assert (
        Sandbox(scratch, 30, has_bytecode).run([sys.executable, "-c", "import framework"]).code == 0
    )
    assert [path.name for path in theirs.iterdir()] == ["framework.py"]


def test_the_hook_keeps_the_environments_own_sitecustomize(tmp_path, monkeypatch):
    theirs = tmp_path / "theirs"
    theirs.mkdir()
    (theirs / "sitecustomize.py").write_text("print('theirs')")
    monkeypatch.setenv("PYTHONPATH", str(theirs))
    program = "import os; print(os.environ['PYTHONPATH'])"
    ended = Sandbox(tmp_path, 30, True).run([sys.executable, "-c", program], hook="launch")
    assert ended.output.splitlines() == ["theirs", str(theirs)]
