"""Locking what a project declares, with real uv and git against an index on loopback."""

from dataclasses import replace

import pytest

from hvd_ci.cli.main import run
from hvd_ci.lock.arrivals import with_arrivals
from hvd_ci.lock.locker import Locker, this_platform
from hvd_ci.recipe.steps.expectation import checks_for
from hvd_ci.support.errors import BadInput
from tests.index_server import PYTHON, serving
from tests.lock.declared_projects import computed, inside, repository, static, write

BINARY = "py3-none-manylinux1_x86_64.manylinux2014_aarch64"


@pytest.fixture
def project(bare_project, index):
    for version in ("1.0", "2.0"):
        index.add("lib", version, requires=["deep"])
        index.add("deep", version)
    index.add("other", "1.0")
    index.add("torch", "2.3.0")
    index.add("mpi4py", "4.1.2", "2025-07-01", tag=BINARY)
    for version, day in (("3.1.4", "2020-01-01"), ("4.1.2", "2025-07-01")):
        index.add_source("mpi4py", version, day, computed("mpi4py", version=version))
    index.add("solver", "1.0", requires=["mpi4py"])
    return bare_project


def locked(project, settings, top="", horovod="none"):
    text = f"baseline: {{python: '{PYTHON}', horovod: {horovod}, {settings}}}\n{top}"
    (recipe,) = project.recipes(text)
    assert is_current(project)
    return recipe


def is_current(project):
    return run(["lock", "--check", "-f", str(project.path)]) == 0


def compiled(recipe):
    return [extension.name for extension in recipe.extensions]


def test_a_group_is_locked_and_only_an_edit_to_it_makes_the_lock_stale(project):
    groups = '[dependency-groups]\ntest = [{{include-group = "base"}}]\nbase = [{}]\ndocs = [{}]'
    project.write("pyproject.toml", groups.format('"lib<2"', '"other"'))
    recipe = locked(project, "pip: [--group test]")
    assert (recipe.packages["lib"], "other" in recipe.packages) == ("1.0", False)
    project.write("pyproject.toml", groups.format('"lib<2"', ""))
    assert is_current(project)
    project.write("pyproject.toml", groups.format('"lib"', ""))
    assert not is_current(project)


def test_a_compiled_projects_extras_are_locked_and_it_is_installed_once(project):
    write(project, computed("ops", ["other; extra == 'dev'"]))
    top = "packages: {ops: {compile: {}}}"
    assert "other" not in locked(project, "ops: {path: .}", top).packages
    recipe = locked(project, "ops: {path: ./}, pip: ['.[dev]']", top)
    assert ("other" in recipe.packages, recipe.cell.requested.projects) == (True, ())
    assert "ops[dev]" in recipe.step("check-requirements").command


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        (static, "pip: [.]"),
        (computed, "pip: [.]"),
        (static, "app: {path: .}"),
        (computed, "app: {path: .}"),
    ],
)
def test_a_git_source_takes_the_place_of_the_indexs_package(project, kind, settings):
    url = repository(project, inside("py", static("lib", ["other"])))
    source = f'[tool.uv.sources]\nLib = {{git = "{url}", tag = "v1", subdirectory = "py"}}'
    write(project, kind("app", ["lib>=2"], source))
    recipe = locked(project, settings, "packages: {app: {compile: {}}}" * ("app" in settings))
    assert recipe.lock.sources["git-lib"].commit
    assert {"other", "deep"} & recipe.packages.keys() == {"other"}
    assert url not in recipe.lock.text()


@pytest.mark.parametrize("settings", ["pip: [.]", "app: {path: .}"])
def test_workspace_members_take_the_place_of_the_indexs_packages(project, settings):
    more = """
        [tool.uv]
        workspace.members = ["libs/*"]
        sources = {lib = {workspace = true}, deep = {workspace = true}}
    """
    write(project, static("app", ["lib"], more))
    write(project, inside("libs/a", static("lib", ["deep"])))
    write(project, inside("libs/b", static("deep", ["other"], "[tool.uv]\npackage = false")))
    recipe = locked(project, settings, "packages: {app: {compile: {}}}" * ("app" in settings))
    from_index = {package.name for package in recipe.lock.packages if package.file}
    assert {"lib", "deep", "other"} & from_index == {"other"}
    if "app" in settings:
        assert sorted(compiled(recipe)) == ["app", "folder-lib"]
    else:
        assert [each.path for each in recipe.cell.requested.projects] == [".", "libs/a"]


def test_a_package_comes_from_the_index_that_the_project_ties_it_to(project):
    with serving() as private:
        private.add("deep", "0.5")
        more = f"""
            [tool.uv]
            index = [{{name = "ours", url = "{private.url}", explicit = true}}]
            sources.deep = {{index = "ours"}}
        """
        write(project, static("app", ["lib", "deep"], more))
        recipe = locked(project, "pip: [.]")
    assert recipe.packages["deep"] == "0.5"
    assert private.url in recipe.step("install-dependencies").command
    assert private.url not in recipe.lock.text()


def test_uvs_limits_hold_and_an_edit_to_them_makes_the_lock_stale(project):
    more = '[tool.uv]\noverride-dependencies = ["lib==1"]\nexclude-dependencies = ["other"]'
    write(project, static("app", ["lib>=2", "other"], more))
    project.write("uv.toml", 'constraint-dependencies = ["deep<2"]')
    packages = locked(project, "pip: [.]").packages
    assert (packages["lib"], packages["deep"], "other" in packages) == ("1.0", "1.0", False)
    project.write("uv.toml", "")
    assert not is_current(project)


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ("--no-binary fast,absent", ["source-fast"]),
        ("--no-binary=pure", ["source-pure"]),
        ("--no-binary :all:", ["source-fast"]),
        ("--no-binary :all:\n--only-binary fast", []),
        ("--only-binary :all:\n--no-binary fast", ["source-fast"]),
        ("--no-binary fast\n--no-binary :none:", []),
    ],
)
def test_no_binary_compiles_what_it_names_whoever_requires_that(project, index, lines, expected):
    index.add("user", "1", requires=["fast", "pure"])
    for name, tag in (("fast", BINARY), ("pure", "py3-none-any")):
        index.add(name, "1", tag=tag)
        index.add_source(name, "1", files=computed(name))
    project.write("r.txt", f"user\n{lines}")
    recipe = locked(project, "pip: [-r r.txt]")
    assert compiled(recipe) == expected
    sources = [p.name for p in recipe.lock.packages if p.file.endswith(".tar.gz")]
    assert [f"source-{name}" for name in sources] == expected


def test_no_binary_asks_nothing_new_of_horovod(project):
    project.write("r.txt", "horovod>=0.28\n--no-binary=horovod\nother")
    recipe = locked(project, "torch: 2.3.0, pip: [-r r.txt]", horovod="0.28.1")
    assert (compiled(recipe), "other" in recipe.packages) == (["torch"], True)


@pytest.mark.parametrize(
    ("settings", "version", "is_compiled"),
    [
        ("pip: [mpi4py]", "4.1.2", False),
        ("pip: [solver]", "4.1.2", False),
        ("pip: [mpi4py<4]", "3.1.4", True),
        ("pip: [solver], constraints: [mpi4py<4]", "3.1.4", True),
        ("pip: [solver, --no-binary mpi4py]", "4.1.2", True),
        ("mpi4py: 4.1.2", "4.1.2", True),
    ],
)
def test_mpi4py_is_a_wheel_unless_it_has_none_or_is_asked_for(
    project, settings, version, is_compiled
):
    recipe = locked(project, f"controller: mpich, {settings}")
    assert (recipe.packages["mpi4py"], compiled(recipe)) == (version, ["mpi4py"] * is_compiled)
    assert ("toolchain" in recipe.lock.conda) == is_compiled
    assert {"package:mpi4py", "world:mpi"} <= {*checks_for(recipe.cell)}
    assert ("setuptools<81" in recipe.lock.inputs.get("build_constraints", ())) == (version < "4")


def test_beside_horovod_a_wheel_of_mpi4py_has_to_form_a_world_too(project):
    settings = "controller: openmpi, torch: 2.3.0, pip: [solver], as-of: none"
    recipe = locked(project, settings, horovod="0.28.1")
    assert "world:mpi" in checks_for(recipe.cell)


def test_a_lock_that_compiles_a_listed_mpi4py_stays_current(project):
    matrix = project.matrix(
        f"baseline: {{python: '{PYTHON}', horovod: none, controller: mpich, pip: [mpi4py]}}"
    )
    (cell,), locker = matrix.cells, Locker(matrix)
    # The last release compiled every mpi4py that was listed.
    lock = locker.write(replace(cell, as_wheels=()), this_platform())
    assert "mpi4py" in lock.sources
    assert is_current(project)
    assert not with_arrivals(matrix, cell, lock.packages).as_wheels


@pytest.mark.parametrize("entry", ["solver", "mpi4py", "mpi4py<4"])
def test_mpi4py_is_refused_where_there_can_be_no_mpi(project, entry):
    with pytest.raises(BadInput, match="mpi4py needs an MPI"):
        locked(project, f"pip: [{entry}]")
    recipe = locked(project, f"pip: [{entry}], apt: [libopenmpi-dev]")
    assert "package:mpi4py" in checks_for(recipe.cell)


@pytest.mark.parametrize(
    ("settings", "earlier"),
    [("as-of: none", []), ("as-of: 2021-01-01", ["mpi4py"]), ("mpi4py: 3.1.4", ["mpi4py"])],
)
def test_a_build_that_imports_mpi4py_gets_the_cells(project, settings, earlier):
    write(project, computed("demo", ["mpi4py"], first="import mpi4py", to_build=["mpi4py"]))
    top = "packages: {demo: {compile: {after: [mpi, mpi4py]}}}"
    recipe = locked(project, f"controller: openmpi, demo: {{path: .}}, {settings}", top)
    assert compiled(recipe) == [*earlier, "demo"]
    assert "demo" not in recipe.lock.backends
    assert recipe.extensions[-1].inputs["mpi4py"].startswith(recipe.packages["mpi4py"])


def test_a_build_requirement_and_what_it_brings_count_in_the_key(project):
    def key(limit):
        settings = f"ops: {{path: .}}, constraints: [{limit}]"
        recipe = locked(project, settings, "packages: {ops: {compile: {}}}")
        assert "ops" not in recipe.lock.backends
        return recipe.extensions[0].key

    write(project, static("ops", ["lib"], to_build=["lib"]))
    assert len({key(limit) for limit in ("other", "lib<2", "deep<2")}) == 3


def test_a_size_that_the_index_leaves_out_is_asked_for(project, index):
    (file,) = index.pages["other"]
    size = file.pop("size")
    recipe = locked(project, "pip: [other]")
    assert [package.size for package in recipe.lock.packages if package.name == "other"] == [size]


def test_poetrys_folder_is_a_second_project_whose_requirements_are_computed(project):
    near = (project.root / "near").as_uri()
    more = "[tool.poetry.dependencies]\nlib = {path = 'near'}"
    write(
        project,
        computed("app", [f"lib @ {near}"], more) | inside("near", computed("lib", ["other"])),
    )
    assert {"lib", "other"} & locked(project, "pip: [.]").packages.keys() == {"other"}


def test_a_gpu_cells_setup_py_is_told_of_cuda_though_this_machine_has_none(project):
    write(project, computed("ops", first="__import__('os').environ['CUDA_HOME']"))
    recipe = locked(project, "device: gpu, ops: {path: .}", "packages: {ops: {compile: {}}}")
    assert compiled(recipe) == ["ops"]


def test_the_matrix_replaces_an_address_that_a_project_or_a_group_gives(project):
    group = "[dependency-groups]\ntest = ['other @ https://example.com/other.whl']"
    write(project, static("app", ["lib @ git+https://example.com/lib.git"], group))
    url = repository(project, static("lib"))
    recipe = locked(project, f"pip: [., --group test, 'lib @ git+{url}'], overrides: [other==1]")
    assert (recipe.packages["lib"], recipe.packages["other"]) == ("1", "1.0")
