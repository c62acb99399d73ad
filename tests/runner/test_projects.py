"""The project itself, built by a real backend and installed by the real pip."""

import json
import py_compile
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import pytest

from hvd_ci.build.result import BuildOptions
from hvd_ci.runner.execute.project_wheels import reason_in
from hvd_ci.runner.project.build_copy import copy_project
from hvd_ci.support.files import cache_folder, make_folder

PYPROJECT = """
    [build-system]
    requires = []
    build-backend = "packer"
    [project]
    name = "demo"
    version = "1.2"
"""
# A build backend that is found only in the image's backend folder.
PACKER = """
import os, pathlib, runpy, zipfile

def build_wheel(wheel_directory, config_settings=None, metadata_directory=None):
    with open(os.environ["BUILDS"], "a") as builds:
        builds.write(".")
    runpy.run_path("generate.py")
    info = {
        "METADATA": "Metadata-Version: 2.1\\nName: demo\\nVersion: 1.2\\n",
        "WHEEL": "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n",
        "entry_points.txt": "[console_scripts]\\ndemo = demo:main\\n",
    }
    files = pathlib.Path("demo").glob("*.*")
    info["RECORD"] = "".join(f"{path},,{path.stat().st_size}\\n" for path in files)
    with zipfile.ZipFile(f"{wheel_directory}/demo-1.2-py3-none-any.whl", "w") as wheel:
        for path in pathlib.Path("demo").glob("*.*"):
            wheel.write(path)
        for name, text in info.items():
            wheel.writestr(f"demo-1.2.dist-info/{name}", text)
    return "demo-1.2-py3-none-any.whl"
"""
LIBRARY = """
    from ._version import VERSION

    def main():
        print(VERSION)
"""
WRITES_VERSION = "open('demo/_version.py', 'w').write('VERSION = 12')\n"
TEST = """
    import importlib.metadata, os, demo

    def test_it():
        demo.main()
        assert (demo.VERSION, importlib.metadata.version("demo")) == (12, "1.2")
"""


@pytest.fixture
def demo(project, tmp_path):
    """Its image is an environment that sees this one's packages, and installs into its own."""
    prefix = tmp_path / "image/python"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", prefix], check=True)
    (site,) = prefix.glob("lib/*/site-packages")
    (site / "outer.pth").write_text(sysconfig.get_path("purelib"))
    project.image = str(prefix / "bin/python")
    project.write("../image/backend/packer.py", PACKER)
    project.write("pyproject.toml", PYPROJECT)
    project.write("demo/__init__.py", LIBRARY)
    project.write("generate.py", WRITES_VERSION)
    project.builds = tmp_path / "builds"

    def run(*suites, pip=".", **options):
        env = {"BUILDS": str(project.builds)}
        matrix = project.matrix(*suites, horovod="none", pip=[pip], env=env)
        # This image has no overlay, so its launches take turns.
        return project.test(matrix, build=BuildOptions(jobs=1), **options)

    project.run = run
    return project


def test_it_is_built_once_and_installed_before_each_set_up(demo):
    demo.write("demo/_version.py", "VERSION = 'of an earlier build'")
    demo.write("tests/test_it.py", TEST)
    before = {path: path.read_bytes() for path in demo.root.rglob("*.*")}

    result = demo.run(
        {"name": "a", "pytest": ["tests"]},
        {"name": "b", "setup": "export SAID=$(demo)", "run": '[ "$SAID" = 12 ]', "ranks": 2},
    )

    assert result.code == 0, result.log
    assert demo.builds.read_text() == "."
    (demo.root / "matrix.yaml").unlink()
    assert {path: path.read_bytes() for path in demo.root.rglob("*.*")} == before


def test_a_package_finds_what_was_built_beside_it_and_is_still_measured(demo):
    demo.write("generate.py", WRITES_VERSION + "open('demo/kernel.bin', 'w')")
    demo.write("demo/tests/__init__.py")
    beside = "assert os.path.exists(os.path.dirname(demo.__file__) + '/kernel.bin')"
    demo.write("demo/tests/test_it.py", f"{TEST}        {beside}")
    measured = {"args": "--cov=demo", "env": {"PYTEST_PLUGINS": "pytest_cov.plugin"}}

    result = demo.run({"name": "a", "pytest": ["demo/tests/test_it.py"], **measured})

    assert result.code == 0, result.log
    (lines,) = result.folder.rglob("lines.json")
    own = json.loads(lines.read_text())["files"]["demo/__init__.py"]
    assert own["summary"]["percent_covered"] == 100


LEFT_OUT = """
    import os, demo
    FILE = demo.__file__
    def test_a_package(): import demo.extra
    def test_data(): open(os.path.dirname(os.path.realpath(FILE)) + "/extra/table.txt")
    def test_a_file_above(): open(os.path.dirname(os.path.dirname(FILE)) + "/helper.py")
    def test_a_module_beside(): demo.beside()
    def test_a_module_with_a_tests_name(): demo.inside()
"""


def test_what_the_wheel_leaves_out_is_there_only_with_dash_e(demo):
    demo.write("demo/__init__.py", "def beside(): import helper\ndef inside(): import demo.test_ab")
    for name in ("extra/__init__.py", "extra/table.txt", "test_ab/__init__.py", "../helper.py"):
        demo.write(f"demo/{name}")
    demo.write("tests/test_it.py", LEFT_OUT)
    suites = {"name": "a", "pytest": ["tests"]}, {"name": "b", "run": "python -m pytest tests"}

    result = demo.run(*suites)
    assert (result.report["tests"]["failed"], result.log.count("= 5 failed")) == (6, 2)
    assert demo.run(*suites, pip="-e .").code == 0


@pytest.mark.parametrize("pip", [".", "-e ."])
def test_a_package_has_its_doctests_what_the_build_made_and_what_a_test_hands_it(demo, pip):
    demo.write("demo/_version.py", "VERSION = 'of an earlier build'")
    demo.write(
        "demo/loading.py",
        "def load(name):\n \">>> load('helper').X\\n1\"\n return __import__(name)",
    )
    demo.write("helper.py", "X = 1")
    demo.write("tests/test_it.py", TEST)
    paths = ["demo/loading.py", "tests"]
    result = demo.run({"name": "a", "pytest": paths, "args": "--doctest-modules"}, pip=pip)

    assert (result.code, result.report["tests"]["passed"]) == (0, 2), result.log


def test_a_new_file_in_an_editable_package_counts_for_reuse(demo):
    demo.write("generate.py", WRITES_VERSION + "open('demo/kernel.bin', 'w')")
    script = "python -c 'import demo, os; assert \"new\" not in os.listdir(demo.__path__[0])'"
    assert demo.run({"name": "a", "run": script}, pip="-e .").code == 0
    demo.write("demo/new")
    assert demo.run({"name": "a", "run": script}, pip="-e .", reuse=True).code == 1


def test_a_failure_in_the_installed_package_is_placed_in_its_source(demo):
    demo.write("demo/bad.py", "import os\ndef fail(): 1 / 0\ndef crash(): os.abort()")
    tests = "from demo import bad\ndef test_a(): bad.fail()\ndef test_b(): bad.crash()"
    demo.write("tests/test_it.py", tests)
    result = demo.run({"name": "a", "pytest": ["tests"]})
    seen = [failure["occurrences"][0] for failure in result.report["failures"]]
    assert [each["line"] for each in seen] == [2, 3]
    assert all((demo.root / "demo/bad.py").samefile(each["file"]) for each in seen)


def test_a_wheel_to_ship_holds_no_file_that_git_ignores(demo):
    demo.write(".gitignore", ".env")
    demo.write("demo/.env", "made-up-secret")
    suite = {"name": "a", "run": "[ ! -e $(python -c 'import demo; print(*demo.__path__)')/.env ]"}

    assert demo.run(suite).code == 1
    assert demo.run(suite, to_ship=True, reuse=True).code == 0


def test_a_project_that_pip_fails_on_is_red_with_its_reason(demo):
    demo.write("generate.py", "raise RuntimeError('README.md is missing')")

    result = demo.run({"name": "a", "run": "true"}, {"name": "b", "run": "true"})

    assert result.code == 1
    assert demo.builds.read_text() == "."
    for unit in result.units:
        assert unit["reason"].endswith("the project .: RuntimeError: README.md is missing")


def test_the_reason_is_the_compilers_where_there_is_one():
    output = """
      op.c:3:1: error: unknown type name 'flaot'
      error: command '/usr/bin/gcc' failed with exit code 1
  ERROR: Failed building wheel for demo
ERROR: Failed to build one or more wheels"""
    assert reason_in(output) == "op.c:3:1: error: unknown type name 'flaot'"


def test_a_copy_has_the_history_and_nothing_of_an_earlier_build(project, tmp_path):
    def git(folder, *words):
        who = ["-c", "user.name=x", "-c", "user.email=x@example.com"]
        return subprocess.check_output(["git", *who, *words], cwd=folder, text=True).strip()

    for name in ("README", "py/a.py", "py/build/helper.py"):
        project.write(name, "tracked")
    for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "x"], ["tag", "v1.2"]):
        git(project.root, *words)
    for name in ("build/lib/gone.py", "a.egg-info/SOURCES.txt", "env/pyvenv.cfg", "new.py"):
        project.write(f"py/{name}")
    index = (project.root / ".git/index").read_bytes()

    copy = copy_project(project.root / "py", project.root, tmp_path / "one", ())

    files = {str(path.relative_to(copy.folder)) for path in copy.folder.rglob("*.*")}
    assert files == {"a.py", "new.py", "build/helper.py"}
    assert (copy.folder / "../README").read_text() == "tracked"
    assert git(copy.folder, "describe", "--tags", "--dirty") == "v1.2"
    assert "describe-name: v1.2-0-g" in copy.archival
    assert (project.root / ".git/index").read_bytes() == index

    project.write("py/a.py", "edited")
    edited = copy_project(project.root / "py", project.root, tmp_path / "two", ())
    assert git(edited.folder, "describe", "--tags", "--dirty") == "v1.2-dirty"


def test_a_project_in_a_folder_named_build_keeps_its_lib_and_scripts(tmp_path):
    project = tmp_path / "build"
    for name in ("lib/a.py", "scripts/b.py", "build/lib/stale.py"):
        (project / name).parent.mkdir(parents=True)
        (project / name).touch()

    copy = copy_project(project, project, tmp_path / "copy", ())

    assert {path.name for path in copy.folder.rglob("*.py")} == {"a.py", "b.py"}


def let_wheels_be_stored(demo):
    """This image has no overlay, so what a build wrote into it or beside it would be a change."""
    demo.builds = "/dev/null"
    py_compile.compile(demo.root / "../image/backend/packer.py")


def test_a_wheel_is_built_again_only_if_its_build_would_read_something_else(demo, capsys):
    let_wheels_be_stored(demo)
    said = []

    def builds(says):
        suite = {"name": "a", "run": f'[ "$(demo)" = {says} ]'}
        assert demo.run(suite).code == 0
        said.append(capsys.readouterr().err)
        return "".join(said).count("building the project")

    generate = "open('demo/_version.py', 'w').write('VERSION = ' + open('sub/number').read())"
    demo.write("generate.py", generate)
    demo.write("sub/number", "1")
    demo.write(".gitignore", "sub/")
    demo.write("tests/test_it.py")
    assert builds(1) == 1
    demo.write("tests/test_it.py", "# Edited, and the build never reads it.")
    assert builds(1) == 1
    demo.write("sub/number", "2")
    assert builds(2) == 2
    demo.write("sub/number", "1")
    assert builds(1) == 2
    demo.write("demo/new.py")
    assert builds(1) == 3
    for stored in cache_folder().glob("projects/*/*/wheels/*.whl"):
        stored.write_text("damaged")
    assert builds(1) == 4


def test_a_version_from_git_follows_tags_and_edits_that_the_build_never_opens(demo):
    def git(*words):
        who = ["-c", "user.name=x", "-c", "user.email=x@example.com"]
        subprocess.run(["git", *who, *words], cwd=demo.root, check=True)

    def says(version):
        return demo.run({"name": "a", "run": f'[ "$(demo)" = {version} ]'}).code == 0

    let_wheels_be_stored(demo)
    describe = "__import__('subprocess').getoutput('git describe --tags --dirty')"
    demo.write("generate.py", f"open('demo/_version.py', 'w').write('VERSION = %r' % {describe})")
    demo.write("notes/a.txt", "one")
    for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "x"], ["tag", "v1"]):
        git(*words)
    assert says("v1")
    git("tag", "-am", "x", "v2")
    assert says("v2")
    demo.write("notes/a.txt", "two")
    assert says("v2-dirty")


@pytest.mark.parametrize("writes", [False, True])
def test_a_large_untracked_folder_is_not_copied_unless_the_build_writes_there(demo, writes):
    if not demo.engine.can_mount():
        pytest.skip("this machine allows no mounts")
    for number in range(1100):
        demo.write(f"data/{number}")
    walks = "assert len([*pathlib.Path().rglob('1099')]) == 1 and not os.access('data', os.W_OK)"
    step = "open('data/made', 'w')" if writes else f"import os, pathlib; {walks}"
    demo.write("generate.py", f"{WRITES_VERSION}open('data/7'); {step}")

    assert demo.run({"name": "a", "run": "demo"}).code == 0
    assert not (demo.root / "data/made").exists()


@pytest.mark.parametrize("pip", [".", "-e ."])
def test_an_edit_of_the_package_runs_only_the_files_that_read_that_part(demo, pip, capsys):
    def run():
        result = demo.run({"name": "a", "pytest": ["tests"], "split": "file"}, pip=pip, reuse=True)
        return {unit["file"]: unit["status"] for unit in result.units if not unit["reused"]}

    child = "subprocess.check_call([sys.executable, '-c', 'from demo.rare import X; assert X'])"
    demo.write("demo/rare.py", "X = 1")
    demo.write("tests/test_child.py", f"import subprocess, sys\ndef test_it(): {child}")
    demo.write("tests/test_other.py", TEST)
    assert len(run()) == 2
    demo.write("demo/rare.py", "X = 0")

    assert run() == {"tests/test_child.py": "failed"}
    assert "demo/rare.py has changed" in capsys.readouterr().err


def test_a_wheel_follows_its_source_where_the_temporary_folder_lies_in_the_cache(demo, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(make_folder(cache_folder() / "tmp")))
    let_wheels_be_stored(demo)
    for number in (1, 2):
        demo.write("demo/__init__.py", f"def main(): print({number})")
        assert demo.run({"name": "a", "run": f'[ "$(demo)" = {number} ]'}).code == 0


def test_an_edited_wheel_is_unpacked_as_pip_would_have_done(demo):
    def unpacked(text):
        demo.write("demo/__init__.py", text)
        # pip unpacks only what the cell lacks, and this image keeps what a launch installs.
        for each in (demo.root / "../image/python").glob("lib/*/site-packages/demo*"):
            shutil.rmtree(each)
        assert demo.run({"name": "a", "run": "python -c 'import demo'"}).code == 0
        newest = max(cache_folder().glob("projects/*/*"), key=lambda each: each.stat().st_mtime_ns)
        files = filter(Path.is_file, (newest / "wheels/unpacked").rglob("*"))
        # Each has its wheel's own path and hash.
        return {
            each.name: (each.stat().st_mode, re.sub(r".*direct_url.*", "", each.read_text()))
            for each in files
            if each.name != "direct_url.json"
        }

    let_wheels_be_stored(demo)
    unpacked("X = 1")
    edited = unpacked("X = 22")
    shutil.rmtree(cache_folder() / "projects")

    assert edited == unpacked("X = 22") and edited["__init__.py"][1] == "X = 22"
