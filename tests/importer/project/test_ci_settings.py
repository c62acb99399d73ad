"""What `init` takes from a project's workflows and from tox's settings."""

import pytest

from hvd_ci.importer.project.commands import read_script
from hvd_ci.importer.project.model import Account, Setup, Variant
from hvd_ci.importer.project.tox import read_tox
from hvd_ci.importer.project.workflows import read_workflows


def workflow(matrix, steps="[{run: pytest}]", on="push"):
    return f"on: {on}\njobs:\n  test:\n    strategy:\n      matrix: {matrix}\n    steps: {steps}\n"


@pytest.fixture
def read(write):
    def read(text, **more):
        files = {f".github/{name}.yml": each for name, each in more.items()}
        folder, account = write({".github/workflows/ci.yml": text, **files}), Account()
        return read_workflows(folder, {"jax"}, account), "\n".join(account.unused)

    return read


@pytest.mark.parametrize(
    ("matrix", "variants"),
    [
        ("{python-version: [3.9, 3.10]}", ["Python 3.9", "Python 3.10"]),
        ("{python: [2.7, 3.9, 3.14-dev]}", ["Python 3.9", "Python 3.14"]),
        ("{runner: [big-machine], python: [3.9]}", ["Python 3.9"]),
        ("{py: [py39, pypy3.9, 3.13t]}", ["Python 3.9"]),
        ("{os: [macos-14, ubuntu-24.04, windows-2022], python: [3.9]}", ["Python 3.9"]),
        (
            "{python: [3.9, 3.10], pytorch: [1.11.0, 1.12.1], "
            "exclude: [{python: 3.10, pytorch: 1.11.0}]}",
            [
                "Python 3.9, torch==1.11.0",
                "Python 3.9, torch==1.12.1",
                "Python 3.10, torch==1.12.1",
            ],
        ),
        (
            "{mpi: [mpich], include: [{jax-version: latest}, {mpi: Open-MPI, jax-version: 0.6.0}]}",
            ["mpich", "openmpi, jax==0.6.0"],
        ),
        ("{python: [3.9], include: [{python: 3.9, tf: '<2.9'}]}", ["Python 3.9, tensorflow<2.9"]),
        ("{deps: ['torch==2.4.1 torchvision==0.19.1']}", ["torch==2.4.1, torchvision==0.19.1"]),
        ("{env: [{python: 3.9, horovod: 0.28.1}]}", ["Python 3.9, horovod==0.28.1"]),
    ],
)
def test_a_job_matrix_is_expanded_as_github_does(read, matrix, variants):
    assert [*map(str, read(workflow(matrix))[0].variants)] == variants


def test_a_key_means_the_package_that_a_step_pins_with_it(read):
    steps = "\n      - run: pip install timm==${{ matrix.lib }} && pytest"

    setup, _ = read(workflow("{lib: [0.9.2]}", steps))

    assert (setup.variants, setup.pip) == ([Variant(pins=("timm==0.9.2",))], [])
    assert setup.unused == []


def test_the_workers_of_xdist_are_no_ranks(read):
    steps = "\n      - run: pytest -n ${{ matrix.n }}"

    assert read(workflow("{n: [2, 4]}", steps))[0].ranks == [1]


@pytest.mark.parametrize(
    ("condition", "pip"),
    [
        ("matrix.python == 3.9", []),
        ("runner.os == 'Windows'", []),
        ("runner.os == 'Linux'", ["a<2"]),
    ],
)
def test_what_only_some_jobs_install_is_not_for_every_cell(read, condition, pip):
    steps = f'[{{run: pip install "a<2", if: {condition}}}, {{run: pytest}}]'

    setup, _ = read(workflow("{python: [3.9, 3.10]}", steps))

    assert (setup.pip, setup.unused) == (pip, [] if pip else ["a<2"])


def test_a_job_with_pythons_that_init_cannot_follow_is_named(read):
    setup, unused = read(workflow("{python-version: [3.9]}", "[{run: make test}]"))

    assert setup is None
    assert "test in ci.yml" in unused


def test_a_computed_key_is_named(read):
    assert "the key python" in read(workflow("{python: '${{ fromJSON(inputs.all) }}'}"))[1]


def test_a_key_can_be_the_number_of_ranks(read):
    steps = "\n      - run: mpiexec -n ${{ matrix.n }} pytest --with-mpi"

    setup, unused = read(workflow("{n: [2, 4]}", steps))

    assert (setup.ranks, setup.options, unused) == ([2, 4], ["--with-mpi"], "")


def test_what_no_cell_can_stand_for_is_named(read):
    _, unused = read(workflow("{colour: [red], torch: [nightly]}"))

    assert "the key colour" in unused
    assert "nightly" in unused


def test_the_job_for_pull_requests_is_followed_into_the_projects_own_action(read):
    action = "runs:\n  steps:\n    - run: mpirun -n 4 pytest\n    - run: uv pip install .[dev]"
    text = workflow("{python: [3.9]}", "[{uses: ./.github/test}]", "[pull_request]")

    setup, unused = read(
        text, **{"test/action": action, "workflows/all": workflow("{python: [3.9, 3.10]}")}
    )

    assert (setup.variants, setup.ranks, setup.extras) == ([Variant("3.9")], [4], ["dev"])
    assert "all.yml" in unused


@pytest.mark.parametrize("text", ["jobs: [", "jobs: {a: 1, b: {steps: 2}}", "- a", "\0"])
def test_a_broken_workflow_stops_no_other(read, text):
    setup, _ = read(text, **{"workflows/good": workflow("{python: [3.9]}")})

    assert setup.variants == [Variant("3.9")]


def test_a_workflow_that_is_not_yaml_is_named(read):
    assert "ci.yml:" in read("jobs: [")[1]


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("python -m pip install -U pip flake8 'six>1' \\\n mock", {"pip": ["six>1", "mock"]}),
        (
            "pip install -i https://example.com/x --no-binary six mock",
            {"pip": ["mock"], "unused": ["-i https://example.com/x", "--no-binary six"]},
        ),
        (
            "pip install -c c.txt -e git+https://example.com/x.git ./sub a.whl six==$V",
            {
                "unused": [
                    "-c c.txt",
                    "git+https://example.com/x.git",
                    "./sub",
                    "a.whl",
                    "six==$...",
                ]
            },
        ),
        ("poetry install --with test,gpu", {"pip": ["--group test", "--group gpu"]}),
        ('pytest -m "$MARK" tests', {"ranks": [1], "paths": ["tests"]}),
        ("pytest -m '' tests", {"ranks": [1], "paths": ["tests"]}),
        ("pytest -m ${MARK:-fast}", {"ranks": [1], "options": ["-m", "fast"]}),
        ("mpirun -n $N pytest", {"ranks": [2]}),
        ("pip install -e '.[a, b]' -rdev.txt # six", {"extras": ["a", "b"], "pip": ["-r dev.txt"]}),
        (
            "if [ -f r.txt ]; then\n pip install -r r.txt six\nfi",
            {"pip": ["-r r.txt"], "unused": ["six"]},
        ),
        ("uv sync --extra=cpu --group test", {"extras": ["cpu"], "pip": ["--group test"]}),
        ("sudo apt-get install -y git libmpich-dev\nconda install six", {"apt": ["git"]}),
        ("pip install $WHAT dist/a.whl out/*.whl", {"unused": ["$..."]}),
        ("pytest -v -k slow tests", {"ranks": [1], "paths": ["tests"], "options": ["-k", "slow"]}),
        ("pytest -m slow\npytest -m 'not slow'", {"ranks": [1, 1]}),
        ("pytest\nmpiexec -v -np 2 python -m pytest", {"ranks": [1, 2]}),
    ],
)
def test_what_a_script_installs_and_tests(script, expected):
    read_script(script, setup := Setup(""))

    assert setup == Setup("", **expected)


TOX_INI = """\
[tox]
envlist = py{39,310}-torch{1,2}, lint
[testenv]
extras = test
deps =
    mock  # for the tests
    -r{toxinidir}/more.txt
    torch1: torch<2
    !torch1-py310: torch>=2
commands = mpirun -n 2 pytest {posargs:checks}
"""


@pytest.mark.parametrize("text", [TOX_INI, "\ufeff" + TOX_INI.replace("\n", "\r\n")])
def test_each_environment_of_tox_is_a_variant(write, text):
    setup = read_tox(write({"tox.ini": text}), Account())

    assert [*map(str, setup.variants)] == [
        "Python 3.9, torch<2",
        "Python 3.9",
        "Python 3.10, torch<2",
        "Python 3.10, torch>=2",
    ]
    assert (setup.pip, setup.extras) == (["mock", "-r more.txt"], ["test"])
    assert (setup.ranks, setup.paths) == ([2], ["checks"])


def test_what_tox_has_and_no_cell_gets_is_named(write):
    text = "[tox]\nenvlist = py27, py39\n[testenv]\ndeps =\n {[base]deps}\n py38, py39: six"

    setup = read_tox(write({"tox.ini": text}), account := Account())

    assert (setup.pip, setup.unused) == (["six"], ["{[base]deps}"])
    assert "py27" in account.unused[0]


def test_tox_in_pyproject(write):
    text = """[tool.tox]
    env_list = ["3.12", "type"]
    env_run_base = {dependency_groups = ["test"], commands = [["pytest", "checks"]]}"""

    setup = read_tox(write({"pyproject.toml": text}), Account())

    assert (setup.variants, setup.pip) == ([Variant("3.12")], ["--group test"])
    assert setup.paths == ["checks"]


def test_a_broken_tox_ini_is_named(write):
    assert read_tox(write({"tox.ini": "envlist = py39"}), account := Account()) is None
    assert "tox.ini is not an INI file" in account.unused[0]
