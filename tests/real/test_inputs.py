"""What a real build reads: a checkout, the files that `env` names, and a template's own files.

Those marked `real` compile next to nothing, and run in CI. The others are in `nox -s failures`.
"""

import subprocess

import pytest
import requests

from hvd_ci.builders.horovod.guest.compile import unity
from hvd_ci.guest.build.common import unpack
from hvd_ci.lock.solvers.releases import find_release
from hvd_ci.support import settings

CELL = "baseline: {python: 3.8, torch: 1.8.1, horovod: {path: hv}}"
# Two files of which the second lacks an include. Merged, they would compile.
TINY = {
    "CMakeLists.txt": """
        cmake_minimum_required(VERSION 3.13)
        project(horovod CXX)
        file(GLOB sources ${CMAKE_SOURCE_DIR}/horovod/common/tiny_*.cc)
        add_library(pytorch SHARED ${sources})
    """,
    "horovod/common/tiny.h": "#pragma once\nint tiny();\n",
    "horovod/common/tiny_a.cc": '#include "tiny.h"\nint tiny() { return 1; }\n',
    "horovod/common/tiny_b.cc": "int twice() { return 2 * tiny(); }\n",
}


@pytest.fixture(scope="module")
def source_package(tmp_path_factory):
    url = find_release("horovod", "0.28.1").files[0].url
    path = tmp_path_factory.mktemp("source") / "horovod.tar.gz"
    path.write_bytes(requests.get(url, verify=settings.ca_bundle() or True, timeout=60).content)
    return path


@pytest.fixture
def checkout(project, source_package):
    unpack(source_package, project.root)
    project.write("matrix.yaml", CELL)
    return (project.root / "horovod-0.28.1").rename(project.root / "hv")


def replace(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def failure(project):
    (cell,) = project.hvd_ci("build", expect=1)
    assert (cell["status"], cell["image"]) == ("failed", None)
    return cell["cause"], cell["error"]


@pytest.mark.real
def test_a_setup_py_that_raises_only_when_it_builds(project, checkout):
    replace(checkout / "setup.py", "        cmake_bin = get_cmake_bin()", "        1 / 0")
    cause, error = failure(project)
    assert cause == "setup-py"
    assert "ZeroDivisionError" in error


@pytest.mark.real
@pytest.mark.parametrize(
    ("file", "old", "new", "lost"),
    [
        ("MANIFEST.in", "horovod.exp CMakeLists.txt", "horovod.exp", "CMakeLists.txt"),
        ("setup.py", "find_packages()", "['horovod']", "horovod/runner/__init__.py"),
    ],
)
def test_a_source_package_that_lacks_a_file(project, checkout, file, old, new, lost):
    replace(checkout / file, old, new)
    cause, error = failure(project)
    assert cause == "source-package"
    assert f"has {lost}" in error


@pytest.mark.real
def test_only_the_released_gloo_is_merged_and_only_by_a_compiler_it_was_tried_with(
    checkout, tmp_path
):
    def proven(gcc):
        record = tmp_path / gcc / f"conda-meta/gxx_impl_linux-64-{gcc}-h0_2.json"
        record.parent.mkdir(parents=True, exist_ok=True)
        record.touch()
        return unity.gloo_is_proven(checkout, tmp_path / gcc)

    assert proven("12.4.0")
    assert not proven("13.3.0")
    replace(checkout / "third_party/gloo/gloo/allgather.cc", "#include <cstring>", "")
    assert not proven("12.4.0")


@pytest.mark.real
def test_a_file_that_does_not_compile_alone(project, checkout):
    # Some frameworks bring this package, whose cmake must not be the one that setup.py finds.
    project.write("matrix.yaml", CELL.replace("horovod:", "pip: [cmake], horovod:"))
    for name, text in TINY.items():
        project.write(f"hv/{name}", text)
    cause, error = failure(project)
    assert cause == "source-error"
    assert "tiny_b.cc:1" in error


@pytest.mark.real
def test_a_toolchain_file_reaches_cmake_with_what_it_includes(project):
    project.write(
        "matrix.yaml", CELL.replace("horovod: {path: hv}", "env: {CMAKE_TOOLCHAIN_FILE: t}")
    )
    project.write("t", "include(${CMAKE_CURRENT_LIST_DIR}/more.cmake)")
    project.write("more.cmake", 'message(FATAL_ERROR "it was read")')
    (cell,) = project.hvd_ci("build", expect=1)
    assert "it was read" in (project.root / cell["log"]).read_text()


@pytest.mark.real
@pytest.mark.engine
def test_a_template_copies_a_file_from_images(project, smoke):
    project.write("matrix.yaml", "image: hvd-ci-test-copy\nbaseline: {python: 3.8, torch: 1.8.1}")
    project.write("images/extra/motd", "ours")
    project.write(
        "templates/Dockerfile.j2",
        '{% extends "builtin/Dockerfile.j2" %}\n'
        "{% block before_verify %}\nCOPY extra/motd /etc/motd\n{% endblock %}\n",
    )
    (cell,) = project.hvd_ci("build", "--engine=docker")
    try:
        reading = ["docker", "run", "--rm", "--network=none", cell["image"], "cat", "/etc/motd"]
        assert subprocess.check_output(reading) == b"ours"
    finally:
        names = [cell["image"], f"hvd-ci-test-copy:{cell['name']}"]
        subprocess.run(["docker", "image", "rm", *names], check=False)


@pytest.mark.slow
def test_a_checkout_through_its_edits(project, checkout):
    assert project.hvd_ci("build")[0]["image"]
    replace(checkout / "horovod/torch/optimizer.py", "import os\n", "import os\nEDITED = 1\n")
    (cell,) = project.hvd_ci("build")
    assert (cell["status"], cell["compiled"]) == ("built", [])
    subprocess.run([cell["image"], "-c", "from horovod.torch.optimizer import EDITED"], check=True)
    replace(checkout / "horovod/common/tensor_queue.cc", '#include "logging.h"', "")
    cause, error = failure(project)
    assert cause == "source-error"
    assert "tensor_queue.cc" in error
