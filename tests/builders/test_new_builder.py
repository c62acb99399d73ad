"""The builder in docs/how-to/extend.md, added to a copy of hvd-ci as that page says."""

import re
import shutil
import subprocess
import sys

import pytest

from hvd_ci.support.errors import BadInput
from hvd_ci.support.files import PACKAGE, TEMPLATES

MATRIX = """\
packages: {ops: {compile: {builder: BUILDER}}}
baseline: {python: 3.11, horovod: none, ops: 1.0}
"""


def test_one_folder_adds_a_builder_whose_program_runs_from_images_and_from_the_package(tmp_path):
    shutil.copytree(PACKAGE, tmp_path / "hvd_ci")
    shutil.copytree(TEMPLATES, tmp_path / "templates")
    page = (PACKAGE.parent / "docs/how-to/extend.md").read_text()
    files = re.findall(r"```python\n# (hvd_ci/builders/serial/\S+)\n(.*?)```", page, re.DOTALL)
    assert len(files) == 2
    for name, text in files:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    (tmp_path / "matrix.yaml").write_text(MATRIX.replace("BUILDER", "serial"))

    def python(*arguments):
        argv = [sys.executable, *arguments]
        return subprocess.run(argv, cwd=tmp_path, capture_output=True, text=True)

    rendered = python("-m", "hvd_ci", "render")
    assert rendered.returncode == 0, rendered.stderr
    (dockerfile,) = tmp_path.glob("images/*/Dockerfile")
    program = "builders.serial.guest.compile"
    assert f'"{program}", "ops"' in re.sub(r"\\\n +", "", dockerfile.read_text())
    for run in ("images/_guest/run.py", "hvd_ci/guest/run.py"):
        assert "--subdirectory" in python("-I", run, program, "--help").stdout


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (MATRIX.replace("BUILDER", "cargo"), "matrix.yaml:1: ops: there is no builder"),
        (MATRIX.replace("BUILDER", "horovod"), "matrix.yaml:1: ops: .* builds nothing else"),
        (
            "packages: {horovod: {compile: {builder: cargo}}}\n"
            "baseline: {python: 3.8, torch: 2.0.0}",
            "matrix.yaml:1: horovod: Horovod needs the builder",
        ),
    ],
)
def test_a_builder_that_cannot_build_the_package_is_refused(project, text, message):
    with pytest.raises(BadInput, match=message):
        project.matrix(text)
