"""What the first release wrote still works.

`first/` is a project as commit 11c33c7 left it after `init`, `lock`, `render`, `list --json` and
`test smoke`, less its larger generated files and with its paths made neutral. Never edit it.
"""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from hvd_ci.cli.main import run
from hvd_ci.matrix.expand.rules import builtin_rules
from hvd_ci.matrix.load import load_matrix
from hvd_ci.packages import patches

FIRST = Path(__file__).with_name("first")
RULES = """
numpy-for-mxnet numpy-1-for-torch numpy-1-for-tensorflow h5py-for-tensorflow protobuf-for-tensorflow
setuptools-for-torch pip-for-lightning oneccl-2021.9 java-for-spark-4 java-for-spark-2 cxx17 cxx20
xla-gpu-only distutils mpich-hydra keras-3 keras-2.11-optimizers python-too-old python-for-spark-2
python-for-tensorflow-1 tensorflow-xla-header torch-too-old torch-without-thc mxnet-too-old
mxnet-without-mkldnn-headers needs-torch
"""
# They cure what that release left broken in these cells.
LATER_RULES = ("gloo-interface:", "libstdcxx-before-tensorflow:", "libstdcxx-for-tensorflow:")
PATCHES = "cxx17 cxx20 distutils missing-includes mpich-hydra xla-gpu-only"


@pytest.fixture
def first(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FIRST, tmp_path / "first"))
    monkeypatch.delenv("HVD_CI_IMAGE", raising=False)
    return tmp_path / "first"


def as_json(capsys, *arguments, code=0):
    capsys.readouterr()
    assert run([*arguments, "--json"]) == code
    return json.loads(capsys.readouterr().out)


def test_its_locks_are_current(first):
    assert run(["lock", "--check"]) == 0


def test_its_cells_have_the_same_names_axes_suites_and_rules(first, capsys):
    before, now = json.loads((first / "list.json").read_text()), as_json(capsys, "list")
    for old, new in zip(before, now, strict=True):
        notes = [note for note in new["notes"] if not note.startswith(LATER_RULES)]
        assert sorted(notes) == sorted(old.pop("notes"))
        assert {key: new[key] for key in old} == old


def test_rule_ids_patch_names_and_the_order_of_patches_stay(first):
    assert {each.rule.id for each in builtin_rules()} >= set(RULES.split())
    assert patches().keys() >= set(PATCHES.split())
    order = ("cxx17", "cxx20", "distutils", "mpich-hydra", "missing-includes")
    assert load_matrix(first).cells[1].all_patches == order


def test_its_generated_files_are_renewed_through_its_templates(first, capsys):
    assert run(["render", "--check"]) == 1
    assert "hvd-ci render" in "".join(capsys.readouterr())
    assert run(["render"]) == 0
    dockerfile = (first / "images/test-cpu-gloo-py3_8-torch1_8_1/Dockerfile").read_text()
    for block in ("tools", "base for 1.8.1", "before_verify"):
        assert f"# ours: {block}\n" in dockerfile
    assert "# ours: service\n" in (first / "images/compose.yaml").read_text()
    assert run(["lock", "--check"]) == 0


@pytest.mark.parametrize("base", ["results", "results/report.json"])
def test_its_results_open_whole_and_serve_as_a_base(first, capsys, base):
    before = json.loads((first / "results/report.json").read_text())
    now = as_json(capsys, "report", "results", "--base", base)
    assert (now["tests"], now["runs"]) == (before["tests"], before["runs"])
    assert now["cells"][0]["outcomes"] == before["cells"][0]["outcomes"]
    assert (now["compared"], now["removed"], now["new_cells"]) == (True, [], [])


def test_its_noxfile_runs_the_commands(first):
    argv = [sys.executable, "-m", "nox", "-s", "build-images", "test-matrix", "--", "--help"]
    done = subprocess.run(argv, capture_output=True, text=True)
    assert (done.returncode, done.stdout.count("Usage: hvd-ci")) == (0, 2), done.stderr


@pytest.mark.real
def test_a_new_run_is_compared_with_its_results(first, real_project, capsys):
    (first / "gone").touch()
    report = as_json(capsys, "test", "smoke", "--base", "results", "--fail-on-new-skips", code=1)
    assert [entry["test"] for entry in report["newly_skipped"]] == [
        "checks.test_mine::test_feature[2]"
    ]
    assert (report["removed"], report["newly_failed"], report["new_cells"]) == ([], [], [])
