"""What could be lost, or counted wrongly, because a suite runs in several processes."""

import shutil

import pytest

from hvd_ci.cli.main import run as hvd_ci
from hvd_ci.runner.plan.shards import Shard

PASSES = "def test_it(): pass"
COVERAGE = {"env": {"PYTEST_PLUGINS": "pytest_cov.plugin"}}


def run(project, files, options=None, **suite):
    for name, text in files.items():
        project.write(name, text)
    matrix = project.matrix({"name": "it", "pytest": ["tests"], "split": "file", **suite})
    return project.test(matrix, **(options or {}))


def test_tests_with_one_id_in_two_files_are_two_units(project):
    files = {"ci/pytest.ini": "[pytest]", "a.py": "def test_it(): assert 0", "b.py": PASSES}
    result = run(
        project, files, pytest=["a.py", "b.py"], args=["-c", "ci/pytest.ini"], split="test"
    )
    assert result.code == 1
    assert sorted(unit["status"] for unit in result.units) == ["failed", "passed"]


def test_a_retry_does_not_dodge_the_teardown_of_a_shared_fixture(project):
    source = """
        import pytest
        @pytest.fixture(scope="module")
        def database():
            yield
            raise RuntimeError("leak")
        def test_uses_it(database): pass
        def test_last(): pass
    """
    assert project.test_file(source, retries=1).code == 1


def test_an_id_means_the_same_test_in_every_process(project):
    source = """
        import pathlib, pytest
        @pytest.mark.parametrize("value", {(letter,) for letter in "abcde"})
        def test_it(value): pathlib.Path(f"ran-{value[0]}").touch()
    """
    assert project.test_file(source, split="test").code == 0
    assert len(list(project.root.glob("ran-*"))) == 5


CONFIGS = """
    import os, random, pytest
    class Config:
        def __init__(self, number): self.number = number
    numbers = list(range(6))
    # The failing one has another place in each process.
    turn = len(os.listdir("{turns}")); os.mkdir(f"{turns}/{{os.getpid()}}")
    @pytest.mark.parametrize("config", map(Config, numbers[turn:] + numbers[:turn]))
    def test_it(config): assert config.number != 3
"""


@pytest.mark.parametrize("setting", [{"retries": 2}, {"split": "test"}])
@pytest.mark.parametrize("more", ["", "; self.lock = __import__('threading').Lock()"])
def test_an_id_that_falls_on_other_parameters_loses_no_failure(project, tmp_path, setting, more):
    (turns := tmp_path / "turns").mkdir()
    source = CONFIGS.format(turns=turns).replace("= number\n", f"= number{more}\n")
    result = project.test_file(source, **setting)

    assert (result.code, result.report["flaky"]) == (1, [])
    assert (result.report["tests"]["passed"], result.report["tests"]["total"]) == (5, 6)


@pytest.mark.parametrize(
    "made",
    [
        'globals()[f"Test{at}"] = type("Test", (Base,), {"number": number})',
        'globals()[f"test_{at}"] = make([number, threading.Lock()])',
    ],
)
def test_a_retry_is_not_fooled_by_tests_that_a_loop_makes(project, made):
    source = f"""
        import os, threading
        class Base:
            def test_it(self): assert self.number
        def make(held):
            def test(): assert held[0]
            return test
        for at, number in enumerate([1, 0] if os.path.exists("x") else os.mkdir("x") or [0, 1]):
            {made}
    """
    assert project.test_file(source, retries=1).code == 1


def test_a_flaky_test_with_an_object_for_a_parameter_is_still_retried(project):
    source = """
        import os, fractions, pytest
        from unittest import mock
        @mock.patch("os.sep", "/")
        @pytest.mark.parametrize("value", [{"a": {fractions.Fraction(1, 2), "b"}}, lambda: 1])
        def test_it(value):
            flag = type(value).__name__
            assert os.path.exists(flag) or os.mkdir(flag)
    """
    result = project.test_file(source, retries=1)
    assert (result.code, len(result.report["flaky"])) == (0, 2)


def test_a_glob_takes_a_package_s_own_doctest(project):
    files = {"pkg/__init__.py": '"""\n>>> 1\n2\n"""', "pkg/a.py": '"""\n>>> 1\n1\n"""'}
    result = run(project, files, pytest=["pkg/*.py"], args=["--doctest-modules"])
    assert (result.code, result.report["tests"]["failed"]) == (1, 1)


def test_a_named_module_can_be_imported_under_a_mock(project):
    source = """
        from unittest import mock
        def test_it():
            with mock.patch("pathlib.Path.open", mock.mock_open(read_data="x")):
                import lib
            assert lib.ONE
    """
    files = {"tests/test_a.py": source, "lib.py": "ONE = 1"}
    assert run(project, files, pytest=["tests", "lib.py"]).code == 0


def test_a_limit_on_warnings_is_for_the_whole_suite(project):
    warns = "import warnings\ndef test_it(): warnings.warn(__name__)"
    files = {"tests/test_a.py": warns, "tests/test_b.py": warns}
    assert run(project, files, args=["--max-warnings=1"], split="none").code == 1
    assert run(project, files, args=["--max-warnings=2"], split="none").code == 0


def test_a_skipped_file_does_not_excuse_a_suite_that_calls_no_test(project):
    project.write("tests/test_a.py", PASSES)
    project.write("tests/test_b.py", "import pytest\n@pytest.mark.skip\n" + PASSES)
    uncalled = {"name": "it", "pytest": ["tests"], "args": ["--setup-only"]}
    assert project.test(project.matrix(uncalled, {"name": "other", "run": "true"})).code == 1


def test_a_fork_that_falls_back_into_pytest_records_nothing(project):
    source = """
        import os, sys
        def test_it():
            if not os.fork():
                sys.exit(0)
            os.wait()
    """
    assert project.test_file(source).code == 0


def test_an_error_that_is_not_unicode_is_reported(project):
    source = "raise ValueError(b'\\xff'.decode('utf8', 'surrogateescape'))"
    result = run(project, {"tests/test_a.py": source})
    assert (result.code, result.report["tests"]["errors"]) == (1, 1)


def test_pytest_may_have_no_terminal(project):
    assert project.test_file(PASSES, args=["-p", "no:terminal"]).code == 0


def test_a_bare_cov_does_not_measure_the_harness(project):
    args = ["--cov", "--cov-fail-under=100"]
    assert run(project, {"tests/test_a.py": PASSES}, args=args, **COVERAGE).code == 0


def test_shards_that_are_copied_into_one_folder_keep_their_coverage(project, tmp_path):
    files = {"lib.py": "def a():\n  return 1\ndef b():\n  return 2"}
    files |= {f"tests/test_{n}.py": f"import lib\ndef test_it(): lib.{n}()" for n in "ab"}
    for index in (1, 2):
        project.results = tmp_path / str(index)
        args = ["--cov=lib", "--cov-fail-under=100"]
        run(project, files, {"shard": Shard(index, 2)}, args=args, **COVERAGE)
        shutil.copytree(project.results, tmp_path / "both", dirs_exist_ok=True)
    assert hvd_ci(["report", str(tmp_path / "both")]) == 0


def test_a_setup_that_works_only_once_serves_a_session_and_its_coverage(project):
    files = {"tests/test_a.py": PASSES}
    result = run(project, files, setup="mkdir out", args=["--cov=tests"], split="none", **COVERAGE)
    assert (result.code, result.report["cells"][0]["coverage"]["it"]["percent"]) == (0, 100)


def test_setups_take_turns_and_their_tests_do_not(project):
    meets = """
        import pathlib, time
        def test_it():
            pathlib.Path(f"here-{__name__}").touch()
            while len(list(pathlib.Path().glob("here-*"))) < 2:
                time.sleep(0.01)
    """
    files = {"tests/test_a.py": meets, "tests/test_b.py": meets}
    assert run(project, files, setup="mkdir build; sleep 0.5; rmdir build", timeout="30s").code == 0


@pytest.mark.parametrize(("last", "code"), [("true", 0), ("exit 3", 1)])
def test_a_trap_of_the_setup_runs_after_the_tests(project, last, code):
    source = "import os\ndef test_it(): assert not os.path.exists('cleaned')"
    assert project.test_file(source, setup=f"trap 'touch cleaned; {last}' EXIT").code == code
    assert (project.root / "cleaned").exists()
