"""The entries of `pip` and its like, and the files and projects that they name."""

import pytest

from hvd_ci.matrix.axes import Checkout, GitRef
from hvd_ci.matrix.expand.vary import vary
from hvd_ci.matrix.model import GitRequirement, Project
from hvd_ci.matrix.select import select
from hvd_ci.support.errors import BadInput
from tests.projects import bare_project  # noqa: F401

PLAIN = "numpy>=1.20\n-r more/test.txt\n"
PYPROJECT = """
    [project]
    name = "Mine"
    dependencies = ["numpy", "lib @ git+https://example.com/lib.git@v1"]
    optional-dependencies = {Test_All = ["mine[mpi]", "pytest"], mpi = ["mpi4py==3.1.4"]}
"""


@pytest.fixture
def project(bare_project):  # noqa: F811
    bare_project.write("more/test.txt", "-c ../pins.txt\npytest\n")
    bare_project.write("pins.txt", "six<2\n")
    bare_project.write("pyproject.toml", PYPROJECT)
    return bare_project


def cell(project, settings, top=""):
    (only,) = project.matrix(f"baseline: {{python: 3.8, torch: 2.0.0, {settings}}}\n{top}").cells
    return only


@pytest.mark.parametrize(
    "content",
    [
        PLAIN.replace("\n", "\r\n").encode(),
        f"\n{PLAIN}  \n\n".encode("utf-8-sig"),
        PLAIN.encode("utf-16"),
    ],
)
def test_a_file_as_people_save_it_is_the_same_file(project, content):
    def read():
        requested = cell(project, "pip: [-r r.txt]").requested
        return requested.read, [(file.path, file.role, file.digest) for file in requested.files]

    project.write("r.txt", PLAIN)
    clean = read()
    assert clean[0] == (("pip", "numpy>=1.20"), ("constraints", "six<2"), ("pip", "pytest"))
    (project.root / "r.txt").write_bytes(content)
    assert read() == clean


def test_uv_gets_each_requirement_on_its_own_line_number(project):
    lines = ["# why", "a==1 \\", "  --hash=sha256:00  # pinned", "-e .", "torch>=1.8.*", "b#c"]
    project.write("r.txt", "\n".join(lines[:-1]))
    requested = cell(project, "pip: [--requirement=r.txt]").requested
    assert requested.files[0].lines == ("", "a==1 --hash=sha256:00", "", "", "torch>=1.8")
    assert requested.projects == (Project(".", editable=True),)


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("--extra-index-url https://example.com/simple", "under `indexes`"),
        ("-f wheels", "under `indexes`"),
        ("--no-binary a b", "not a package name"),
        ("-r r.txt", "includes itself"),
        ("-r gone.txt", "there is no file 'gone.txt'"),
        ("-r https://example.com/r.txt", "Save it in the project"),
        ("a @ https://example.com/a.whl", "cannot hold a URL"),
        ("git+https://example.com/a.git", "needs its name"),
        ("a @ git+https://me:secret@example.com/a.git", "cannot hold credentials"),
        ("horovod @ git+https://example.com/horovod.git", "Horovod is an axis"),
        ("a==${VERSION}", "variable"),
        ("a --config-settings=x=1", "'--config-settings'"),
        ("a; python_version ~= 'x'", "compares what it cannot"),
        ("numpy=1.2", "not a requirement"),
        ("-e ./more", "no folder with a pyproject.toml"),
        (".[tset]", "no extra tset"),
    ],
)
def test_what_a_lock_cannot_hold_is_refused_with_its_line(project, line, said):
    project.write("r.txt", f"six\n\n{line}\n")
    with pytest.raises(BadInput, match=rf"r\.txt:3: .*{said}") as raised:
        cell(project, "pip: [-r r.txt]")
    assert "secret" not in str(raised.value)


@pytest.mark.parametrize("key", ["pip", "extra-pip", "constraints", "overrides"])
@pytest.mark.parametrize("name", ["pins.txt", "more/test.txt", "./Dev.IN"])
def test_a_bare_file_name_gets_the_hint(project, key, name):
    with pytest.raises(BadInput, match=f"matrix.yaml:6: {key}: .*-r {name}"):
        project.matrix(f"baseline:\n  python: 3.8\n  torch: 2.0.0\n  {key}:\n  - six\n  - {name}")


def test_git_requirements_in_each_of_pips_spellings(project):
    entries = [
        "'A_b[x] @ git+https://example.com/a.git@v1#subdirectory=py'",
        "-e git+ssh://git@example.com/c.git#egg=c",
        "d @ git+https://example.com/d.git ; sys_platform == 'win32'",
    ]
    assert cell(project, f"pip: [{', '.join(entries)}]").requested.git == (
        GitRequirement("a-b", GitRef("https://example.com/a.git", "v1"), ("x",), "py"),
        GitRequirement("c", GitRef("ssh://git@example.com/c.git", "HEAD"), (), "."),
    )


def test_a_projects_extras_bring_what_has_to_be_compiled(project):
    found = cell(project, "controller: openmpi, pip: ['.[test-all]']")
    assert found.requested.projects == (Project(".", ("test-all",)),)
    assert found.packages["mpi4py"].version == "3.1.4"
    assert [(git.distribution, git.overrides) for git in found.requested.git] == [("lib", True)]


def test_mpi4py_under_pip_is_the_axis_but_renames_no_cell(project):
    matrix = project.matrix("""
        baseline: {python: 3.8, torch: 2.0.0}
        cells:
          - {controller: [gloo, mpich], pip: [mpi4py==3.1.4]}
          - {controller: openmpi, pip: ["mpi4py; python_version < '3'"]}
    """)
    (chosen,) = select(matrix, ["mpi4py=3.1.4"])
    assert chosen.name == "test-cpu-mpich-py3_8-torch2_0_0"
    moved = vary(matrix, chosen, {"mpi4py": "3.1.6"})
    assert (moved.packages["mpi4py"].version, moved.requested.plain) == ("3.1.6", ())


def test_the_new_values_and_their_names(project):
    matrix = project.matrix("""
        packages: {ops: {compile: {after: [torch]}}}
        baseline: {python: 3.8, torch: 2.0.0, pip: [a], extra-pip: [b]}
        cells:
          - {}
          - {extra-pip: [numpy<2]}
          - {resolution: Lowest, pip: [c]}
          - {horovod: none, torch: none}
          - {python: existing, torch: Existing}
          - {ops: [{path: csrc}, {git: "https://example.com/ops.git", ref: v1}]}
    """)
    assert [each.name.removeprefix("test-cpu-gloo-") for each in matrix.cells] == [
        "py3_8-torch2_0_0",
        "py3_8-torch2_0_0-with_numpy_lt2",
        "py3_8-torch2_0_0-lowest",
        "py3_8-hvd_none",
        "py_existing-torch_existing",
        "py3_8-torch2_0_0-ops_csrc",
        "py3_8-torch2_0_0-ops_git_v1",
    ]
    asked = [each.requested.written("pip") for each in matrix.cells[:3]]
    assert asked == [["a", "b"], ["a", "b", "numpy<2"], ["c", "b"]]
    assert select(matrix, ["ops=path"])[0].packages["ops"].source == Checkout("csrc")
    for selector in ("resolution=lowest", "horovod=none", "torch=existing", "python=existing"):
        assert len(select(matrix, [selector])) == 1
    assert [matrix.place(matrix.cells[2], key) for key in ("pip", "torch", "apt")] == [
        "matrix.yaml:7",
        "matrix.yaml:3",
        "matrix.yaml:7",
    ]


@pytest.mark.parametrize(
    ("settings", "top", "said"),
    [
        ("ray: existing", "", "Set `python: existing`"),
        ("ray: {path: x}", "", "give ray a `compile`"),
        ("", "packages: {a: {compile: {after: b}}, b: {compile: {after: a}}}", "in a circle"),
        ("", "packages: {torch: {compile: {}}}", "installed from its wheel"),
        ("pip: ['torch @ git+https://example.com/t.git']", "", "as an axis and from git"),
        ("conda: [bioconda::x]", "", "not a package of conda-forge"),
        ("constraints: [.]", "", "a folder is no constraint"),
    ],
)
def test_what_cannot_work_is_refused(project, settings, top, said):
    with pytest.raises(BadInput, match=said):
        cell(project, settings, top)


def test_conda_specs_in_the_spelling_of_conda_install(project):
    found = cell(project, "conda: [UCX, ffmpeg=6.1, 'git >= 2', 'conda-forge::x==1', y=1=b]")
    assert found.conda == ("ucx", "ffmpeg 6.1.*", "git >=2", "x ==1", "y 1.* b")
