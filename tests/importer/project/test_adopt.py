"""`init` in a folder that holds a project, with real uv on a loopback index."""

import subprocess

import pytest

from hvd_ci.cli.main import run
from hvd_ci.importer.project.environment_yml import read_environment
from hvd_ci.importer.project.model import Account
from hvd_ci.lock.solvers.uv import UvCompile
from hvd_ci.matrix.axes import Checkout
from hvd_ci.support.errors import Unavailable
from tests.index_server import PYTHON

TESTS = {"tests/test_a.py": "def test_a(): pass"}


def axes(cell, *names):
    return tuple(cell.axes[name] for name in names)


def test_a_project_gets_no_horovod_and_no_torch_that_it_does_not_use(init):
    done = init({"requirements.txt": "six", **TESTS})

    assert axes(done.cell, "horovod", "torch", "controller") == (None, None, "gloo")
    assert [suite.pytest for suite in done.matrix.suites] == [("tests",)]
    assert done.locks
    assert "hvd-ci lock" not in done.said
    assert "git add matrix.yaml noxfile.py images" in done.said


@pytest.mark.parametrize("name", ["images/logo.png", "results/table.csv"])
def test_folders_that_the_project_uses_are_left_to_it(init, name):
    done = init({"requirements.txt": "six", name: ""})

    assert list(done.matrix.root.glob(".hvd-ci/images/*/lock.*.json"))
    assert "git add matrix.yaml noxfile.py .hvd-ci/images" in done.said
    assert done.locks


def test_an_indirect_requirement_chooses_the_framework_and_its_release(init, index):
    for version in ("2.3.0", "2.4.0", "2.5.0"):
        index.add("torch", version)
    index.add("models", "1", requires=["torch<2.5"])

    done = init({"requirements.txt": "models"})

    assert (axes(done.cell, "horovod", "torch"), done.locks) == ((None, "2.4.0"), True)


def test_mpi4py_brings_an_mpi(init, index):
    index.add("mpi4py", "4.1.2")
    index.add("solver", "1", requires=["mpi4py"])

    done = init({"requirements.txt": "solver"})

    assert (axes(done.cell, "horovod", "controller"), done.locks) == ((None, "openmpi"), True)


def test_a_cpu_cell_takes_the_cpu_build(init, index):
    index.add("torch", "2.4.0")
    served = index.pages["torch"]
    index.pages["torch"] = [*served]

    def with_cpu_build(*_):
        if len(index.pages["torch"]) == len(served):
            index.add("torch", "2.4.0+cpu")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(UvCompile, "use_pytorch_index", with_cpu_build)
        done = init({"requirements.txt": "torch"})

    assert (done.cell.axes["torch"], done.locks) == ("2.4.0+cpu", True)


def test_without_pytorchs_index_it_takes_the_usual_build(init, index, monkeypatch):
    def refuse(*_):
        raise Unavailable("an index does not answer")

    index.add("torch", "2.4.0")
    monkeypatch.setattr(UvCompile, "use_pytorch_index", refuse)

    done = init({"requirements.txt": "torch"})

    assert (done.cell.axes["torch"], done.locks) == ("2.4.0", True)
    assert "PyTorch's index, which does not answer" in done.said


@pytest.fixture
def old_horovods(index):
    for version, day in (
        ("0.20.3", "2020-10-01"),
        ("0.23.0", "2021-10-01"),
        ("0.24.0", "2022-03-01"),
    ):
        index.add("horovod", version, day)
        index.add_source("horovod", version, day)
    for version, day in (("1.4.0", "2020-01-01"), ("1.9.0", "2021-06-01"), ("2.4.0", "2024-07-01")):
        index.add("torch", version, day)
    index.add("tensorflow", "2.15.1")


@pytest.mark.usefixtures("old_horovods")
@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"requirements.txt": "horovod"}, ("0.28.1", "2.4.0", None)),
        ({"requirements.txt": "horovod\ntorch==1.4.0"}, ("0.23.0", "1.4.0", None)),
        ({"requirements.txt": "horovod==0.20.*"}, ("0.20.3", "1.9.0", None)),
        ({"train.py": "import horovod.keras as hvd"}, ("0.28.1", None, "tensorflow==2.15.1")),
    ],
)
def test_horovod_and_its_framework_suit_each_other(init, files, expected):
    done = init(files)

    assert (axes(done.cell, "horovod", "torch", "tensorflow"), done.locks) == (expected, True)


def test_the_python_is_one_that_the_pins_have_wheels_for(init, index):
    index.add("old", "1", tag=f"cp{PYTHON.replace('.', '')}-none-manylinux2014_x86_64")
    index.add("old", "1", tag=f"cp{PYTHON.replace('.', '')}-none-manylinux2014_aarch64")
    index.add_source("old", "1")

    assert init({"requirements.txt": "old==1", ".python-version": "3.7"}).cell.python == PYTHON


WORKFLOW = """
jobs:
  test:
    strategy:
      matrix: {python: [3.9, 3.10], torch: [2.3.0, 2.4.0, 9.0], include: [{six: "1.0"}]}
    steps: [{run: pytest}, {run: mpirun -np 2 pytest}]
"""


def test_the_cells_are_those_of_the_workflow_that_lock(init, index):
    index.add("torch", "2.3.0")
    index.add("torch", "2.4.0")

    done = init({"requirements.txt": "torch\nsix", ".github/workflows/ci.yml": WORKFLOW, **TESTS})

    assert [axes(cell, "python", "torch") for cell in done.matrix.cells] == [
        ("3.10", "2.4.0"),
        ("3.10", "2.3.0"),
        ("3.9", "2.4.0"),
        ("3.9", "2.3.0"),
    ]
    assert {cell.extra_pip for cell in done.matrix.cells} == {("six==1.0",)}
    assert [suite.ranks for suite in done.matrix.suites if suite.pytest] == [1, 2]
    assert "with Python 3.9, torch==9.0, six==1.0. It does not lock" in done.said
    assert done.locks


def test_a_conda_environment(init, index):
    for version in ("1.8.0", "1.8.1", "1.9.0"):
        index.add("torch", version)
    for name in ("mock", "ffmpeg", "stranger"):
        index.add(name, "1")
    listed = "python=3.8, pytorch::pytorch=1.8, cudatoolkit, mpich=3, six, ffmpeg, stranger"

    text = f"channels: [defaults, ours]\ndependencies: [{listed}, {{pip: [mock]}}]"

    done = init({"environment.yml": text})

    assert axes(done.cell, "python", "torch", "controller") == ("3.8", "1.8.1", "mpich")
    assert (done.cell.pip, done.cell.conda) == (("torch==1.8.*", "six", "mock"), ("ffmpeg",))
    assert "environment.yml: stranger" in done.said
    assert "environment.yml: the channel ours, the version of mpich." in done.said
    assert done.locks


@pytest.mark.parametrize(
    ("spec", "python"),
    [("<3.11", "3.10"), ("<3.11.5", "3.11"), ("<=3.11", "3.11"), (">=3.9,<3.12", "3.9"), ("", "")],
)
def test_the_python_of_an_environment_meets_its_bound(init, write, spec, python):
    folder = write({"environment.yml": f"dependencies: ['python{spec}']"})

    assert read_environment(folder, Account()).variants[0].python == python


def test_what_an_environment_installs_as_editable_is_kept(init, write):
    folder = write({"environment.yml": "dependencies: [{pip: ['-e .[gpu]', -e ., -e ./sub]}]"})

    setup = read_environment(folder, Account())

    assert (setup.extras, setup.pip) == (["gpu"], ["-e ./sub"])


def test_what_ci_installs_from_an_address_is_named_without_its_token(init):
    script = "pip install git+https://me:secret@example.com/fork.git && pytest"

    done = init({".github/workflows/ci.yml": f"jobs: {{a: {{steps: [{{run: '{script}'}}]}}}}"})

    assert "example.com/fork.git" in done.said
    assert "secret" not in done.said + done.matrix.path.read_text()


def test_a_tox_environment_with_its_own_file_in_a_project_that_does_not_resolve(init):
    tox = "[tox]\nenvlist = py39, py310\n[testenv]\ndeps = py39: -r old.txt"

    done = init({"tox.ini": tox, "old.txt": "six", "requirements.txt": "six>9"})

    assert [cell.extra_pip for cell in done.matrix.cells] == [(), ("-r old.txt",)]


def test_a_project_that_a_matrix_refuses_gets_all_its_entries_and_the_remedy(init, write, capsys):
    project = "[project]\nname = 'a'\noptional-dependencies = {test = ['six']}\n"
    index = "[[tool.uv.index]]\nname = 'ours'\nurl = 'https://example.com/simple'"
    folder = write({"pyproject.toml": project + index, "requirements.txt": "six"})

    assert run(["init", str(folder), "--ci", "none"]) == 0

    assert "Correct the project: pyproject.toml:6: " in capsys.readouterr().out
    assert '- ".[test]"\n    - -r requirements.txt\n' in (folder / "matrix.yaml").read_text()


def test_a_signed_commit_under_gits_show_signature(init, write):
    def git(*words, stdin=""):
        command = ["git", "-C", write({"requirements.txt": "six"}), *words]
        return subprocess.check_output(command, input=stdin, text=True).strip()

    git("init", "-q")
    git("config", "log.showSignature", "true")
    who = "A <a@example.com> 1600000000 +0000"
    signature = "-----BEGIN SSH SIGNATURE-----\n x\n -----END SSH SIGNATURE-----"
    commit = f"tree {git('mktree')}\nauthor {who}\ncommitter {who}\ngpgsig {signature}\n\nStart\n"
    git("update-ref", "HEAD", git("hash-object", "-w", "-t", "commit", "--stdin", stdin=commit))

    assert init({}).locks


def test_a_python_that_no_cell_can_have_gives_way_to_the_nearest(init):
    done = init({"environment.yml": "dependencies: [python=3.6, six]"})

    assert (done.cell.python, done.locks) == ("3.7", True)
    assert "other versions than the project names" in done.said


def test_of_a_file_that_a_matrix_would_refuse_the_rest_is_used(init):
    done = init({"requirements.txt": "six\nx @ https://me:secret@example.com/x.whl"})

    assert (done.cell.pip, done.locks) == (("six",), True)
    assert "  requirements.txt:2: " in done.said
    assert "secret" not in done.said + done.matrix.path.read_text()


def test_tools_that_do_not_resolve_are_left_out_by_name(init):
    files = {"requirements-dev.txt": "six>9", "requirements/dev.txt": "six"}

    done = init({"requirements.txt": "six", **files})

    assert set(done.cell.pip) == {"-r requirements.txt", "-r requirements/dev.txt"}
    assert done.locks
    assert "goes without requirements-dev.txt" in done.said


def test_a_build_that_fails_alike_under_three_pythons_is_tried_only_under_the_oldest(init, index):
    index.add_source("broken", "1")
    tried = []

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("hvd_ci.support.progress.step", lambda _, text: tried.append(text))
        done = init({"requirements.txt": "broken"})

    assert [text.split()[-1] for text in tried] == ["3.12", "3.11", "3.13", "3.7"]
    assert not done.locks
    assert "broken==1" in done.said


def test_a_project_that_does_not_resolve_stays_in_the_matrix(init, index):
    index.add("torch", "2.4.0")

    done = init({"requirements.txt": "torch\nsix>9", ".python-version": "3.9"})

    assert (done.cell.pip, done.cell.axes["torch"]) == (("-r requirements.txt",), "torch")
    assert (done.cell.python, done.locks) == ("3.9", False)
    assert "does not lock yet" in done.said
    assert "six>9" in done.said
    assert "  hvd-ci lock\n" in done.said


def test_with_no_network_the_versions_are_left_to_lock(init, index):
    index.outage = 10**6

    done = init({"requirements.txt": "horovod==0.27.0\ntensorflow<2.12"})

    assert axes(done.cell, "horovod", "tensorflow") == ("0.27.0", "tensorflow")
    assert "does not answer" in done.said


@pytest.mark.parametrize(
    "pyproject",
    ["[project", "project = 1", '[dependency-groups]\ntest = ["a\\nb: c"]'],
)
def test_a_broken_pyproject_is_named_and_the_rest_is_used(init, pyproject):
    done = init({"pyproject.toml": pyproject, "requirements.txt": "six"})

    assert done.cell.pip == ("-r requirements.txt",)
    assert "pyproject.toml" in done.said.partition("Not used:")[2]


def test_a_horovod_checkout_is_built_and_not_installed(init):
    setup = "tests = ['mock']\nsetup(name='horovod', extras_require={'test': tests})"

    cell = init({"setup.py": setup, "horovod/__init__.py": ""}).cell

    assert (cell.horovod, cell.pip) == (Checkout("."), ("mock",))


BACKEND = """
import pathlib, subprocess, zipfile
{top}
METADATA = "Metadata-Version: 2.1\\nName: Demo\\nVersion: 1\\nRequires-Dist: six\\n"
METADATA += "Provides-Extra: test\\nRequires-Dist: mock; extra == 'test'\\n"
def prepare_metadata_for_build_wheel(folder, config_settings=None):
    (info := pathlib.Path(folder, "demo-1.dist-info")).mkdir()
    (info / "METADATA").write_text(METADATA)
    return info.name
def build_wheel(folder, config_settings=None, metadata_directory=None):
    pathlib.Path("litter").touch()
    {build}
    with zipfile.ZipFile(f"{{folder}}/demo-1-{tag}.whl", "w") as wheel:
        wheel.writestr("demo-1.dist-info/METADATA", METADATA)
    return "demo-1-{tag}.whl"
"""
PYPROJECT = """
[build-system]
requires = []
build-backend = "backend"
backend-path = ["."]
[project]
name = "demo"
version = "1"
dynamic = ["dependencies", "optional-dependencies"]
"""


@pytest.mark.parametrize(
    ("backend", "after"),
    [
        ({}, None),
        ({"build": "subprocess.run(['g++', 'a.cpp'], check=True)"}, ()),
        ({"build": "subprocess.run(['mpicc', 'a.c'])"}, ("mpi",)),
        ({"tag": "py3-none-linux_x86_64"}, ()),
        ({"top": "import torch", "build": "subprocess.run(['cc'])"}, ("torch",)),
    ],
)
def test_the_backend_says_whether_the_project_compiles_and_after_what(init, index, backend, after):
    for name in ("mock", "numpy"):
        index.add(name, "1")
    index.add("torch", "2.4.0")
    text = BACKEND.format(**{"top": "", "build": "", "tag": "py3-none-any", **backend})

    done = init({"pyproject.toml": PYPROJECT, "backend.py": text})

    kind = done.matrix.catalog.kinds.get("demo")
    assert (kind and tuple({*kind.compile.after})) == after
    assert done.cell.pip == (".[test]",)
    assert done.cell.controller.has_mpi == (after == ("mpi",))
    assert done.cell.axes["torch"] == ("2.4.0" if after == ("torch",) else None)
    assert done.locks
    assert not (done.matrix.root / "litter").exists()


@pytest.mark.parametrize("name", ["3d_ops", "x_ops", "tags"])
def test_a_compiled_project_whose_name_no_axis_can_have(init, index, name):
    index.add("mock", "1")
    text = BACKEND.format(top="", build="", tag="py3-none-linux_x86_64").replace("Demo", "demo")
    files = {"pyproject.toml": PYPROJECT, "backend.py": text}

    done = init({path: each.replace("demo", name) for path, each in files.items()})

    assert done.matrix.catalog.kinds["project"].distribution == name.replace("_", "-")
    assert done.locks
