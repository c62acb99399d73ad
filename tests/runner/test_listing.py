"""pytest decides what a suite holds, and `split` what a unit is."""

import json

import pytest

from hvd_ci.cli.main import run as hvd_ci
from hvd_ci.runner.plan.shards import Shard
from hvd_ci.support.errors import BadInput

SESSION = {"name": "it", "pytest": ["tests"]}
SUITE = SESSION | {"split": "file"}
OK = "def test_ok(): pass"


def failed(result):
    return sorted(failure["test"] for failure in result.report["failures"])


def test_doctests_are_run_and_a_module_with_none_is_no_unit(project):
    project.write("pytest.ini", "[pytest]\naddopts = --doctest-modules")
    project.write(
        "src/calc.py", 'def add():\n    """\n    >>> 1\n    2\n    """\ndef test_no(): 0/0'
    )
    project.write("src/plain.py")
    project.write("tests/test_guide.txt", ">>> 1\n2")
    result = project.test(project.matrix(SUITE | {"pytest": ["src", "tests"]}))

    assert failed(result) == ["src.calc::calc.add", "tests.test_guide.txt::test_guide.txt"]
    assert len(result.units) == 2
    assert result.cases()["calc.add"][1] == "line 3: Expected: 2 Got: 1"


@pytest.mark.parametrize(
    "setting",
    [
        {"args": "-c ci.ini"},
        {"args": ["-o", "python_files=test_*.py check_*.py"]},
        {"env": {"PYTEST_ADDOPTS": "-c ci.ini"}},
        {"setup": "export PYTEST_ADDOPTS='-c ci.ini'"},
        {"args": "tests/check_b.py --keep-duplicates"},
    ],
)
def test_every_way_of_configuring_pytest_counts(project, setting):
    project.write("ci.ini", "[pytest]\npython_files = test_*.py check_*.py")
    project.write("tests/test_a.py", OK)
    project.write("tests/check_b.py", "def test_bad(): assert 0")
    result = project.test(project.matrix(SUITE | setting))

    assert failed(result) == ["tests.check_b::test_bad"]
    assert result.report["runs"]["passed"] == 1


def test_what_only_the_whole_suite_shows_is_an_error_that_no_retry_clears(project):
    project.write("tests/a/test_same.py", OK)
    project.write("tests/b/test_same.py", OK)
    result = project.test(project.matrix(SUITE | {"retries": 1}))

    assert (result.code, failed(result)) == (1, ["tests.b.test_same"])
    assert "import file mismatch" in result.log


def test_a_test_that_its_file_alone_does_not_give_is_not_passed_over(project):
    project.write("tests/registry.py", "cases = [1]")
    project.write("tests/test_a.py", f"import registry\nregistry.cases.append(2)\n{OK}")
    source = "import pytest, registry\n@pytest.mark.parametrize('n', registry.cases)\n"
    project.write("tests/test_b.py", f"{source}def test_b(n): pass")

    assert failed(project.test(project.matrix(SUITE))) == ["tests.test_b::test_b[2]"]
    assert project.test(project.matrix(SESSION)).code == 0


@pytest.mark.parametrize(("rule", "code"), [("len(session.items) > 1", 1), ("not ran", 0)])
def test_a_plugin_that_judges_the_whole_session_gets_one(project, rule, code):
    conftest = f"""
        ran = []
        def pytest_runtest_call(item): ran.append(item)
        def pytest_sessionfinish(session):
            if {rule}: session.exitstatus = 1
    """
    project.write("conftest.py", conftest)
    for name in "ab":
        project.write(f"tests/test_{name}.py", OK)
    result = project.test(project.matrix(SESSION))

    assert (result.code, result.report["tests"]["passed"]) == (code, 2)


def test_by_default_a_file_can_spoil_the_next_as_under_plain_pytest(project):
    project.write("tests/test_a.py", "import os\ndef test_a(): os.environ['MODE'] = 'odd'")
    project.write("tests/test_b.py", "import os\ndef test_b(): assert 'MODE' not in os.environ")

    assert failed(project.test(project.matrix(SESSION))) == ["tests.test_b::test_b"]
    assert project.test(project.matrix(SESSION), units=("test_b.py",)).code == 0
    assert project.test(project.matrix(SUITE)).code == 0


@pytest.mark.parametrize(
    ("options", "split", "units"),
    [("-n 2", {}, 2), ("-n auto", {}, 2), ("-n 0", {}, 1), ("-n 2", {"split": "none"}, 1)],
)
def test_xdists_option_asks_for_files(project, options, split, units):
    project.write("pytest.ini", f"[pytest]\naddopts = -p xdist.plugin {options}")
    for name in "ab":
        project.write(f"tests/test_{name}.py", OK)
    matrix = project.matrix(SESSION | split)
    result = project.test(matrix)

    assert (result.code, len(result.units), result.report["runs"]["passed"]) == (0, units, 2)
    assert project.test(matrix, reuse=True).report["reused"] == units
    shards = project.results.with_name("shards")
    for index in (1, 2):
        project.results = shards / str(index)
        project.test(matrix, shard=Shard(index, 2))
    assert hvd_ci(["report", str(shards)]) == 0


def test_ids_may_differ_from_one_process_to_the_next(project):
    source = "import os, pytest\n@pytest.mark.parametrize('n', [os.getpid()])\ndef test_a(n): pass"
    project.write("tests/test_a.py", source)

    assert project.test(project.matrix(SUITE)).code == 0


@pytest.mark.parametrize(
    ("file", "source", "words"),
    [
        ("test_b.py", "import os\nos.abort()", "SIGABRT while collecting"),
        ("test_b.py", "import time\ntime.sleep(600)", "timed out after 8 s while collecting"),
        ("sub/conftest.py", "import no_such_module", "no_such_module"),
    ],
)
def test_what_breaks_collecting_hides_no_other_file(project, file, source, words):
    for name in ("test_a.py", "sub/test_c.py", "test_d.py"):
        project.write(f"tests/{name}", OK)
    project.write(f"tests/{file}", source)
    result = project.test(project.matrix(SUITE | {"timeout": "8s"}))

    (failure,) = result.report["failures"]
    assert words in failure["occurrences"][0]["message"]
    assert result.report["tests"]["passed"] == (2 if "conftest" in file else 3)


def test_a_listing_that_failed_once_is_flaky(project):
    project.write(
        "tests/test_a.py", f"import os\nos.path.exists('x') or os.mkdir('x') or 1/0\n{OK}"
    )
    result = project.test(project.matrix(SUITE | {"retries": 1}))

    assert (result.code, [each["test"] for each in result.report["flaky"]]) == (0, ["tests.test_a"])


@pytest.mark.parametrize(
    "setting", [{"args": "--no-such-flag"}, {"setup": "echo no-such-flag; false"}]
)
def test_a_suite_that_cannot_be_listed_fails_with_the_output(project, setting):
    project.write("tests/test_a.py", OK)
    result = project.test(project.matrix(SUITE | setting), units=("test_a.py",))

    assert result.code == 1
    assert "no-such-flag" in "".join(result.report["failures"][0]["occurrences"][0]["output"])


@pytest.mark.parametrize(("split", "processes"), [("none", 1), ("file", 2), ("test", 4)])
def test_split_says_how_many_interpreters_there_are(project, split, processes):
    for name in "ab":
        project.write(
            f"tests/test_{name}.py",
            """
            import os, pytest
            @pytest.mark.parametrize("text", ["a b", "a/b"])
            def test_it(text): open(f"pid-{os.getpid()}", "w").close()
            """,
        )
    result = project.test(project.matrix(SUITE | {"split": split}))

    assert len(list(project.root.glob("pid-*"))) == len(result.units) == processes
    assert (result.code, result.report["runs"]["passed"]) == (0, 4)


@pytest.mark.parametrize("start", ["*sys.argv", "'-m', __main__.__spec__.name, *sys.argv[1:]"])
def test_a_test_that_starts_its_own_program_again_gets_just_itself(project, start):
    project.write(
        "tests/test_a.py",
        f"""
        import __main__, os, subprocess, sys
        def test_other(): assert "CHILD" not in os.environ
        def test_ddp():
            if "CHILD" in os.environ:
                os.mkdir("child-ran")
            else:
                env = dict(os.environ, CHILD="1")
                subprocess.run([sys.executable, {start}], env=env, check=True)
        """,
    )

    assert project.test(project.matrix(SUITE | {"split": "test"})).code == 0
    assert (project.root / "child-ran").exists()


@pytest.mark.parametrize("folder", [".", "src"])
def test_the_project_comes_before_installed_packages_but_not_for_the_launcher(
    project, program, folder
):
    project.write(f"{folder}/jinja2/__init__.py", "MINE = True")
    project.write("tests/test_a.py", "import jinja2\ndef test_mine(): assert jinja2.MINE")
    check = "python -c 'import jinja2; jinja2.MINE'"
    launcher = "cd /; python -c 'import jinja2; jinja2.Template' && cd - && shift 6"
    program("horovodrun", f'#!/bin/bash\n{launcher} && HOROVOD_RANK=0 exec "$@"')
    suites = [
        {"name": "command", "workdir": "tests", "setup": check, "run": check, "ranks": 1},
        {"name": "it", "workdir": "tests", "pytest": ["."], "ranks": 1},
    ]

    assert project.test(project.matrix(*suites)).code == 0


def test_a_unit_that_matches_nothing_is_refused_and_costs_no_results(project):
    project.write("tests/test_a.py", OK)
    matrix = project.matrix(SUITE)
    project.test(matrix)
    with pytest.raises(BadInput, match=r"There are: tests/test_a\.py"):
        project.test(matrix, units=("test_other.py",))

    assert json.loads((project.results / "report.json").read_text())["ok"]
    assert not (project.results / "unfinished").exists()


def test_split_is_only_for_pytest(project):
    with pytest.raises(BadInput, match=r"matrix.yaml:\d+: `split` is for suites with `pytest`"):
        project.matrix({"name": "it", "run": "true", "split": "test"})
