"""What `init` takes from a project's files, before anything is resolved."""

import pytest

from hvd_ci.importer.project.code import read_code
from hvd_ci.importer.project.entries import Entries
from hvd_ci.importer.project.metadata import read_metadata
from hvd_ci.importer.project.model import Account, Setup
from hvd_ci.importer.project.pythons import allowed_pythons

PYPROJECT = """
[project]
name = "mine"
requires-python = ">=3.11"
dependencies = ["six"]
optional-dependencies = {test = ["mock"], dev = ["ruff"], gpu = ["tensorflow"]}
"""
TEST = "def test_a(): pass"


@pytest.fixture
def read(write):
    def read(files, *setups):
        folder, account = write(files), Account()
        listed = Entries(folder, read_metadata(folder, account), setups, account).listed
        by_key = {e.key: [each.text for each in listed if each.key == e.key] for e in listed}
        return by_key, account

    return read


def test_the_entries_name_the_projects_files(read):
    names = ["requirements.txt", "requirements.in", "requirements-dev.txt", "constraints.txt"]
    names += ["requirements/test.txt", "requirements/docs.txt", "uv.lock"]

    entries, account = read({"pyproject.toml": PYPROJECT, **dict.fromkeys(names, "")})

    assert entries == {
        "pip": [".", ".[test]", "-r requirements.txt", "-r requirements/test.txt"],
        "constraints": ["-c constraints.txt"],
    }
    unused = "\n".join(account.unused)
    for name in ("requirements/docs.txt", "requirements-dev.txt", "the extras dev, gpu", "uv.lock"):
        assert name in unused


@pytest.mark.parametrize(
    ("files", "pip"),
    [
        ({"requirements_dev.txt": "six"}, ["-r requirements_dev.txt"]),
        ({"Requirement.txt": "six"}, ["-r Requirement.txt"]),
        ({"pyproject.toml": "[tool.ruff]", "requirements.in": "six"}, ["-r requirements.in"]),
        ({"setup.py": "x = {}\nx['dev'] = f()\nsetup(extras_require=x)"}, [".", ".[dev]"]),
        (
            {"setup.py": "print 1", "setup.cfg": "[options.extras_require]\ntests=a"},
            [".", ".[tests]"],
        ),
        ({"pyproject.toml": "[dependency-groups]\ndev=['x']\nTest=['y']"}, ["--group Test"]),
        ({"pyproject.toml": "[tool.uv]\ndev-dependencies=['x']"}, ["--group dev"]),
        (
            # A backend takes no extras from setup.py unless pyproject.toml lets it.
            {
                "pyproject.toml": "[project]\nname='a'",
                "setup.py": "setup(extras_require={'test':[]})",
            },
            ["."],
        ),
    ],
)
def test_other_layouts(read, files, pip):
    assert read(files)[0]["pip"] == pip


@pytest.mark.parametrize(
    ("dependency", "pip"),
    [
        ("'^0.2.1'", ["x>=0.2.1,<0.3"]),
        ("{version='~1.2', extras=['a']}", ["x[a]>=1.2,<1.3"]),
        ("{version='1', optional=true}", []),
        ("{git='https://example.com/x.git', tag='v1'}", ["x @ git+https://example.com/x.git@v1"]),
        (
            "[{version='1', python='<3.9'}, {version='2', platform='linux'}]",
            ['x==1; python_version < "3.9"', 'x==2; sys_platform == "linux"'],
        ),
    ],
)
def test_poetrys_dependencies_are_spelt_for_pip(read, dependency, pip):
    text = f"[tool.poetry]\npackage-mode=false\n[tool.poetry.dependencies]\nx={dependency}"

    assert read({"pyproject.toml": text})[0].get("pip", []) == pip


def test_a_source_of_poetrys_is_named(read):
    text = "[tool.poetry.group.test.dependencies]\nx={version='1', source='ours'}"

    assert "takes x from ours" in read({"pyproject.toml": text})[1].todo[0]


def test_a_refused_file_keeps_its_folders_and_forks_and_names_each_mistake(read):
    fork = "fork[a] @ git+https://example.com/f.git@v1#subdirectory=py"
    lines = ["--pre", fork, "-e .", "-e ./sub", "--no-binary six", "x==${V}"]
    files = {"requirements.txt": "\n".join(lines), "sub/setup.py": "", "setup.py": ""}

    entries, account = read(files)

    assert entries["pip"] == [".", "./sub", fork, "--no-binary six"]
    assert "requirements.txt:1: " in account.todo[0]
    assert "requirements.txt:6: " in account.todo[0]


def test_ci_chooses_the_extras_and_adds_what_it_installs(read):
    setup = Setup("CI", pip=["six", "pytest-mock", "-r missing.txt"], extras=["gpu"])

    entries, account = read({"pyproject.toml": PYPROJECT}, setup)

    assert entries["pip"] == [".", ".[test]", ".[gpu]", "pytest-mock"]
    assert "there is no file 'missing.txt'" in account.unused[0]


@pytest.mark.parametrize(
    ("files", "limits"),
    [
        ({"setup.py": "setup()", "requirements.txt": "torch==1.8.*"}, None),
        (
            {"setup.py": "setup()", "requirements.txt": "torch>=1.8.*"},
            ["setuptools<66", "wheel<0.39"],
        ),
        ({"requirements.txt": "torch>=1.8.*"}, None),
        ({"setup.py": "from pkg_resources import parse_requirements"}, ["setuptools<81"]),
    ],
)
def test_an_old_setup_script_gets_a_setuptools_that_runs_it(read, files, limits):
    assert read(files)[0].get("build-constraints") == limits


def test_the_old_name_of_scikit_learn_is_kept_installable(read):
    assert read({"requirements.txt": "sklearn"})[0]["constraints"] == ["sklearn==0.0"]


@pytest.mark.parametrize(
    ("files", "pythons"),
    [
        ({"setup.py": "setup(python_requires='>=3.6.*,<3.9')"}, ["3.8", "3.7"]),
        ({"setup.py": "setup(classifiers=['Programming Language :: Python :: 3.9'])"}, ["3.9"]),
        ({"setup.py": "setup(classifiers=['Programming Language :: Python :: 3.5'])"}, ["3.7"]),
        ({"setup.py": "", "setup.cfg": "[options]\npython_requires = ==3.11.4"}, ["3.11.4"]),
        ({"pyproject.toml": "[tool.poetry.dependencies]\npython = '~3.10'"}, ["3.10"]),
        ({"pyproject.toml": PYPROJECT}, ["3.12", "3.11", "3.13", "3.14"]),
        ({"pyproject.toml": PYPROJECT, ".python-version": "3.13.1"}, ["3.13", "3.12"]),
        ({"pyproject.toml": PYPROJECT, ".python-version": "3.8"}, ["3.11"]),
    ],
)
def test_the_projects_own_pythons_are_tried_first(write, files, pythons):
    folder = write(files)

    allowed = allowed_pythons(folder, read_metadata(folder, Account()), [])

    assert allowed[: len(pythons)] == pythons


@pytest.mark.parametrize(
    ("files", "paths"),
    [
        ({"tests/unit/test_a.py": TEST, "examples/test_b.py": TEST}, ["tests"]),
        ({"pkg/tests/a_test.py": TEST, "tools/test_net.py": "main()"}, ["pkg"]),
        ({"third_party/x/test_a.py": TEST, ".venv/test_a.py": TEST}, []),
        (
            {
                "pytest.ini": "[pytest]\ntestpaths = a b b/test_b.py",
                "b/test_b.py": TEST,
                "test/test_a.py": TEST,
            },
            ["b"],
        ),
    ],
)
def test_the_suite_has_the_folders_that_hold_tests(write, files, paths):
    folder = write(files)

    assert read_code(folder).test_paths(read_metadata(folder, Account()).test_paths) == paths
