"""Six failures from public reports, made again with the real packages: `nox -s failures`.

Those marked `real` need only the smoke cell's extension, and run in CI.
"""

import os
import subprocess
from pathlib import Path

import pytest
from uv import find_uv_bin

from hvd_ci.engines.host.engine import HostEngine

pytestmark = pytest.mark.slow

# One Gloo for both C++17 extensions, as on Horovod's master.
SHARED_GLOO = """\
--- a/horovod/torch/CMakeLists.txt
+++ b/horovod/torch/CMakeLists.txt
@@ -45 +45 @@
-        list(APPEND PYTORCH_LINKER_LIBS compatible_gloo)
+        list(APPEND PYTORCH_LINKER_LIBS compatible17_gloo)
@@ -67 +67 @@
-    set(CMAKE_CXX_STANDARD 14)
+    set(CMAKE_CXX_STANDARD 17)
"""


@pytest.fixture
def broken(project):
    """Build a cell, then install something over it as a user would."""
    images = []

    def make(framework, requirement, **env):
        project.write("matrix.yaml", f"baseline: {{name: to-be-broken, python: 3.8, {framework}}}")
        (built,) = project.hvd_ci("build")
        images.append(python := built["image"])
        install = [find_uv_bin(), "pip", "install", "--python", python, "--no-cache", "--no-deps"]
        install += ["--no-build-isolation", "--reinstall", requirement]
        subprocess.run(install, env={**os.environ, **env}, check=True)
        return python

    yield make
    for image in images:
        HostEngine().remove(image)


def check_build(python):
    horovodrun = Path(python).with_name("horovodrun")
    return subprocess.run(
        [horovodrun, "--check-build"], capture_output=True, text=True, check=True
    ).stdout


def failed_checks(project, python):
    (verdict,) = project.hvd_ci("verify", "--python", python, expect=1)
    return {check["check"]: check for check in verdict["checks"] if not check["ok"]}


@pytest.mark.real
def test_lightning_12314_no_torch_extension(project, broken):
    python = broken("torch: 1.8.1", "horovod==0.28.1", HOROVOD_SKIP_COMPILE="1")
    assert "[X] PyTorch" in check_build(python)
    assert failed_checks(project, python)["extension:torch"]["cause"] == "extension-not-built"


@pytest.mark.real
def test_lightning_1620_torch_changed_after_compiling(project, broken):
    python = broken("torch: 1.8.1", "torch==1.7.1")
    assert "Horovod v0.28.1" in check_build(python)
    failed = failed_checks(project, python)["compiled-for:torch"]
    assert failed["cause"] == "stale-build"
    assert "1.7.1" in failed["detail"]


def test_mxnet_17119_undefined_symbol(project, broken):
    failed = failed_checks(project, broken("mxnet: 1.9.1", "mxnet==1.5.1.post0"))["load:mxnet"]
    assert failed["cause"] == "stale-build"
    assert "MXAPIHandleException(std::exception const&)" in failed["detail"]
    assert "libmxnet.so" in failed["detail"]


@pytest.mark.real
def test_lightning_reduce_op_sum(project):
    project.write("matrix.yaml", "baseline: {python: 3.8, torch: 1.8.1, lightning: 1.2.6}")
    report = project.hvd_ci("test", "--unit", "*lightning*", expect=1)
    assert report["tests"]["failed"] == 1
    (unit,) = project.root.glob("results/cells/*/*/unit.json")
    assert '"reduce-op"' in unit.read_text()


def test_horovod_3996_torch_needs_cxx17(project):
    project.write("matrix.yaml", "baseline: {python: 3.9, torch: 2.1.2, ignore-rules: [cxx17]}")
    (built,) = project.hvd_ci("build", expect=1)
    assert (built["cause"], built["image"]) == ("cxx-standard", None)


def test_horovod_3979_one_gloo_for_two_abis(project):
    project.write("shared-gloo.patch", SHARED_GLOO)
    project.write(
        "matrix.yaml",
        """
        baseline: {python: 3.9, tensorflow: 2.14.0, torch: 2.1.2, compile: together,
                   ignore-rules: [cxx17], patches: [shared-gloo.patch]}
        """,
    )
    (built,) = project.hvd_ci("build", expect=1)
    assert (built["cause"], built["image"]) == ("cxx-abi", None)
    assert "std::bad_alloc" in Path(built["log"]).read_text()
