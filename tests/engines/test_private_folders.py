"""Each launch on the host has a home and a temporary folder, which go with it."""

import os
import signal
import subprocess
import sys
import tempfile
import time

import pytest

from hvd_ci.engines.host.engine import HostEngine

FILL = "mkdir -p $TMPDIR/a/b ~/c; touch $TMPDIR/a/b/x ~/c/x; chmod 500 $TMPDIR/a/b ~/c; "
# Root may remove anything, unless it gives that up.
BOUND_BY_PERMISSIONS = ["setpriv", "--bounding-set=-dac_override"] if os.getuid() == 0 else []


@pytest.fixture
def temporary(tmp_path, monkeypatch):
    (folder := tmp_path / ("long" * 20)).mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr(tempfile, "tempdir", None)
    return folder


def test_they_are_empty_for_each_launch_and_removed(host, temporary):
    script = f"find $TMPDIR/ ~ -mindepth 1; {FILL} realpath $TMPDIR ~; echo $TMPDIR"
    paths = [*host.run(sys.executable, script).split(), *host.run(sys.executable, script).split()]
    assert len(set(paths)) == 6
    assert all(path.startswith(str(temporary)) for path in paths[:2])
    assert not any(map(os.path.lexists, paths))
    assert not list(temporary.iterdir())


def test_a_socket_fits_however_long_the_callers_folder_is(host, temporary):
    bind = "import socket, sys; socket.socket(socket.AF_UNIX).bind(sys.argv[1])"
    host.run(sys.executable, f"python -c '{bind}' $TMPDIR/{'s' * 60}")


def test_a_launchs_own_settings_win(host):
    env = {"HOME": "/my/home", "TMPDIR": "/my/tmp"}
    for image in (sys.executable, host.build().image):
        assert host.run(image, "echo $HOME $TMPDIR", env=env) == "/my/home /my/tmp"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_nothing_is_left_after_a_signal(host, temporary, number):
    flag = host.project.root / "started"
    script = f"""
import signal
from hvd_ci.engines.host.engine import HostEngine
from hvd_ci.engines.protocol import Launch
signal.signal(signal.SIGINT, signal.default_int_handler)
launch = Launch(("sh", "-ec", {f"{FILL} touch '{flag}'; sleep 600"!r}))
HostEngine().interact({host.build().image!r}, launch)
"""
    argv = [*BOUND_BY_PERMISSIONS, sys.executable, "-c", script]
    with subprocess.Popen(argv, stdin=subprocess.DEVNULL) as earlier:
        while not flag.exists():
            assert earlier.poll() is None
            time.sleep(0.05)
        earlier.send_signal(number)
    if number == signal.SIGKILL:
        assert list(temporary.iterdir())
        HostEngine()
    assert not list(temporary.iterdir())
