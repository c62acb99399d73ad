"""hvd-ci gives plain pytest's verdict, test ids and outcomes.

docs/explanation/pytest.md has the exceptions.

`--projects N` tries more projects, and `--cell-python PATH` another Python and pytest.
"""

import os
import shutil
import subprocess

from lxml import etree

from tests.runner.generated_projects import generate

WORST_FIRST = {"error": "error", "failure": "failed", "skipped": "skipped"}


def pytest_generate_tests(metafunc):
    metafunc.parametrize("seed", range(metafunc.config.getoption("--projects")))


def plain_pytest(python, root, made, flags):
    if made.retries:  # A retry that passes counts as a pass.
        for name in made.flaky:
            (flags / name).touch()
    junit = root.parent / "plain.xml"
    done = subprocess.run(
        [
            *(python, "-m", "pytest", f"--junitxml={junit}", "--continue-on-collection-errors"),
            *(*made.args, *made.paths),
        ],
        cwd=root,
        env={**os.environ, **made.env, "FLAGS": str(flags), "PYTHONPATH": f"{root}:{root}/src"},
        check=False,
    )
    return done.returncode, outcomes_in(junit, done.returncode)


def outcomes_in(junit, code):
    if code not in (0, 1, 5) or not junit.exists():
        return None
    tags = {}
    for case in etree.parse(junit).iter("testcase"):
        test = (case.get("classname"), case.get("name"))
        tags.setdefault(test, set()).update(child.tag for child in case)
    return {
        test: next((word for tag, word in WORST_FIRST.items() if tag in found), "passed")
        for test, found in tags.items()
    }


def test_a_project_gets_the_same_answer_as_under_plain_pytest(project, tmp_path, request, seed):
    project.image = request.config.getoption("--cell-python") or project.image
    made = generate(seed)
    for name, text in made.files.items():
        project.write(name, text)
    copy = shutil.copytree(project.root, tmp_path / "plain" / "project")
    flags = [tmp_path / "flags-plain", tmp_path / "flags-ours"]
    for folder in flags:
        folder.mkdir()
    code, expected = plain_pytest(project.image, copy, made, flags[0])

    suite = {"name": "it", "pytest": made.paths, "args": made.args}
    suite |= {"split": made.split} if made.split else {}
    suite |= {"retries": made.retries, "env": {**made.env, "FLAGS": str(flags[1])}}
    result = project.test(project.matrix(suite | ({"ranks": 2} if made.ranks else {})))
    assert_agreement(result, code, expected)


def assert_agreement(result, code, expected):
    proves_something = "passed" in (expected or {}).values()
    assert (result.code == 0) == (code == 0 and proves_something)
    if expected is not None:
        found = {
            (classname, name): outcome
            for outcome, classes in result.report["cells"][0]["outcomes"].items()
            for classname, names in classes.items()
            for name in names
        }
        # A session's own failure is listed beside its tests. pytest has only its exit code for it.
        sessions = {unit["own_test"] for unit in result.units if unit["reason"]}
        own = {test for test in found if "::".join(filter(None, test)) in sessions}
        assert {t: o for t, o in found.items() if t in expected or t not in own} == expected
