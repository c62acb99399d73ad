"""The workflow's text. test_workflow_routing.py and test_under_act.py run it."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest
import yaml
from uv import find_uv_bin

from hvd_ci.ci.handover import write_handover
from hvd_ci.ci.plan import make_plan
from hvd_ci.ci.workflow import (
    FILE_NAME,
    own_workflow,
    running_file_name,
    starter_steps,
    starter_workflow,
)
from hvd_ci.export.exporter import FORMATS
from hvd_ci.support.errors import BadInput
from tests.ci.github_server import INPUTS
from tests.ci.test_requirement import git
from tests.ci.work import work

WORKFLOWS = Path(__file__).parents[2] / ".github" / "workflows"
AWKWARD = 'hvd-ci @ https://example.com/é.zip #x: "$(id)" it\'s }} \\'


def triggers(folder=Path()):
    # YAML 1.1 reads the key `on` as true.
    return yaml.safe_load(starter_workflow(None, folder))[True]


def test_the_projects_copy_is_current():
    remedy = f"python -m hvd_ci.ci.workflow > .github/workflows/{FILE_NAME}"
    assert (WORKFLOWS / FILE_NAME).read_text() == own_workflow(), remedy
    assert yaml.safe_load(own_workflow())["env"]["HVD_CI_REQUIREMENT"] == "."


@pytest.mark.parametrize("linter", [["actionlint"], ["zizmor", "--offline", "--pedantic"]])
def test_linters_pass(linter, tmp_path):
    program = shutil.which(linter[0], path=f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    if not program:
        pytest.skip(f"{linter[0]} is not installed")
    starter = tmp_path / "starter.yml"
    starter.write_text(starter_workflow(AWKWARD, tmp_path))
    command = [program, *linter[1:], starter, *WORKFLOWS.glob("*.yml")]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr


def test_dispatch_and_the_workflow_agree(monkeypatch):
    inputs = triggers()["workflow_dispatch"]["inputs"]
    assert set(inputs) == INPUTS
    assert inputs["export"]["options"] == [inputs["export"]["default"], *FORMATS]
    monkeypatch.setenv("GITHUB_WORKFLOW_REF", "a/b/.github/workflows/mine.yml@refs/heads/x/y")
    assert running_file_name() == "mine.yml"


def test_the_requirement_stays_text():
    quoted = AWKWARD.replace("'", "''")
    expected = {"HVD_CI_REQUIREMENT": f"${{{{ vars.HVD_CI_REQUIREMENT || '{quoted}' }}}}"}
    assert expected.items() <= yaml.safe_load(starter_workflow(AWKWARD))["env"].items()
    assert yaml.safe_load(starter_steps(AWKWARD))[-1]["env"] == expected


@pytest.mark.parametrize(
    "requirement",
    ["", "a\nb: c", "--index-url=x", "${{ github.token }}", "git+https://me:pw@example.com/a"],
)
def test_what_cannot_be_a_committed_requirement_is_refused(requirement):
    with pytest.raises(BadInput) as error:
        starter_workflow(requirement)
    assert "pw" not in str(error.value)


def test_pushes_to_the_default_branch_start_a_run(tmp_path):
    assert triggers(tmp_path)["push"] == {"branches": ["main", "master"]}
    git(tmp_path, "init", "-qb", "c++,'x")
    assert triggers(tmp_path)["push"] == {"branches": ["c\\+\\+,'x", "main", "master"]}
    git(tmp_path, "remote", "add", "origin", "https://example.com/a.git")
    git(tmp_path, "symbolic-ref", "refs/remotes/origin/HEAD", "refs/remotes/origin/develop")
    assert triggers(tmp_path)["push"] == {"branches": ["develop"]}


@pytest.fixture
def install(tmp_path):
    """Run the install step as on Debian without python3-venv: no `python`, pip or ensurepip."""
    library = Path(sysconfig.get_path("stdlib"))
    (copy := tmp_path / "usr" / library.parent.name / library.name).mkdir(parents=True)
    for entry in library.iterdir():
        if entry.name not in ("ensurepip", "site-packages"):
            (copy / entry.name).symlink_to(entry)
    (programs := tmp_path / "usr/bin").mkdir()
    shutil.copy(Path(sys.executable).resolve(), programs / "python3")
    (programs / "uv").symlink_to(find_uv_bin())
    steps = yaml.safe_load(starter_workflow())["jobs"]["plan"]["steps"]
    (script,) = (step["run"] for step in steps if step.get("id") == "setup")

    def run(requirement):
        env = {
            "PATH": programs, "HOME": tmp_path, "UV_OFFLINE": "1",
            "UV_TOOL_BIN_DIR": tmp_path / "bin", "HVD_CI_REQUIREMENT": requirement,
        }  # fmt: skip
        command = [shutil.which("bash"), "-ec", script]
        return subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)

    return run


def test_a_python_with_no_pip_or_venv_is_enough(install, tmp_path):
    with zipfile.ZipFile(tmp_path / "tool-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("tool.py", "import sys\ndef main(): print(*sys.argv[1:])")
        for name, text in {
            "METADATA": "Metadata-Version: 2.1\nName: tool\nVersion: 1",
            "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true",
            "entry_points.txt": "[console_scripts]\nhvd-ci = tool:main",
            "RECORD": "",
        }.items():
            wheel.writestr(f"tool-1.dist-info/{name}", text)
    done = install(wheel.filename)
    assert done.stdout == "github setup\n", done.stderr


def test_an_unset_requirement_is_explained(install):
    done = install("")
    assert done.returncode and "HVD_CI_REQUIREMENT: write it into the env" in done.stderr


def test_outputs_stay_far_below_githubs_megabyte(tmp_path):
    items = [work(f"test-{'x' * 100}-{i}") for i in range(10_000)]
    write_handover(make_plan(items, (), push=True), Path("matrix.yaml"), tmp_path)
    assert (tmp_path / "github-output").stat().st_size < 200_000
    expected = json.loads((tmp_path / "plan.json").read_text())["expected"]
    assert sum(len(job["cells"]) for job in expected) == 10_000
