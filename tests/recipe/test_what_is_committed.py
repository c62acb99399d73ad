"""A project commits its matrix and locks, and a fresh clone of it is current."""

import ast
import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from hvd_ci import packages
from hvd_ci.cli.main import run
from hvd_ci.lock import locker
from hvd_ci.recipe.images import flat_layout, images_dir
from hvd_ci.results import ownership
from hvd_ci.runner.project.build_copy import copy_project
from hvd_ci.support.errors import BadInput, Failed
from hvd_ci.support.files import PACKAGE
from tests.projects import Project, recipes_for

ONE = "baseline: {python: 3.8, torch: 2.1.2}\ncells: [{name: one}]\n"
LOCK = f"lock.{locker.this_platform()}.json"
USUAL = "build/\nlib/\n*.so\n*.patch\n*.json\n/images/*.txt\n*.cmake\nenv*/\n.*\n!/.gitignore\n"


def git(*arguments):
    who = ("-c", "user.name=t", "-c", "user.email=t@example.com")
    return subprocess.check_output(["git", *who, *arguments], text=True)


@pytest.fixture
def project(project, monkeypatch):
    monkeypatch.chdir(project.root)
    git("init", "-q")
    return project


def in_images(project):
    paths = filter(Path.is_file, project.images.rglob("*"))
    return sorted(path.relative_to(project.images).as_posix() for path in paths)


def clone(project, name="clone"):
    git("add", "-A")
    git("commit", "-qm", "all", "--allow-empty")
    git("clone", "-q", ".", f"../{name}")
    return Project(project.root.parent / name)


def locked_keys(project):
    matrix = project.matrix()
    return [recipe.key for recipe in recipes_for(matrix, matrix.cells, locked=True)]


def follow(text):
    subprocess.run(shlex.split(re.search(r"git add -f [^`\n]*", text)[0]), check=True)


def test_a_build_writes_only_locks_and_a_clone_needs_no_more(project):
    project.checkout()
    project.write(".gitignore", "build/\nlib/\n*.so\n")
    (recipe,) = project.recipes(ONE.replace("{name", "{horovod: {path: horovod-src}, name"))
    assert in_images(project) == [f"one/{LOCK}"]
    fresh = clone(project)
    assert locked_keys(fresh) == [recipe.key]
    assert run(["plan", "--locked", "--no-push", "-f", str(fresh.path)]) == 0
    assert in_images(fresh) == [f"one/{LOCK}"]


def test_rendered_files_are_kept_current_and_only_render_check_asks_for_that(project):
    project.recipes(ONE)
    assert run(["render"]) == 0
    project.write("matrix.yaml", ONE.replace("{name", "{env: {OURS: x}, name"))
    locked_keys(project)
    assert run(["render", "--check"]) == 1
    project.recipes()
    assert run(["render", "--check"]) == 0
    assert "OURS" in (project.images / "one/Dockerfile").read_text()


@pytest.mark.parametrize("command", [["lock"], ["plan", "--no-push"], ["render"]])
def test_the_locks_of_a_cell_that_is_gone_are_removed(project, command):
    both = ONE + "platforms: [x86_64, aarch64]\n"
    project.matrix(both.replace("}]", "}, {name: two, python: 3.9}, {name: head, torch: nightly}]"))
    assert run(["lock"]) == 0
    project.write("images/cats/lock.x86_64.json", "{}")
    project.write("matrix.yaml", both)
    assert run(command) == 0
    folders = {path.name for path in project.images.glob("[a-z]*") if path.is_dir()}
    assert folders == {"one", "cats"}


@pytest.mark.parametrize("rendered", [False, True])
def test_a_bump_that_cannot_be_locked_leaves_the_old_lock(project, monkeypatch, rendered):
    def fail(*_):
        raise Failed("no such release")

    project.recipes(ONE)
    assert not rendered or run(["render"]) == 0
    monkeypatch.setattr(locker.Locker, "resolve", fail)
    project.write("matrix.yaml", ONE.replace("one", "two"))
    assert run(["lock"]) == 1
    with pytest.raises(Failed):
        project.recipes()
    assert [name for name in in_images(project) if name.startswith("one/")] == [f"one/{LOCK}"]
    assert (project.images / "two/Dockerfile").exists() == rendered


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("since", ["", "mistake: 1\n"])
def test_the_locks_of_another_matrix_in_the_folder_stay(project, encoding, since):
    other = project.root / "gpu.yml"
    other.write_text(ONE.replace("one", "two"))
    assert run(["lock", "-f", "gpu.yml"]) == 0
    other.write_text(other.read_text() + since, encoding)
    project.recipes(ONE)
    assert in_images(project) == [f"one/{LOCK}", f"two/{LOCK}"]


@pytest.mark.parametrize("name", ["matrix.gpu", "Matrixfile"])
def test_a_matrix_may_have_any_name_and_a_page_that_shows_one_keeps_no_lock(project, name):
    project.write(name, ONE.replace("one", "two"))
    project.write("README.md", f"Write this:\n\n```yaml\n{ONE}```\n")
    assert run(["lock", "-f", name]) == 0
    project.recipes(ONE)
    assert in_images(project) == [f"one/{LOCK}", f"two/{LOCK}"]
    (project.root / name).unlink()
    project.recipes()
    assert in_images(project) == [f"one/{LOCK}"]


def test_git_ignores_a_lock_only_while_its_cell_is_nightly(project):
    project.recipes(ONE.replace("2.1.2", "nightly"))
    assert git("status", "--porcelain", "-uall") == "?? matrix.yaml\n"
    project.recipes(ONE)
    assert git("status", "--porcelain", "-uall") == f"?? images/one/{LOCK}\n?? matrix.yaml\n"


def test_the_usual_rules_hide_no_rendered_file_and_still_hide_the_rest(project, capsys):
    project.write(".gitignore", USUAL + "__pycache__/\n")
    project.checkout()
    cells = "{name: lib}, {name: head, torch: nightly}, {name: own, horovod: {path: horovod-src}}"
    project.recipes(ONE.replace("{name: one}", cells))
    capsys.readouterr()
    assert run(["render"]) == 0
    assert "warning" not in capsys.readouterr().err
    others = ["_guest/__pycache__/run.pyc", "cats/labels.json"]
    for name in others:
        project.write(f"images/{name}", "")
    fresh = clone(project)
    assert images_dir.differences(fresh.matrix()) == {}
    left = {name for name in in_images(project) if not name.startswith(".staged/")}
    assert left - {*in_images(fresh)} == {*others, "head/.gitignore", f"head/{LOCK}"}
    assert not (fresh.images / ".staged").exists()


@pytest.mark.parametrize(
    ("file", "rule"),
    [(".gitignore", "images/"), (".git/info/exclude", "images"), ("images/.gitignore", "*")],
)
@pytest.mark.parametrize("command", [["lock"], ["plan", "--no-push"], ["render"]])
def test_the_remedy_for_an_ignored_images_works_and_adds_no_picture(
    project, capsys, file, rule, command
):
    project.write(file, rule)
    project.write("images/cats/1.png", "")
    project.matrix(ONE)
    if command == ["render"]:
        assert run(["lock"]) == 0
        capsys.readouterr()
    assert run(command) == 0
    follow(capsys.readouterr().err)
    assert run(command) == 0
    assert "git ignores" not in capsys.readouterr().err
    fresh = clone(project)
    assert locked_keys(fresh) and not (fresh.images / "cats").exists()
    assert (project.root / file).read_text() == rule
    if command == ["render"]:
        assert images_dir.differences(fresh.matrix()).keys() <= {".gitignore"}


def test_a_clone_that_lacks_an_ignored_lock_says_how_to_add_it(project, monkeypatch):
    project.write(".gitignore", "images\n")
    project.recipes(ONE)
    monkeypatch.chdir((fresh := clone(project)).root)
    with pytest.raises(BadInput, match=f"one/{LOCK} is missing") as error:
        locked_keys(fresh)
    monkeypatch.chdir(project.root)
    follow(error.value.remedy)
    assert locked_keys(clone(project, "second"))


def test_an_images_that_can_hold_no_lock_of_the_repository_is_named(project, capsys, tmp_path):
    project.matrix(ONE)
    project.images.write_text("a list of pictures")
    assert run(["lock"]) == 2
    assert "images is not a folder" in capsys.readouterr().err
    project.images.unlink()
    (tmp_path / "pictures").mkdir()
    project.images.symlink_to(tmp_path / "pictures")
    assert run(["lock"]) == 0
    assert "leads out of the repository" in capsys.readouterr().err


def as_hooks_leave_it(text):
    return re.sub(r"(?m)[ \t]+$", "", text).rstrip("\n") + "\n"


def spaced_out(source):
    """As a formatter does, which leaves strings alone."""
    starts = {node.lineno for node in ast.parse(source).body if isinstance(node, ast.FunctionDef)}
    lines = enumerate(source.splitlines(keepends=True), 1)
    return "".join(f"\n\n{line}" if number in starts else line for number, line in lines)


def test_hooks_and_formatters_change_no_verdict_and_no_key(project):
    (recipe,) = project.recipes(ONE)
    assert run(["render"]) == 0
    patch = project.images / "_patches/cxx17.patch"
    before = patch.read_text()
    for path in filter(Path.is_file, project.images.rglob("*")):
        text = as_hooks_leave_it(path.read_text())
        if path.suffix == ".json":
            text = json.dumps(json.loads(text), indent=4, sort_keys=True)
        path.write_text(spaced_out(text) if path.suffix == ".py" else text)
    assert patch.read_text() != before
    assert run(["render", "--check"]) == run(["lock", "--check"]) == 0
    assert locked_keys(project) == [recipe.key]
    patch.write_text(before.replace("\n-", " \n-"))
    assert list(images_dir.differences(project.matrix())) == ["_patches/cxx17.patch"]


def test_no_built_in_patch_has_a_space_that_a_hook_would_strip_and_patch_would_miss():
    for path in packages.patches().values():
        assert not re.search(r"(?m)^.+[ \t]$", path.read_text()), path.name


@pytest.mark.parametrize("platforms", ["", "platforms: [aarch64]\n"])
def test_the_remedy_for_a_lock_made_on_arm_works_on_that_laptop(
    project, monkeypatch, capsys, platforms
):
    def on(machine):
        monkeypatch.setattr(locker.host, "machine", lambda: machine)

    on("arm64")
    project.matrix(ONE + platforms)
    assert run(["lock"]) == 0
    on("x86_64")
    assert run(["plan", "--locked", "--no-push"]) == 2
    (line,) = re.findall(r"`(platforms: .*?)`", capsys.readouterr().err)
    on("arm64")
    project.matrix(ONE + line)
    assert run(["lock"]) == 0
    on("x86_64")
    assert run(["plan", "--locked", "--no-push"]) == 0


@pytest.mark.parametrize("code", ["my_app/__init__.py", "my_app.py"])
def test_setuptools_takes_no_folder_of_hvd_cis_for_a_package(project, tmp_path, capsys, code):
    def found(folder):
        """Ask setuptools, as a build would."""
        program = (
            "from setuptools import Distribution as D; d = D(); d.parse_config_files();"
            "d.set_defaults(); print(*d.packages or (), *d.py_modules or ())"
        )
        argv = [sys.executable, "-c", program]
        return subprocess.run(argv, cwd=folder, capture_output=True, text=True).stdout.split()

    project.write("pyproject.toml", '[project]\nname = "My-App"\nversion = "1"\n')
    project.write(code, "")
    project.recipes(ONE)
    (project.root / "results").mkdir()
    ownership.ignore_in_git(project.root / "results")
    assert found(project.root) != ["my_app"]
    copy = copy_project(project.root, project.root, tmp_path / "copy", [project.root / "results"])
    assert found(copy.folder) == ["my_app"]

    (line,) = re.findall(r"`(output-folder: .*?)`", capsys.readouterr().err)
    project.matrix(ONE + line)
    (project.root / ".hvd-ci").mkdir()
    for name in ("images", "results"):
        (project.root / name).rename(project.root / ".hvd-ci" / name)
    assert locked_keys(project)
    assert found(project.root) == ["my_app"]
    flat_layout.warn_if_taken_for_a_package.cache_clear()
    project.recipes()
    assert "setuptools" not in capsys.readouterr().err


def test_the_projects_wheel_gets_its_own_pictures_and_results(project, tmp_path):
    project.recipes(ONE)
    names = ("images/logo.png", "results/table.csv")
    for name in names:
        project.write(name, "")
    ownership.ignore_in_git(project.root / "results")
    copy = copy_project(project.root, project.root, tmp_path / "copy", ())
    assert all((copy.folder / name).exists() for name in names)


def test_nox_leaves_nothing_for_git_to_show(project, monkeypatch):
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    shutil.copy(PACKAGE / "cli/starter_files/noxfile.py", project.root)
    subprocess.run([sys.executable, "-m", "nox", "--", "--help"], check=True, capture_output=True)
    assert git("status", "--porcelain") == "?? noxfile.py\n"


def test_output_folder_moves_all_of_images_and_leaves_the_projects_own_alone(project, capsys):
    project.write(".gitignore", "/images/private\nbuild/\n")
    project.write("images/logo.png", "")
    project.write("pyproject.toml", '[project]\nname = "op"\nversion = "1"\n')
    project.write(".hvd-ci/images/extra/motd", "ours")
    block = "{% block base %}COPY extra/motd /etc\n{% endblock %}"
    project.write("templates/Dockerfile.j2", '{% extends "builtin/Dockerfile.j2" %}' + block)
    (recipe,) = project.recipes(
        "output-folder: ./.hvd-ci/\npackages: {op: {compile: {}}}\n"
        "baseline: {horovod: none, python: 3.8, op: {path: .}}\ncells: [{name: one}]"
    )
    assert recipe.lock_path == project.root / ".hvd-ci/images/one" / LOCK
    assert list(recipe.own_files) == ["extra/motd"]
    (read,) = recipe.sources.values()
    assert [name for name in read().files if "images" in name] == ["images/logo.png"]
    assert run(["render"]) == 0
    output = capsys.readouterr()
    assert ".hvd-ci/images/compose.yaml" in output.out and "warning" not in output.err
    assert in_images(project) == ["logo.png"]
    fresh = clone(project)
    assert locked_keys(fresh) == [recipe.key]
    assert images_dir.differences(fresh.matrix()) == {}
    assert project.matrix().results_folder() == Path(".hvd-ci/results")


@pytest.mark.parametrize("folder", ["..", "/tmp/elsewhere", "matrix.yaml"])
def test_output_folder_is_a_folder_of_the_project(project, folder):
    project.write("matrix.yaml", f"{ONE}output-folder: {folder}")
    assert run(["lock"]) == 2


@pytest.mark.real
def test_a_clone_is_clean_after_a_run_and_its_rerun(bare_project, monkeypatch, capsys):
    monkeypatch.chdir(bare_project.root)
    monkeypatch.setenv("HVD_CI_ENGINE", "host")
    git("init", "-q")
    bare_project.write("tests/test_a.py", "def test_a(): assert False")
    bare_project.matrix(
        "output-folder: .hvd-ci\nbaseline: {horovod: none, python: '3.11'}\n"
        "suites: [{name: unit, pytest: [tests]}]"
    )
    assert run(["lock"]) == 0
    monkeypatch.chdir(clone(bare_project).root)
    assert run(["test", "--locked"]) == 1
    assert run(shlex.split(re.search(r"rerun +hvd-ci (.*)", capsys.readouterr().out)[1])) == 1
    assert {path.parent.name for path in Path().glob(".hvd-ci/*/report.json")} == {
        "results",
        "results-rerun",
    }
    assert git("status", "--porcelain") == ""
