import subprocess
import sys

import pytest

from hvd_ci.runner.gpu.devices import find_gpus, try_lease

# Making a folder is atomic, so a second holder of a GPU would raise.
CONTENDER = """
import os, sys, time
from hvd_ci.runner.gpu.devices import find_gpus, try_lease
gpus, turns = find_gpus(), 0
print(flush=True)
input()
while turns < 15:
    with try_lease(gpus, int(sys.argv[1])) as ids:
        for each in ids or ():
            os.mkdir(each)
        time.sleep(0.005)
        for each in ids or ():
            os.rmdir(each)
    turns += ids is not None
"""


@pytest.mark.parametrize(
    ("visible", "indexes"),
    [(None, "012"), ("", ""), ("2, 0", "20"), ("GPU-1a", "1"), ("0,-1,1", "0"), ("GPU-", "")],
)
def test_cuda_visible_devices_is_honoured(gpus, monkeypatch, visible, indexes):
    gpus(3)
    if visible is not None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)

    assert "".join(gpu.index for gpu in find_gpus()) == indexes


def test_a_broken_driver_is_reported(program, capsys):
    program("nvidia-smi", "#!/bin/sh\necho Driver/library version mismatch\nexit 18\n")

    assert find_gpus() == ()
    assert "version mismatch" in capsys.readouterr().err


def test_a_lease_is_all_or_nothing(gpus):
    gpus(3)
    found = find_gpus()
    with try_lease(found, 2) as first, try_lease(found, 2) as second, try_lease(found, 1) as third:
        assert (first, second, third) == (("GPU-0abc", "GPU-1abc"), None, ("GPU-2abc",))


def test_two_processes_never_hold_one_gpu(gpus, tmp_path):
    gpus(2)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    contenders = [
        subprocess.Popen([sys.executable, "-c", CONTENDER, count], cwd=tmp_path, **pipes)
        for count in "121"
    ]
    for contender in contenders:
        contender.stdout.readline()
    for contender in contenders:
        contender.stdin.write(b"\n")
        contender.stdin.flush()
    for contender in contenders:
        contender.communicate(timeout=60)

    assert [contender.returncode for contender in contenders] == [0, 0, 0]
