"""Adding a built-in package means adding one folder."""

import json
import shutil
import subprocess
import sys

import pytest

from hvd_ci.support.files import PACKAGE, TEMPLATES


@pytest.fixture
def copy(tmp_path):
    """Runs a copy of hvd-ci, which a test may edit, on the matrix beside it."""
    shutil.copytree(PACKAGE, tmp_path / "hvd_ci")
    shutil.copytree(TEMPLATES, tmp_path / "templates", dirs_exist_ok=True)

    def hvd_ci(*arguments):
        argv = [sys.executable, "-m", "hvd_ci", *arguments]
        return subprocess.run(argv, cwd=tmp_path, capture_output=True, text=True)

    return hvd_ci


@pytest.mark.parametrize("description", ["", "# Plain.\n", "distribution: timm-models\n"])
def test_a_new_folder_is_an_axis_with_built_in_tests_and_patches(copy, tmp_path, description):
    folder = tmp_path / "hvd_ci/packages/timm"
    (folder / "patches").mkdir(parents=True)
    (folder / "package.yaml").write_text(description)
    (folder / "test_timm.py").touch()
    (folder / "patches/for-timm.patch").touch()
    (tmp_path / "matrix.yaml").write_text(
        "baseline: {python: 3.8, torch: 2.0.0, patches: [for-timm]}\n"
        "cells: [{timm: 0.9.2}]\nsuites: [{builtin: timm}]"
    )
    listed = copy("list", "--json")
    (cell,) = json.loads(listed.stdout)
    assert (cell["timm"], cell["suites"], listed.stderr) == ("0.9.2", ["builtin-timm"], "")


def test_a_comment_in_guest_code_leaves_images_as_it_is(copy, tmp_path):
    (tmp_path / "matrix.yaml").write_text("baseline: {python: 3.8, torch: 2.0.0}")
    assert copy("render").returncode == 0
    edited = [*tmp_path.glob("hvd_ci/guest/**/*.py"), *tmp_path.glob("hvd_ci/guest/**/*.cmake")]
    for path in (*edited, tmp_path / "hvd_ci/packages/torch/checks.py"):
        path.write_text(f"# A remark.\n\n{path.read_text()}")
    assert copy("render", "--check").returncode == 0
    with (tmp_path / "hvd_ci/packages/torch/checks.py").open("a") as file:
        file.write("MORE = 1\n")
    assert copy("render", "--check").returncode != 0
