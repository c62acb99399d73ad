"""Locking what a project asks for, with real uv and git against an index on loopback."""

import json
import subprocess
import sys

import pytest

from hvd_ci.build.cell_builder import CellBuilder
from hvd_ci.build.result import BuildOptions
from hvd_ci.cli.main import run
from hvd_ci.lock.locker import Locker, this_platform
from hvd_ci.lock.lockfile import PROJECTS
from hvd_ci.recipe.prepare import prepare
from hvd_ci.spec import requirements
from hvd_ci.support.errors import BadInput, Failed
from hvd_ci.support.files import GUEST
from tests.index_server import PYTHON
from tests.projects import RecordingEngine

STATIC = """
    [build-system]
    requires = ["backend"]
    build-backend = "backend"
    [project]
    name = "{name}"
    version = "1"
    dependencies = ["lib>=1"]
    optional-dependencies = {{test = ["other"]}}
"""
BACKEND = """
    from pathlib import Path

    def prepare_metadata_for_build_wheel(folder, config_settings=None):
        Path("mine.egg-info").mkdir()
        Path(folder, "mine-1.dist-info").mkdir()
        fields = ["Metadata-Version: 2.1", "Name: mine", "Version: 1"]
        fields.append(f"Requires-Dist: {Path('requirements.txt').read_text()}")
        Path(folder, "mine-1.dist-info/METADATA").write_text("\\n".join(fields))
        return "mine-1.dist-info"
"""


@pytest.fixture
def project(bare_project, index):
    for version, day in (("2.0.0", "2023-03-15"), ("2.3.0", "2024-04-24")):
        index.add("torch", version, day)
    for version in ("1.0", "2.0"):
        index.add("lib", version, requires=["deep"])
        index.add("deep", version)
    index.add("other", "1.0", requires=["deep<2"])
    index.add("backend", "1.0")
    index.add("numpy", "1.0")
    index.add("pytest", "0.1")
    return bare_project


def cell(extra="", torch="2.3.0", top=""):
    return f"baseline: {{python: '{PYTHON}', torch: {torch}, {extra}}}\n{top}"


def is_current(project):
    return run(["lock", "--check", "-f", str(project.path)]) == 0


def test_files_are_read_as_pip_reads_them_and_an_edit_makes_the_lock_stale(project):
    project.write("r.txt", "-r sub/r.txt  # more\r\ngone; python_version < '3'\r\n")
    project.write("sub/r.txt", "-c c.txt\nlib\n")
    project.write("sub/c.txt", "deep<2\nother<9\n")
    (recipe,) = project.recipes(cell("pip: [-r r.txt]"))
    assert (recipe.packages["lib"], recipe.packages["deep"]) == ("2.0", "1.0")
    assert not {"gone", "other"} & recipe.packages.keys()
    assert is_current(project)
    project.write("sub/c.txt", "deep<3\n")
    assert not is_current(project)
    assert project.recipes()[0].packages["deep"] == "2.0"


def test_a_files_hashes_are_held_to(project, index):
    right = index.pages["lib"][0]["hashes"]["sha256"]
    project.write("r.txt", f"lib==1.0 \\\n  --hash=sha256:{right}\n")
    assert project.recipes(cell("pip: [-r r.txt]"))[0].packages["lib"] == "1.0"
    project.write("r.txt", f"\nlib==2.0 --hash=sha256:{right}\n")
    with pytest.raises(Failed, match=r"r\.txt:2: no --hash"):
        project.recipes()


def test_a_conflict_names_its_line_and_an_override_ends_it(project):
    text = cell("\n  pip: [other, deep>=2]")
    with pytest.raises(Failed, match=r"conflict, at matrix\.yaml:2"):
        project.recipes(text)
    assert project.recipes(cell("pip: [other], overrides: [deep==2]"))[0].packages["deep"] == "2.0"


def test_an_override_does_not_set_an_axis_aside(project):
    assert project.recipes(cell("overrides: [torch>=2]", "2.0.0"))[0].packages["torch"] == "2.0.0"
    with pytest.raises(Failed, match="do not resolve"):
        project.recipes(cell("overrides: [torch==2.3.0]", "2.0.0"))


def test_what_a_package_comes_after_counts_however_the_cell_has_it(project):
    def key(entries):
        top = "packages: {deep: {}, ops: {compile: {after: [deep]}}}"
        (recipe,) = project.recipes(cell(f"ops: {{path: csrc}}, {entries}", top=top))
        assert "--against=deep" in recipe.step("compile-ops").command
        return next(each.key for each in recipe.extensions if each.name == "ops")

    project.write("csrc/pyproject.toml", STATIC.format(name="ops"))
    assert key("deep: 1.0") == key("pip: [deep==1.0]") == key("constraints: [deep<2]") != key("")


def test_a_backend_is_asked_what_else_it_needs(project):
    own = STATIC.format(name="ops").replace('["backend"]', '[]\n    backend-path = ["."]')
    project.write("csrc/pyproject.toml", own)
    project.write("csrc/backend.py", "def get_requires_for_build_wheel(*_): return ['other']")
    (recipe,) = project.recipes(cell("ops: {path: csrc}", top="packages: {ops: {compile: {}}}"))
    assert "other" in [package.name for package in recipe.lock.backends["ops"]]


def test_a_newer_requirement_moves_the_date(project, index):
    index.add("lib", "3.0", "2025-06-01")
    index.add("lib", "4.0", "2026-01-01")
    assert project.recipes(cell("pip: [lib>=3]"))[0].packages["lib"] == "3.0"


def test_lowest_is_for_direct_requirements_and_rules_follow_it(project):
    text = cell("pip: [lib>=1]", "torch>=2", "cells: {resolution: [highest, lowest]}")
    highest, lowest = project.recipes(text)
    names = ("torch", "lib", "deep", "pytest")
    assert [highest.packages[name] for name in names] == ["2.3.0", "2.0", "2.0", "1.0"]
    assert [lowest.packages[name] for name in names] == ["2.0.0", "1.0", "2.0", "1.0"]
    assert ("cxx17" in highest.cell.all_patches, "cxx17" in lowest.cell.all_patches) == (1, 0)
    assert "cxx20" not in highest.cell.all_patches
    matrix = project.matrix()
    built = CellBuilder(matrix, RecordingEngine(), BuildOptions()).build(matrix.cells[0])
    assert built.cell.all_patches == highest.cell.all_patches
    assert is_current(project)
    assert run(["render", "-f", str(project.path)]) == 0
    assert run(["render", "--check", "-f", str(project.path)]) == 0


def test_a_project_gives_its_dependencies_and_editing_it_changes_no_key(project):
    project.write("pyproject.toml", STATIC.format(name="mine"))
    (recipe,) = project.recipes(cell("pip: ['.[test]']"))
    assert {"lib", "other"} <= recipe.packages.keys()
    assert not {"mine", "backend"} & recipe.packages.keys()
    assert "backend" in [package.name for package in recipe.lock.backends[PROJECTS]]
    project.write("mine.py", "EDITED = True")
    project.write("pyproject.toml", STATIC.format(name="mine").replace('"1"', '"2"'))
    assert project.recipes()[0].key == recipe.key
    project.write("pyproject.toml", STATIC.format(name="mine").replace("lib>=1", "lib<2"))
    assert not is_current(project)


def test_a_project_that_computes_its_dependencies_is_asked_and_left_clean(project):
    backend = "{requires = [], build-backend = 'own', backend-path = ['.']}"
    project.write("pyproject.toml", f"build-system = {backend}")
    project.write("own.py", BACKEND)
    for name in ("lib", "other"):
        project.write("requirements.txt", name)
        assert name in project.recipes(cell("pip: [.]"))[0].packages
    assert not list(project.root.glob("*.egg-info"))
    with pytest.raises(BadInput, match=r"matrix\.yaml:1: mine has no extra tset"):
        project.recipes(cell("pip: ['.[tset]']"))


def test_a_folder_is_compiled_again_exactly_when_it_or_its_torch_changes(project):
    def key(extra="", torch="2.3.0"):
        top = "packages: {ops: {compile: {after: [torch]}}}"
        (recipe,) = project.recipes(cell(f"ops: {{path: csrc}}, {extra}", torch, top))
        return next(each.key for each in recipe.extensions if each.name == "ops")

    project.write("csrc/pyproject.toml", STATIC.format(name="ops"))
    project.write("csrc/ops.c", "int one;")
    first = key()
    project.write("csrc/build/ops.o", "left by a build in place")
    assert key("pip: [other]") == key("controller: openmpi") == key("horovod: none") == first
    others = [key(torch="2.0.0"), key("env: {CFLAGS: -O0}"), key("debug-info: true")]
    project.write("csrc/ops.c", "int two;")
    assert len({first, *others, key()}) == 5


def test_a_folder_with_another_name_is_told_what_to_write(project):
    project.write("csrc/pyproject.toml", STATIC.format(name="my-ops"))
    with pytest.raises(Failed, match=r"matrix\.yaml:2, give ops `distribution: my-ops`"):
        project.recipes(cell("ops: {path: csrc}", top="packages: {ops: {compile: {}}}"))


def test_a_git_requirement_is_locked_to_its_commit_and_holds_no_address(project):
    def git(*words):
        own = ["git", "-c", "user.name=a", "-c", "user.email=a@example.com"]
        return subprocess.check_output([*own, *words], cwd=folder, text=True).strip()

    folder = project.root.parent / "repository"
    project.write("../repository/py/pyproject.toml", STATIC.format(name="tool"))
    for words in ("init -qb main", "add .", "commit -qm one", "tag v1.5"):
        git(*words.split())
    first = git("rev-parse", "HEAD")
    entry = f"tool[test] @ git+file://{folder}@main#subdirectory=py"
    (recipe,) = project.recipes(cell(f"pip: ['{entry}']"))
    assert (recipe.lock.sources["git-tool"].commit, recipe.packages["other"]) == (first, "1.0")
    assert recipe.lock.sources["git-tool"].described == "1.5"
    assert str(folder) not in recipe.lock.text()

    project.write("../repository/py/new.py", "")
    git("add", ".")
    git("commit", "-qm", "two")
    (again,) = project.recipes()
    assert again.key == recipe.key
    assert not any("new.py" in tree().files for tree in again.sources.values())
    (short,) = project.recipes(cell(f"pip: ['{entry.replace('main', first[:8])}']"))
    assert short.lock.sources["git-tool"].commit == first


def test_conda_adds_a_package_or_replaces_one_that_the_cell_has(bare_project):
    def specs(extra, rule=""):
        top = rule and f"rules: {{id: r, when: {{}}, reason: r, conda: [{rule}]}}"
        (only,) = bare_project.matrix(cell(extra, top=top)).cells
        found = requirements.conda_specs(only, "x86_64")
        return found.get("conda"), found.get("mpi")

    assert specs("", "ucx 1.*") == specs("conda: [ucx 1.*]") == (["ucx 1.*"], None)
    assert specs("controller: openmpi, conda: [openmpi 5.*]") == (None, ["openmpi 5.*"])
    assert specs("", "openmpi 5.*, openjdk 8.*") == (None, None)


class Vendor:
    """A real environment, with made-up distributions in it."""

    def __init__(self, folder):
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
        self.python, self.site = folder / "bin/python", next(folder.glob("lib/*/site-packages"))

    def install(self, name, version, record=""):
        info = self.site / f"{name}-0.dist-info"
        info.mkdir(exist_ok=True)
        (info / "METADATA").write_text(f"Name: {name}\nVersion: {version}\nRequires-Dist: gone\n")
        (info / "RECORD").write_text(record)

    def __call__(self, base):
        return subprocess.check_output(
            [self.python, "-B", GUEST / "run.py", "inspect_python"], text=True
        )


def test_what_exists_is_kept_and_decides_patches_and_keys(project, tmp_path):
    def prepared(extra="pip: [lib]"):
        text = f"baseline: {{python: existing, torch: existing, apt: [python3-dev], {extra}}}"
        matrix = project.matrix(text)
        (only,) = prepare(matrix, matrix.cells, locked=False, surveyor=vendor).values()
        return only

    vendor = Vendor(tmp_path / "vendor")
    assert "has no torch" in prepared().message
    vendor.install("torch", "2.2.0a0+81ea7a4")
    vendor.install("deep", "1.0")
    vendor.install("odd", "0.23ubuntu1")
    recipe = prepared()
    assert (recipe.packages["torch"], recipe.packages["deep"]) == ("2.2.0a0+81ea7a4", "1.0")
    assert {"torch", "deep", "lib"} & {each.name for each in recipe.lock.packages} == {"lib"}
    assert "cxx17" in recipe.cell.all_patches
    assert run(["render", "-f", str(project.path)]) == 0
    expected = json.loads((project.images / recipe.cell.name / "expected.json").read_text())
    assert "cxx17" in expected["patches"]
    assert prepared().key == recipe.key

    vendor.install("torch", "2.2.0a0+81ea7a4", record="another build")
    matrix = project.matrix()
    assert not Locker(matrix, surveyor=vendor).current(matrix.cells[0], this_platform())
    assert prepared().extensions[0].key != recipe.extensions[0].key
    assert "Existing packages stay as they are" in prepared("pip: [deep>=2]").remedy
    assert prepared("pip: [deep], overrides: [deep>=2]").packages["deep"] == "2.0"
