"""`init` in a folder that already holds a project."""

import pytest

from hvd_ci.cli.main import run
from hvd_ci.matrix.axes import Checkout
from hvd_ci.matrix.load import load_matrix

PYPROJECT = """
[project]
name = "mine"
requires-python = ">=3.11"
dependencies = ["torch>=2.2,<2.5"]
optional-dependencies = {test = ["mock"], dev = ["ruff"], gpu = ["tensorflow"]}
"""


@pytest.fixture
def init(tmp_path):
    def init(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        assert run(["init", str(tmp_path)]) == 0
        matrix = load_matrix(tmp_path)
        assert not matrix.warnings
        assert str(tmp_path) not in matrix.path.read_text()
        return matrix

    return init


def test_the_matrix_names_the_projects_files(init, capsys):
    names = ["requirements.txt", "requirements.in", "requirements-dev.txt", "constraints.txt"]
    names += ["requirements/test.txt", "requirements/docs.txt", "tests/unit/test_a.py"]

    matrix = init({"pyproject.toml": PYPROJECT, **dict.fromkeys(names, "")})

    (cell,) = matrix.cells
    assert cell.name == "test-cpu-gloo-py3_11-torch2_4_1"
    assert cell.pip == (".[test]", "-r requirements.txt", "-r requirements/test.txt")
    assert (cell.constraints, cell.as_of) == (("-c constraints.txt",), "none")
    assert matrix.suites[1].pytest == ("tests",)
    assert "# - -r requirements/docs.txt" in matrix.path.read_text()
    said = capsys.readouterr().out
    assert "found the project in pyproject.toml, with its extra test\n" in said
    assert "found constraints.txt\n" in said


@pytest.mark.parametrize(
    ("files", "pip"),
    [
        ({"requirements_dev.txt": "six"}, ["-r requirements_dev.txt"]),
        ({"pyproject.toml": "[tool.ruff]", "requirements.in": "six"}, ["-r requirements.in"]),
        ({"setup.py": "x = {}\nx['dev'] = f()\nsetup(extras_require=x)"}, [".[dev]"]),
        ({"setup.py": "print 1", "setup.cfg": "[options.extras_require]\ntests=a"}, [".[tests]"]),
        (
            {"pyproject.toml": "[dependency-groups]\na=['x']\ntest=['y', {include-group='a'}]"},
            ["y", "x"],
        ),
        (
            {"pyproject.toml": "[tool.poetry]\npackage-mode=false\ndependencies={x='^0.2.1'}"},
            ["x>=0.2.1,<0.3"],
        ),
    ],
)
def test_other_layouts(init, files, pip):
    assert list(init(files).baseline.pip) == pip


@pytest.mark.parametrize(
    ("requirements", "expected"),
    [
        ("tensorflow", {"python": "3.10", "tensorflow": "tensorflow==2.15.1", "torch": None}),
        ("tensorflow-cpu==2.4.1", {"python": "3.8", "tensorflow": "tensorflow-cpu==2.4.1"}),
        ("tensorflow\nnumpy>=2", {"tensorflow": "tensorflow==2.18.1"}),
        ("keras<2.12", {"tensorflow": "tensorflow==2.11.0", "torch": None}),
        ("torchvision==0.9.1", {"python": "3.9", "torch": "1.8.1"}),
        ("torch==2.0.1+cpu\nmxnet", {"torch": "2.0.1+cpu", "mxnet": "mxnet==1.9.1"}),
        ("horovod[pytorch]==0.26.0", {"horovod": "0.26.0", "torch": "1.13.1"}),
        ("torch<2.1\ntensorflow; sys_platform=='darwin'", {"torch": "2.0.1", "tensorflow": None}),
        ("mpi4py==3.1.4", {"controller": "openmpi-gloo", "mpi4py": "mpi4py==3.1.4"}),
        ("mxnet\nsix; python_version~='x'", {"mxnet": "mxnet==1.9.1"}),
        ("torch>=99", {"torch": "torch>=99"}),
    ],
)
def test_the_baseline_agrees_with_the_requirements(init, requirements, expected):
    (cell,) = init({"requirements.txt": requirements}).cells

    assert {axis: cell.axes[axis] for axis in expected} == expected
    assert not cell.refused


def test_a_constraint_limits_a_framework_but_brings_none(init):
    cell = init({"requirements.txt": "torch", "constraints.txt": "torch<2\nmxnet<2"}).baseline

    assert (cell.frameworks, cell.axes["torch"]) == (("torch",), "1.13.1")


@pytest.mark.parametrize(
    ("files", "python"),
    [
        ({"setup.py": "setup(python_requires='>=3.6.*,<3.9')"}, "3.8"),
        ({"setup.py": "setup(classifiers=['Programming Language :: Python :: 3.9'])"}, "3.9"),
        ({"setup.py": "", "setup.cfg": "[options]\npython_requires = ==3.11.4"}, "3.11.4"),
        ({"pyproject.toml": "[tool.poetry.dependencies]\npython = '~3.12'"}, "3.12"),
        ({"pyproject.toml": PYPROJECT, ".python-version": "3.12.1"}, "3.12"),
        ({"pyproject.toml": PYPROJECT, ".python-version": "3.8"}, "3.11"),
    ],
)
def test_the_python_is_one_that_the_project_allows(init, files, python):
    assert init(files).baseline.python == python


def test_what_cannot_agree_is_said(init, capsys):
    init({"setup.py": "setup(python_requires='<3', install_requires=['torch==1.8.1'])"})

    said = capsys.readouterr().out
    assert "no Python that init knows is <3" in said
    assert "no release for torch==1.8.1 that suits Python 3.10" in said


def test_a_file_that_the_matrix_would_refuse_stays_in_a_comment(init, capsys):
    matrix = init({"requirements.txt": "mxnet\n--extra-index-url https://me:secret@example.com"})

    assert (matrix.baseline.pip, matrix.baseline.frameworks) == ((), ("mxnet",))
    for text in (matrix.path.read_text(), capsys.readouterr().out):
        assert "requirements.txt:2: the option '--extra-index-url'" in text
        assert "secret" not in text
    assert "# - -r requirements.txt" in matrix.path.read_text()


@pytest.mark.parametrize(
    "pyproject",
    [
        "[project",
        "project = 1",
        "[project]\nname = 'a'\ndependencies = ['not one']\nrequires-python = 3",
        "[project]\nname = 1\ndependencies = ['a']\noptional-dependencies = 2",
        '[dependency-groups]\ntest = ["a\\nb: c", "x @ https://example.com/x.whl"]',
    ],
)
def test_a_broken_pyproject_still_gives_a_matrix(init, capsys, pyproject):
    matrix = init({"pyproject.toml": pyproject, "requirements.txt": "six"})

    assert matrix.baseline.pip == ("-r requirements.txt",)
    assert "left  in a comment" in capsys.readouterr().out


def test_a_horovod_checkout_is_built_and_not_installed(init):
    setup = "tests = ['mock']\nsetup(name='horovod', extras_require={'test': tests})"

    cell = init({"setup.py": setup, "horovod/__init__.py": ""}).baseline

    assert (cell.horovod, cell.pip) == (Checkout("."), ("mock",))


@pytest.mark.parametrize(
    ("files", "limits"),
    [
        ({"setup.py": "setup()", "requirements.txt": "torch==1.8.*"}, ()),
        (
            {"setup.py": "setup()", "requirements.txt": "torch>=1.8.*"},
            ("setuptools<66", "wheel<0.39"),
        ),
        ({"requirements.txt": "torch>=1.8.*"}, ()),
        ({"setup.py": "from pkg_resources import parse_requirements"}, ("setuptools<81",)),
    ],
)
def test_an_old_setup_script_gets_a_setuptools_that_runs_it(init, files, limits):
    assert init(files).baseline.build_constraints == limits


def test_a_project_that_compiles_is_told_where_to_say_so(init, capsys):
    init({"setup.py": "setup(ext_modules=extensions())"})

    assert "under `packages` with a `compile`" in capsys.readouterr().out


def test_the_old_name_of_scikit_learn_is_kept_installable(init):
    assert init({"requirements.txt": "sklearn"}).baseline.constraints == ("sklearn==0.0",)
