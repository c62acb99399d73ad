"""torchsort's release, unchanged, as wheels for two releases of torch on two Pythons."""

import json
import os
import re
import shutil
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from uv import find_uv_bin

from tests.export.test_wheel_index import command_on_page
from tests.export.test_wheel_shipping import run

pytestmark = pytest.mark.shipping

MATRIX = """
packages: {torchsort: {compile: {after: [torch]}}}
baseline: {horovod: none, python: "3.12", torch: 2.11.0, torchsort: 0.1.10, as-of: none}
cells: [{python: ["3.11", "3.12"], torch: [2.10.0, 2.11.0]}]
suites: [{name: unit, pytest: [test_sort.py]}]
wheels: {local-version: "pt{{ torch }}"}
"""
# The project's own tests need a package that only GitHub has.
TESTS = """
import torch, torchsort

def test_sort():
    x = torch.tensor([[8.0, 0.0, 5.0]], dtype=torch.float64, requires_grad=True)
    assert torchsort.soft_rank(x, regularization_strength=0.1).tolist() == [[3, 1, 2]]
    assert torch.autograd.gradcheck(torchsort.soft_sort, [x])
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    root = tmp_path_factory.mktemp("torchsort")
    (root / "matrix.yaml").write_text(MATRIX)
    (root / "test_sort.py").write_text(TESTS)
    done = hvd_ci(root, "export", "--format=wheel", "--to=wheels")
    assert done.returncode == 0, done.said
    return root


def hvd_ci(root, *arguments):
    return run(sys.executable, "-m", "hvd_ci", *arguments, "--engine=host", cwd=root)


def test_each_wheel_passes_its_tests_auditwheel_and_twine(project):
    wheels = sorted(project.glob("wheels/*.whl"))
    assert [wheel.name.split("-")[1:3] for wheel in wheels] == [
        [f"0.1.10+pt{torch}", python]
        for torch in ("2.10.0", "2.11.0")
        for python in ("cp311", "cp312")
    ]
    assert (project / "wheels/index.html").read_text().count("unit: 1 passed") == 4
    assert run(sys.executable, "-m", "twine", "check", "--strict", *wheels).returncode == 0
    for wheel in wheels:
        shown = run(sys.executable, "-m", "auditwheel", "show", wheel)
        # Its first verdict is linux, since it cannot know that pip brings torch's libraries.
        glibc = re.search(r'constrains the platform tag to\s+"manylinux_2_(\d+)', shown.said)
        assert int(glibc[1]) <= 28 and "manylinux_2_28_" in wheel.name, shown.said


def link_or_copy(source, target):
    with suppress(OSError):
        return os.link(source, target)
    return shutil.copy2(source, target)


@pytest.mark.parametrize(("python", "torch"), [("3.12", "2.10.0"), ("3.11", "2.11.0")])
def test_pip_and_uv_take_the_wheel_for_the_installed_torch(
    project, tmp_path, monkeypatch, python, torch
):
    (cell,) = json.loads(
        hvd_ci(project, "build", "--json", f"python={python},torch={torch}").stdout
    )
    # The cell's torch, which saves downloading it again.
    venv, site = tmp_path / "venv", f"lib/python{python}/site-packages"
    assert run(cell["image"], "-B", "-m", "venv", "--without-pip", venv).returncode == 0
    shutil.copytree(
        Path(cell["image"]).parents[1] / site, venv / site, dirs_exist_ok=True,
        ignore=shutil.ignore_patterns("torchsort*"), copy_function=link_or_copy,
    )  # fmt: skip
    command = command_on_page(project / "wheels", (project / "wheels/cpu/simple").as_uri())
    env = {"VIRTUAL_ENV": str(venv), "PATH": f"{venv}/bin:/usr/bin:/bin"}
    monkeypatch.delenv("UV_PYTHON", raising=False)  # nox sets it, and uv prefers it to VIRTUAL_ENV.
    for pip in ("python -m pip", f"{find_uv_bin()} pip"):
        script = f'pip() {{ {pip} "$@"; }}\n{command}\npython -m pytest -q {project}/test_sort.py'
        done = run("sh", "-ec", script, cwd=tmp_path, PYTHONDONTWRITEBYTECODE="1", **env)
        assert done.returncode == 0, done.said
        found = sorted(path.stem for path in venv.glob(f"{site}/torch*.dist-info"))
        assert found == [f"torch-{torch}", f"torchsort-0.1.10+pt{torch}"]
        for path in venv.glob(f"{site}/torchsort*"):
            shutil.rmtree(path)
    shutil.rmtree(venv)
