"""A build on the host cannot find the machine's CUDA."""

import pytest

from hvd_ci.engines.host import machine_cuda, overlay

CUDA = ["usr/local/cuda-12.4/bin/nvcc", "usr/local/cuda-12.4/lib/libcudart.so"]
CUDA += ["usr/local/bin/nvcc", "opt/cuda/include/cuda.h", "usr/include/cuda_runtime.h"]
OTHERS = ["usr/local/bin/python", "usr/local/lib/libz.so", "usr/include/curses.h", "opt/ci/cache"]


@pytest.fixture
def machine(tmp_path):
    root = tmp_path / "machine"
    for name in (*CUDA, *OTHERS):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text("content")
    (root / "usr/local/cuda").symlink_to("cuda-12.4")
    (root / "usr/local/lib64").symlink_to("lib")
    return root


def seen(root, script, writable=(), libraries=True):
    if reason := overlay.refusal():
        pytest.skip(reason)
    scratch, log = root.with_name("scratch"), root.with_name("log")
    scratch.mkdir()
    mounts = machine_cuda.hiding(machine_cuda.paths(libraries, root), scratch, writable)
    with log.open("wb") as output:
        start = overlay.Overlay(None, None, mounts).start
        child = start(["/bin/sh", "-ec", script], {"PATH": "/usr/bin:/bin"}, root, output.fileno())
        code = child.wait()
        child.close()
    assert code == 0, log.read_text()
    return set(log.read_text().split())


def test_a_toolkit_is_gone_and_all_beside_it_stays(machine):
    found = seen(machine, "find -L * -type f -size +0; find * -name '*cuda*' -o -name nvcc")
    assert found == {*OTHERS, "usr/local/lib64/libz.so"}


def test_beside_a_folder_that_is_written_it_is_emptied(machine):
    script = "echo more >>opt/ci/cache; find opt"
    assert seen(machine, script, [machine / "opt/ci"]) == {"opt", "opt/cuda", "opt/ci", OTHERS[-1]}


def test_an_existing_framework_keeps_its_libraries(machine):
    found = seen(machine, "find -L usr/local/cuda opt/cuda -type f", libraries=False)
    assert found == {"usr/local/cuda/lib/libcudart.so"}
