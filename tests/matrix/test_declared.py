"""Reading what a project declares: groups, sources, indexes and uv's settings."""

import pytest

from hvd_ci.matrix.axes import GitRef
from hvd_ci.matrix.model import GitRequirement, Project
from hvd_ci.spec.requirements import pytorch_backend
from hvd_ci.support.errors import BadInput
from tests.projects import bare_project as project  # noqa: F401

# ruff: noqa: F811

URL = "https://example.com/lib.git"
# Never contacted.
PYTORCH = "https://example.pytorch.org/whl"
APP = """\
[project]
name = "app"
dependencies = ["lib[fast]>=1", "torch"]
optional-dependencies = {cpu = [], gpu = [], more = ["tool"]}
"""
GROUPS = """\
# [dependency-groups] follow
[dependency-groups]
Base_Tools = ["pytest"]
test = [
    {include-group = "base-tools"},
    "lib",
    "app[more]",
]
[tool.uv]
dev-dependencies = ["ruff"]
"""


def load(project, settings, pyproject=None):
    if pyproject is not None:
        project.write("pyproject.toml", pyproject)
    return project.matrix(f"baseline: {{horovod: none, python: '3.11', {settings}}}")


def requested(project, settings, pyproject=None):
    return load(project, settings, pyproject).baseline.requested


def test_a_group_has_what_it_includes_and_may_name_its_project(project):
    found = requested(project, "pip: [--group Test, --group=dev]", APP + GROUPS)
    assert [file.lines for file in found.files] == [("pytest", "lib"), ("ruff",)]
    assert found.projects == (Project(".", ("more",)),)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_as_people_save_it_has_the_same_groups(project, encoding):
    project.write("sub/pyproject.toml", GROUPS)
    clean = requested(project, "pip: ['--group sub/pyproject.toml:test']")
    (project.root / "sub/pyproject.toml").write_bytes(GROUPS.replace("\n", "\r\n").encode(encoding))
    assert project.matrix().baseline.requested == clean
    assert clean.all_of("pip") == ["pytest", "lib", "app[more]"]


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ('"lib"', '"lib=1"', "toml:10: .*not a requirement"),
        ('= "base-tools"', '= "base"', "toml:9: .*no dependency group 'base'"),
        ('"lib"', "3", "toml:8: a group must be"),
        ("dev-dependencies", "sources = 1\nx", "toml:14: `sources` must be a table"),
        ("dev-dependencies", "\nsources.lib = {git = 1}\nx", "toml:15: `git` must be a string"),
        ("dev-dependencies", "sources.lib = {}\nx", "toml:14: this source needs one of"),
        ("dev-dependencies", "sources.lib.index = 'a'\nx", "toml:14: the project has no index 'a'"),
        ("dev-dependencies", "sources.lib.path = 'a'\nx", "toml:14: .* is no folder"),
        (
            "dev-dependencies",
            "sources.lib.git = 'https://a:secret@example.com/a'\nx",
            "toml:14: .*credentials",
        ),
        ("dev-dependencies", "sources.lib = {path = '.', marker = 'a'}\nx", "toml:14: the marker"),
        ("dev-dependencies", "constraint-dependencies = 'a'\nx", "toml:14: .*a list of strings"),
    ],
)
def test_a_mistake_is_named_with_its_line(project, old, new, said):
    with pytest.raises(BadInput, match=said) as raised:
        load(project, "pip: [--group test]", APP + GROUPS.replace(old, new))
    assert "secret" not in str(raised.value)


@pytest.mark.parametrize(
    ("keys", "ref"),
    [
        ("rev = 'abc1234'", "abc1234"),
        ("branch = 'fix/it'", "fix/it"),
        ("marker = \"python_version >= '3.11'\"", "HEAD"),
        ("marker = \"python_version < '3.11'\"", None),
        ("marker = \"sys_platform == 'darwin'\"", None),
        ("extra = 'cpu'", "HEAD"),
        ("extra = 'gpu'", None),
        ("group = 'test'", None),
    ],
)
def test_a_git_source_holds_where_its_conditions_do(project, keys, ref):
    sources = f"[tool.uv.sources]\nlib = [{{git = '{URL}', {keys}}}]\ntool.git = '{URL}'"
    expected = (GitRequirement("lib", GitRef(URL, ref), ("fast",), ".", True),) if ref else ()
    assert requested(project, "pip: ['.[cpu]']", APP + sources).git == expected


def test_a_name_that_is_no_string_is_a_mistake(project):
    with pytest.raises(BadInput, match="name must be a string"):
        load(project, "pip: [.]", APP.replace('"app"', "[]"))


def test_each_cell_evaluates_a_marker_with_its_own_python(project):
    project.write("r.txt", f"lib @ git+{URL} ; python_version < '3.9'")
    text = "baseline: {horovod: none, python: 3.8, pip: [-r r.txt]}\ncells: {python: [3.8, 3.9]}"
    assert [len(cell.requested.git) for cell in project.matrix(text).cells] == [1, 0]


def test_the_matrix_wins_over_a_source(project):
    pyproject = APP + f"[tool.uv.sources]\nlib.git = '{URL}'\ntorch.git = '{URL}'"
    matrix = load(project, "pip: [.], torch: 2.0.0, overrides: [lib==1]", pyproject)
    assert not matrix.baseline.requested.git
    assert ["pyproject.toml:7: cells take torch as" in each for each in matrix.warnings] == [True]


def test_a_folder_outside_the_matrixs_is_compiled_into_the_image(project):
    project.write(
        "../lib/pyproject.toml", "project = {name = 'lib', optional-dependencies.fast = []}"
    )
    found = requested(project, "pip: [.]", APP + "[tool.uv.sources]\nlib.path = '../lib'")
    assert found.compiled == (Project("../lib", ("fast",), False, "lib"),)


def test_a_member_has_the_sources_and_limits_of_its_workspace(project):
    project.write("libs/app/pyproject.toml", APP)
    root = f"""
        [tool.uv]
        workspace.members = ["libs/*"]
        sources.lib.git = "{URL}"
        build-constraint-dependencies = ["cython<3"]
    """
    found = requested(project, "pip: [./libs/app]", root)
    assert (found.git[0].distribution, found.all_of("build-constraints")) == ("lib", ["cython<3"])


def test_poetrys_sources_are_followed(project):
    project.write("near/setup.py", "")
    pyproject = f"""
        [tool.poetry]
        name = "app"
        source = [{{name = "Ours", url = "https://example.com/simple", priority = "explicit"}}]
        extras = {{all = ["chosen"]}}
        [tool.poetry.dependencies]
        python = "^3.8"
        lib = [{{git = "{URL}", tag = "old", python = "~3.8 || ~3.9"}},
               {{git = "{URL}", tag = "new", python = "^3.10", extras = ["fast"]}}]
        near = {{path = "near", develop = true}}
        private = {{version = "^1", source = "Ours"}}
        chosen = {{git = "{URL}", optional = true}}
        unchosen = {{git = "{URL}", optional = true}}
    """
    found = requested(project, "pip: ['.[all]']", pyproject)
    assert [(git.distribution, git.source.ref, git.extras) for git in found.git] == [
        ("lib", "new", ("fast",)),
        ("chosen", "HEAD", ()),
    ]
    assert found.projects[1] == Project("near", (), True, "near")
    assert [(it.url, it.packages) for it in found.indexes] == [
        ("https://example.com/simple", ("private",))
    ]


def test_a_git_dependency_that_only_setup_py_names_is_followed(project):
    lists = f"install_requires=['a @ git+{URL}@v1'], extras_require={{'x': ['b_c@git+{URL}']}}"
    project.write("setup.py", f"setup({lists})")
    assert [git.distribution for git in requested(project, "pip: [.]").git] == ["a"]
    assert {git.distribution for git in requested(project, "pip: ['.[x]']").git} == {"a", "b-c"}


@pytest.mark.parametrize(
    ("settings", "build", "warning"),
    [
        ("pip: ['.[cpu]']", "cpu", None),
        ("pip: ['.[gpu]'], torch: torch>=2", "cu124", None),
        ("pip: [.]", None, None),
        ("pip: ['.[cpu]'], torch: 2.6.0+cpu", "cpu", None),
        ("pip: ['.[cpu]'], torch: 2.6.0", None, "end its version with +cpu"),
        ("pip: ['.[cpu]'], device: gpu", None, "GPU cells do not"),
    ],
)
def test_a_source_on_pytorchs_index_chooses_that_build(project, settings, build, warning):
    more = f"""\
[tool.uv]
sources.torch = [{{index = "c", extra = "cpu"}}, {{index = "g", extra = "gpu"}}]
index = [{{name = "c", url = "{PYTORCH}/cpu"}},
         {{name = "g", url = "{PYTORCH}/cu124", explicit = true}}]
"""
    matrix = load(project, settings, APP + more)
    assert (pytorch_backend(matrix.baseline), matrix.baseline.requested.indexes) == (build, ())
    assert [warning in each for each in matrix.baseline.requested.warnings] == [True] * bool(
        warning
    )


@pytest.mark.parametrize(
    ("lines", "build"),
    [
        (f"--extra-index-url {PYTORCH}/cu118\ntorch==2.1.0", "cu118"),
        (f"--index-url={PYTORCH}/cpu/\ntorch", "cpu"),
        (f"-f {PYTORCH}/cpu/torch_stable.html\ntorch", "cpu"),
        (f"-f {PYTORCH}/torch_stable.html\ntorch==1.8.1+cu111", "cu111"),
        (f"-f {PYTORCH}/torch_stable.html\ntorch==1.8.1", None),
    ],
)
def test_a_files_line_for_pytorchs_index_keeps_its_meaning(project, lines, build):
    project.write("r.txt", lines)
    assert pytorch_backend(load(project, "pip: [-r r.txt]").baseline) == build


def test_a_setting_that_is_not_followed_is_named(project):
    project.write(
        "uv.toml", "offline = true\nexclude-newer = '2024-01-01'\n[pip]\nno-binary = ['a']"
    )
    default = "[[tool.uv.index]]\nurl = 'https://example.com/simple'\ndefault = true"
    warnings = load(project, "pip: [.]", APP + default).warnings
    assert [each.removeprefix(f"{project.root}/").partition(" ")[0] for each in warnings] == [
        "uv.toml:2:",
        "uv.toml:4:",
        "pyproject.toml:6:",
    ]
    assert not load(project, "pip: [six]").warnings


@pytest.mark.parametrize(
    ("key", "settings", "top"),
    [
        ("exclude-newer = '2024-01-01'", "as-of: 2024-01-01", ""),
        ("resolution = 'lowest-direct'", "resolution: lowest", ""),
        ("no-build-isolation-package = ['Lib']", "", "packages: {lib: {compile: {}}}"),
    ],
)
def test_a_warning_ends_once_its_remedy_is_followed(project, key, settings, top):
    assert load(project, "pip: [.]", f"{APP}[tool.uv]\n{key}").warnings
    text = f"baseline: {{horovod: none, python: 3.9, pip: [.], {settings}}}\n{top}"
    assert not project.matrix(text).warnings
