"""The workflow that `init` writes, under act: real uv, hvd-ci, Docker and registry."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from uv import find_uv_bin

from hvd_ci.ci.workflow import FILE_NAME, starter_workflow
from tests.ci.act import Act, install_clients, pull_request
from tests.ci.github_server import TOKEN
from tests.ci.test_requirement import git
from tests.registry_server import PASSWORD, USER

pytestmark = [pytest.mark.real, pytest.mark.engine]
# From Python's usual .gitignore.
IGNORED = (
    "__pycache__/\nbuild/\ndist/\ndownloads/\nlib/\nparts/\nvar/\nwheels/\n*.log\n*.so\n.env\n"
)
TESTS = "import six\ndef test_sum(): assert 1 + 1 == 2\ndef test_six(): assert six.PY3\n"
ALL_GREEN = {"plan": "success", "test": "success", "report": "success"}


def hvd_ci(folder, *arguments):
    command = [sys.executable, "-m", "hvd_ci", *arguments]
    return subprocess.check_output(command, cwd=folder, text=True)


def commit(folder):
    git(folder, "add", "--all")
    git(folder, "commit", "-qm", "a change")


@pytest.fixture(scope="module")
def requirement(tmp_path_factory):
    """This hvd-ci, by a path that needs quoting in YAML, in an expression and in the shell."""
    folder = tmp_path_factory.mktemp("wheel") / "it's: $(x) }} y"
    build = [find_uv_bin(), "build", "--quiet", "--wheel", "--out-dir", folder]
    subprocess.run(build, cwd=Path(__file__).parents[2], check=True)
    return str(next(folder.glob("*.whl")))


@pytest.fixture(scope="module")
def project(tmp_path_factory, requirement):
    folder = tmp_path_factory.mktemp("project")
    (folder / "tests").mkdir()
    (folder / "tests/test_sum.py").write_text(TESTS)
    (folder / "requirements.txt").write_text("six\n")
    (folder / ".gitignore").write_text(IGNORED)
    # Too old for hvd-ci's own environment.
    (folder / ".python-version").write_text("3.9\n")
    git(folder, "init", "-qb", "main")
    commit(folder)
    hvd_ci(folder, "init", "--requirement", requirement)
    hvd_ci(folder, "lock")
    commit(folder)
    return folder


@pytest.fixture
def clone(project, tmp_path):
    git(tmp_path, "clone", "-q", project, "clone")
    return tmp_path / "clone"


@pytest.fixture(scope="module")
def clients(tmp_path_factory):
    return install_clients(tmp_path_factory.mktemp("clients"))


@pytest.fixture
def act(tmp_path, github, clients):
    return Act(tmp_path / "runner", github.url, clients)


def test_a_push_is_green_and_is_the_base_of_pull_requests(act, clone, github):
    push = act.run(clone, "push")
    assert push.passed and push.results == ALL_GREEN, push.output
    assert (push.report["tests"]["passed"], push.report["whole"]) == (2, True)
    base = github.add_run(event="push", archive=push.archive("report"))

    fork = act.run(clone, "pull_request", pull_request("stranger/project"))
    assert fork.passed and fork.results == ALL_GREEN, fork.output
    assert f"comparing with run {base}" in fork.logs["plan"]
    # The push's pass came through the cache.
    assert "restored passes-" in fork.logs["test"] and "reused" in fork.logs["test"], fork.output

    test = clone / "tests/test_sum.py"
    test.write_text(test.read_text().replace("== 2", "== 3"))
    commit(clone)
    broken = act.run(clone, "pull_request", pull_request())
    assert not broken.passed
    assert broken.results == ALL_GREEN | {"test": "failure", "report": "failure"}, broken.output
    (change,) = broken.report["newly_failed"]
    assert change["test"].endswith("test_sum::test_sum")
    assert re.search(r"::error title=\S*test_sum", broken.logs["report"]), broken.output
    assert TOKEN not in push.output + fork.output + broken.output


@pytest.mark.parametrize("export", ["none", pytest.param("image", marks=pytest.mark.shipping)])
def test_a_dispatch_builds_pushes_pulls_and_tests(act, clone, private_registry, export):
    image = f"{private_registry.host}/cells"
    remove = f"docker images -q '{image}*' --format '{{{{.Repository}}}}:{{{{.Tag}}}}'"
    remove += " | xargs -r docker rmi"
    act.env["FORGET_LAST_JOB"] = f"{remove}; {act.env['FORGET_LAST_JOB']}"
    try:
        run = act.run(
            clone, "workflow_dispatch", {"inputs": {"export": export}},
            variables={"HVD_CI_IMAGE": image, "HVD_CI_REGISTRY_USER": USER},
            secrets={"HVD_CI_REGISTRY_PASSWORD": PASSWORD},
        )  # fmt: skip
    finally:
        subprocess.run(remove, shell=True, check=False)
    exported = {"export": "success"} if export == "image" else {}
    assert run.results == ALL_GREEN | {"build": "success"} | exported, run.output
    (built,) = json.loads((run.artifact("build-1") / "digests/build-1-1.json").read_text())
    assert built["status"] == "built" and built["digest"].startswith(f"{image}@sha256:")
    assert f"pulling {built['digest']}" in run.logs["test"]
    assert run.report["tests"]["passed"] == 2
    assert not exported or f"  {image}-runtime@sha256:" in run.logs["export"]
    assert private_registry.docker_config.read_text() == "{}"


def test_the_lines_for_a_workflow_that_exists(act, clone, requirement):
    said = hvd_ci(clone, "init", "--ci", "step", "--requirement", requirement)
    lines = "\n".join(re.findall(r"^ {6}.*", said, re.MULTILINE))
    (clone / ".github/workflows" / FILE_NAME).write_text(
        "on: push\njobs:\n  theirs:\n    runs-on: ubuntu-latest\n    steps:\n"
        f"      - uses: actions/checkout@v7\n{lines}"
    )
    run = act.run(clone, "push")
    assert run.results == {"theirs": "success"} and "2 passed" in run.logs["theirs"], run.output


def test_a_groups_own_cache_comes_before_a_newer_one_of_another(act, clone):
    workflow = yaml.safe_load(starter_workflow())
    setup = {"id": "setup", "run": 'echo "compiled=$HVD_CI_CACHE/ccache" >> "$GITHUB_OUTPUT"'}
    work = 'mkdir -p "$HVD_CI_CACHE/ccache"; cd "$_"; echo found $(ls).; touch "$GITHUB_RUN_ID"'
    steps = [
        setup if step.get("id") == "setup" else {"run": work} if "JOB" in str(step) else step
        for step in workflow["jobs"]["build"]["steps"]
        if "-artifact@" not in step.get("uses", "")
    ]
    for group, found in (("a", ""), ("b", "1"), ("a", "1")):
        entry = {"id": "build-1", "cache": f"all-{group}-", "cache_fallbacks": "all-"}
        job = {"runs-on": "ubuntu-latest", "strategy": {"matrix": {"include": [entry]}}}
        only_build = {"on": "push", "jobs": {"build": job | {"steps": steps}}}
        (clone / ".github/workflows" / FILE_NAME).write_text(json.dumps(only_build))
        run = act.run(clone, "push")
        assert f"found {found}." in run.logs["build"], run.output
