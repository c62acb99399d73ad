"""Green is never false, whatever the tests and plugins do."""

import pytest

FLAKY = """
        import os, pytest
        def first_time(name): return not os.path.exists(name) and not os.mkdir(name)
        def test_ok(): pass
        def test_flaky(): assert not first_time("flag")
"""


@pytest.mark.parametrize("forked", [False, True])
@pytest.mark.parametrize(
    "target",
    [
        "pathlib.Path.open",
        "json.dumps",
        "json.loads",
        "os.write",
        "os.fork",
        "pickle.dumps",
        "select.select",
    ],
)
def test_a_mock_changes_no_result(project, target, forked):
    source = f"""
        import pytest
        from unittest import mock
        @pytest.fixture(autouse=True, scope="module")
        def mocked():
            with mock.patch({target!r}): yield
        def test_ok(): pass
        {"@pytest.mark.forked" if forked else ""}
        def test_fails(): assert 1 == 2
    """
    result = project.test_file(source, ranks=2)

    assert result.outcomes(rank=1) == {"test_ok": "passed", "test_fails": "failure"}
    assert "1 == 2" in result.cases()["test_fails"][1]


@pytest.mark.parametrize("args", [[], ["-x"]])
@pytest.mark.parametrize(
    "objection",
    [
        "session.exitstatus = 1",
        "session.exitstatus = exitstatus or 1",
        "pytest.exit('leak', 2)",
        "assert False",
    ],
)
def test_a_sessions_own_failure_stands_after_a_retry(project, objection, args):
    conftest = f"""
        import pytest
        def pytest_sessionfinish(session, exitstatus):
            if len(session.items) > 1: {objection}
    """
    project.write("conftest.py", conftest)
    result = project.test_file(FLAKY, retries=1, args=args)

    assert result.outcomes(2) == {"test_flaky": "passed"}
    assert result.code == 1
    assert "not for a failed test" in result.units[0]["reason"]


def test_a_conftest_that_only_repeats_the_verdict_spoils_no_retry(project):
    conftest = """
        import os
        def pytest_sessionfinish(session): os._exit(int(session.testsfailed > 0))
    """
    project.write("conftest.py", conftest)

    assert project.test_file(FLAKY, retries=1).code == 0


def test_an_exit_code_that_hides_a_failure_is_named(project):
    project.write("conftest.py", "def pytest_sessionfinish(session): session.exitstatus = 0")
    result = project.test_file("def test_bad(): assert 0")

    assert result.code == 1
    assert "code 0 on rank 0, though a test failed" in result.units[0]["reason"]


@pytest.mark.parametrize("then", ["pytest.skip('later')", "pytest.xfail('later')"])
@pytest.mark.parametrize("first", ["os.abort()", "assert 0"])
def test_only_a_pass_clears_a_failure(project, first, then):
    source = f"""{FLAKY}
        def test_then():
            if os.environ["HVD_CI_RANK"] == "1":
                if first_time("other"): {first}
                {then}
    """
    result = project.test_file(source, retries=2, ranks=2)

    assert [failure["name"] for failure in result.report["failures"]] == ["test_then"]
    assert (result.code, result.units[0]["status"]) == (1, "failed")


def test_a_test_whose_turn_never_came_may_then_skip(project):
    result = project.test_file(f"{FLAKY}        def test_z(): pytest.skip()", retries=1, args="-x")

    assert (result.code, [each["name"] for each in result.report["flaky"]]) == (0, ["test_flaky"])


@pytest.mark.parametrize("flag", ["--setup-plan", "--setup-only", "--collect-only"])
def test_a_test_that_was_never_called_has_not_passed(project, flag):
    project.write("tests/test_a.py", "def test_bad(): assert 0")
    suites = {"name": "it", "pytest": ["tests"], "args": flag}, {"name": "fine", "run": "true"}
    result = project.test(project.matrix(*suites))

    assert (result.code, result.report["tests"]["passed"]) == (1, 1)


def test_a_plugin_may_run_the_tests_in_a_loop_of_its_own(project):
    conftest = """
        from _pytest.runner import runtestprotocol
        def pytest_runtestloop(session):
            for item in session.items: runtestprotocol(item)
            return True
    """
    project.write("conftest.py", conftest)
    result = project.test_file("def test_ok(): pass\ndef test_bad(): assert 0")

    assert result.outcomes() == {"test_ok": "passed", "test_bad": "failure"}


def test_a_plugins_own_rerun_is_flaky(project):
    conftest = """
        from _pytest.runner import runtestprotocol
        def pytest_runtest_protocol(item):
            for report in [*runtestprotocol(item, log=False), *runtestprotocol(item, log=False)]:
                report.outcome = "rerun" if report.failed else report.outcome
                item.ihook.pytest_runtest_logreport(report=report)
            return True
    """
    project.write("conftest.py", conftest)
    result = project.test_file(FLAKY)

    assert (result.code, [each["name"] for each in result.report["flaky"]]) == (0, ["test_flaky"])


@pytest.mark.parametrize("ranks", [None, 2])
@pytest.mark.parametrize("key", ["run", "setup"])
@pytest.mark.parametrize(
    "script", ["false\ntouch after", "false | cat\ntouch after", "set +e; false"]
)
def test_a_script_stops_at_its_first_failure(project, script, key, ranks):
    result = project.test(
        project.matrix({"name": "it", "run": "true", "ranks": ranks, key: script})
    )

    assert result.code == 1
    assert not (project.root / "after").exists()


# Either test fits the limit, with room for a slow start. The two together do not.
SLOW = """
        import time, pytest
        @pytest.mark.parametrize("number", range(2))
        def test_healthy(number): time.sleep(4.1)
"""


def test_a_files_time_limit_blames_no_healthy_test(project):
    result = project.test_file(SLOW, timeout="8s")

    (failure,) = result.report["failures"]
    assert failure["name"] == "(time limit)"
    assert "together timed out after 8 s; raise `timeout`" in result.units[0]["reason"]
    assert result.report["tests"]["passed"] == 2


def test_a_test_that_hangs_by_itself_is_blamed_and_its_file_is_not(project):
    source = "import time\ndef test_a(): time.sleep(0.5)\ndef test_hangs(): time.sleep(600)"
    result = project.test_file(source, timeout="6s")

    assert [failure["name"] for failure in result.report["failures"]] == ["test_hangs"]


def test_a_retry_within_the_time_limit_clears_it(project):
    source = """
        import os, time
        def test_a(): time.sleep(0.5)
        def test_hangs_once():
            if not os.path.exists("seen"):
                os.mkdir("seen")
                time.sleep(600)
    """
    result = project.test_file(source, timeout="6s", retries=1)

    assert (result.code, [each["name"] for each in result.report["flaky"]]) == (0, ["(time limit)"])
