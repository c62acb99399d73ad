"""Whole launches, through the guest's harness and real pytest."""

import subprocess
import sys

import pytest
from lxml import etree

from hvd_ci.runner.execute import retries
from hvd_ci.runner.launch import watch

EVERY_OUTCOME = """
    import unittest, pytest

    @pytest.fixture
    def broken():
        raise OSError("no set-up")

    @pytest.fixture
    def messy():
        yield
        raise OSError("no teardown")

    def test_setup(broken): pass
    def test_teardown(messy): pass
    def test_fails(): assert "<a>\\x00\\x1b" == "$b"
    def test_skips(): pytest.skip("not today")

    @pytest.mark.xfail(reason="known")
    def test_xfails(): assert False

    @pytest.mark.xfail(strict=True)
    def test_xpasses(): pass

    class TestOuter:
        class TestInner:
            @pytest.mark.parametrize("text", ["a::b/c.py", "[x]"])
            def test_named(self, text): pass

    class Cases(unittest.TestCase):
        def test_subtest_fails(self):
            for number in range(3):
                with self.subTest(number):
                    self.assertNotEqual(number, 1)
"""


@pytest.mark.parametrize("forked", [False, True])
def test_every_outcome_is_recorded_under_pytests_own_names(project, tmp_path, forked):
    project.write("tests/deep/test_all.py", EVERY_OUTCOME)
    result = project.test(project.matrix({"name": "it", "pytest": ["tests"], "forked": forked}))

    assert result.outcomes() == {
        "test_setup": "error",
        "test_teardown": "error",
        "test_fails": "failure",
        "test_skips": "skipped",
        "test_xfails": "skipped",
        "test_xpasses": "failure",
        "test_named[a::b/c.py]": "passed",
        "test_named[[x]]": "passed",
        "test_subtest_fails": "failure",
    }
    assert result.cases()["test_skips"][1] == "not today"
    assert {path.name for path in project.root.rglob("*")} == {
        "matrix.yaml", "tests", "deep", "test_all.py",
    }  # fmt: skip

    def names(path):
        return {(c.get("classname"), c.get("name")) for c in etree.parse(path).iter("testcase")}

    own = tmp_path / "own.xml"
    subprocess.run([sys.executable, "-m", "pytest", f"--junitxml={own}"], cwd=project.root)
    assert names(next(result.folder.rglob("rank-0.xml"))) == names(own)


def test_a_crash_keeps_finished_tests_and_the_rest_runs_afresh(project):
    result = project.test_file("""
        import os, signal
        def test_before(): pass
        def test_crashes():
            os.write(2, b"last words")
            os.kill(os.getpid(), signal.SIGSEGV)
        def test_leaves(): os._exit(0)
        def test_after(): pass
    """)

    assert result.outcomes(1) == {"test_before": "passed", "test_crashes": "error"}
    _, message, text = result.cases(1)["test_crashes"]
    assert "SIGSEGV" in message
    assert "line 6 in test_crashes" in text
    assert "last words" in text
    assert "last words" in result.log
    assert result.cases(2)["test_leaves"][:2] == ("error", "the process exited with code 0")
    assert result.outcomes(3) == {"test_after": "passed"}
    assert result.code == 1


def test_a_forked_crash_needs_no_new_launch_and_spares_the_parents_fixtures(project):
    result = project.test_file("""
        import os, pytest
        seen = []

        @pytest.fixture(scope="module")
        def file(tmp_path_factory):
            path = tmp_path_factory.mktemp("it") / "file"
            path.touch()
            yield path
            path.unlink()

        class TestFirst:
            def test_parent(self, file): pass
            @pytest.mark.forked
            def test_child(self, file): seen.append(1)

        @pytest.mark.forked
        def test_aborts(): os.abort()

        def test_after(file): assert file.exists() and not seen
    """)

    assert list(result.outcomes().values()) == ["passed", "passed", "failure", "passed"]
    assert "SIGABRT" in result.cases()["test_aborts"][1]
    assert "in test_aborts" in result.cases()["test_aborts"][2]


def test_each_process_runs_only_the_finalizers_that_it_added(project):
    result = project.test_file("""
        import os, pytest
        parent = os.getpid()

        def note(what):
            with open("ended", "a") as file:
                print(what, "in", "parent" if os.getpid() == parent else "child", file=file)

        @pytest.fixture(scope="session")
        def early(request):
            request.node.addfinalizer(lambda: note("node"))
            yield
            note("early")

        @pytest.fixture(scope="session")
        def late(early):
            yield
            note("late")

        def test_first(early): pass
        @pytest.mark.forked
        def test_child(late): pass
        def test_last(early): pass
    """)

    assert result.code == 0
    ended = sorted((project.root / "ended").read_text().splitlines())
    assert ended == ["early in parent", "late in child", "node in parent"]


def test_a_rank_left_waiting_is_stopped_with_its_stack(project, monkeypatch):
    monkeypatch.setattr(watch, "AFTER_FAILURE_SECONDS", 0.2)
    result = project.test_file(
        """
        import os, time
        def test_uneven():
            assert os.environ["HVD_CI_RANK"] == "0"
            time.sleep(600)
        def test_after(): pass
        """,
        ranks=2,
    )

    assert result.outcomes(1, rank=1) == {"test_uneven": "failure"}
    _, message, text = result.cases(1, rank=0)["test_uneven"]
    assert "left waiting after rank 1 failed" in message
    assert "line 5 in test_uneven" in text
    assert result.outcomes(2, rank=0) == result.outcomes(2, rank=1) == {"test_after": "passed"}
    assert not project.leftovers()


def test_a_retry_runs_only_what_failed_on_every_rank(project):
    result = project.test_file(
        """
        import os
        def test_steady(): pass
        def test_flaky():
            if os.environ["HVD_CI_RANK"] == "1" and not os.path.exists("seen"):
                os.mkdir("seen")
                assert False
        """,
        ranks=2,
        retries=3,
    )

    assert result.outcomes(2, rank=0) == result.outcomes(2, rank=1) == {"test_flaky": "passed"}
    assert not result.outcomes(3)
    assert (result.code, len(result.report["flaky"]), result.report["runs"]["passed"]) == (0, 1, 4)


def test_a_start_that_failed_once_is_flaky(project):
    result = project.test_file(
        """
        import os
        if not os.path.exists("seen"):
            os.mkdir("seen")
            os.abort()
        def test_it(): pass
        """,
        retries=1,
    )

    assert "SIGABRT while collecting" in result.cases(1)["test_it"][1]
    assert (result.code, len(result.report["flaky"])) == (0, 1)


def test_a_retry_that_cannot_start_is_itself_retried(project):
    source = """
        import os
        with open("launches", "a") as file:
            file.write("x")
        launch = os.path.getsize("launches")
        assert launch != 2
        def test_one(): assert launch == 3
    """
    result = project.test_file(source, retries=2)

    assert (result.code, result.outcomes(3)["test_one"]) == (0, "passed")


def test_a_crash_on_the_way_out_fails_the_unit(project):
    result = project.test_file("import atexit, os\ndef test_one(): atexit.register(os.abort)")

    assert result.outcomes()["test_one"] == "passed"
    assert result.units[0]["reason"] == "the process was killed by SIGABRT after its last test"
    assert result.code == 1


def test_ranks_must_collect_the_same_tests(project):
    source = """
        import os, pytest
        @pytest.mark.parametrize("rank", [os.environ["HVD_CI_RANK"]])
        def test_mine(rank): pass
    """
    result = project.test_file(source, ranks=2)

    assert "collected different tests" in result.units[0]["reason"]
    assert result.code == 1


def test_exit_first_on_one_rank_stops_all_and_names_what_was_left(project):
    source = """
        import os
        def test_first(): assert os.environ["HVD_CI_RANK"] == "0"
        def test_second(): pass
    """
    result = project.test_file(source, ranks=2, args=["-x"])

    assert result.outcomes(rank=0) == {"test_first": "passed", "test_second": "error"}
    assert result.cases(rank=1)["test_second"][1].startswith("not run")
    assert not result.outcomes(2)


def test_endless_crashes_are_given_up(project, monkeypatch):
    monkeypatch.setattr(retries, "_MOST_FRUITLESS_LAUNCHES", 2)
    result = project.test_file("""
        import os, pytest
        @pytest.mark.parametrize("number", range(50))
        def test_dies(number): os._exit(9)
    """)

    assert result.report["tests"]["errors"] == 50
    assert not result.outcomes(3)


def test_a_rank_that_never_reports_fails_the_unit(project, program):
    program("horovodrun", '#!/bin/bash\nshift 6\nHOROVOD_RANK=0 "$@" &\nsleep 0.5\n')
    result = project.test(project.matrix({"name": "it", "run": "true", "ranks": 2}))

    assert result.cases(rank=1)["it"][1].startswith("no report from rank 1")
    assert result.code == 1


def test_a_bad_pytest_argument_is_shown(project):
    result = project.test_file("def test_one(): pass", args=["--no-such-flag"])

    assert "could not start" in result.units[0]["reason"]
    assert "--no-such-flag" in result.cases()["test_it"][2]


def test_a_command_that_hangs_ends_with_each_ranks_stack(project):
    project.write("train.py", "import time\ndef stuck(): time.sleep(600)\nstuck()")
    suite = {"name": "train", "run": "python train.py; true", "ranks": 2, "timeout": "2s"}
    result = project.test(project.matrix(suite, controller="mpich"))

    for rank in (0, 1):
        _, message, text = result.cases(rank=rank)["train"]
        assert message == f"rank {rank} timed out after 2 s"
        assert "line 2 in stuck" in text
    assert not project.leftovers()


def test_setup_comes_first_and_text_stays_text(project):
    text = "a 'b' \"c\" $(d) `e`"
    project.write("sub/keep")
    suite = {
        "name": "it",
        "workdir": "sub",
        "env": {"TEXT": text},
        "setup": "export MADE=yes # and a comment",
        "run": 'printf "%s %s %s" "$MADE" "$TEXT" "$OMP_NUM_THREADS" > out',
    }
    result = project.test(project.matrix(suite, env={"OMP_NUM_THREADS": "3"}))

    assert (project.root / "sub/out").read_text() == f"yes {text} 3"
    assert result.code == 0


def test_a_failed_setup_runs_nothing(project):
    suite = {"name": "it", "setup": "echo no sshd; false && true", "run": "touch ran"}
    result = project.test(project.matrix(suite))

    _, message, text = result.cases()["it"]
    assert "the set-up command exited with code 1" in message
    assert "no sshd" in text
    assert not (project.root / "ran").exists()


@pytest.mark.parametrize("setup", ["", "export PYTHONPATH=$PWD/lib"])
def test_the_project_is_importable_but_not_its_horovod_sources(project, setup):
    project.write("horovod/__init__.py", "raise SystemExit('shadowed')")
    project.write("mine/__init__.py")
    project.write("conftest.py")
    project.write(
        "test/test_it.py",
        """
        import importlib.util, subprocess, sys, mine
        FIND = "import importlib.util as u; print(u.find_spec('horovod').origin)"
        def test_here():
            assert "installed" in importlib.util.find_spec("horovod").origin
        def test_in_a_child():
            assert b"installed" in subprocess.check_output([sys.executable, "-c", FIND], cwd="..")
        """,
    )
    environment = project.root.parent / "installed"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", environment], check=True)
    (packages,) = environment.glob("lib/*/site-packages")
    (packages / "horovod.py").touch()
    (packages / "pytest.pth").write_text(pytest.__file__.removesuffix("/pytest/__init__.py"))
    project.image = str(environment / "bin/python")

    suite = {"name": "it", "workdir": "test", "pytest": ["."], "args": ["--confcutdir=.."]}
    result = project.test(project.matrix({**suite, "setup": setup}))

    assert result.outcomes() == {"test_here": "passed", "test_in_a_child": "passed"}
