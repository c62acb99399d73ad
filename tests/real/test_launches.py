"""What a launch sees, in a real cell and on each engine."""

import subprocess

import pytest

pytestmark = pytest.mark.real
ENGINES = ["host", pytest.param("docker", marks=pytest.mark.engine)]
CELL = 'baseline: {horovod: none, python: "3.11"}\n'


@pytest.mark.parametrize("engine", ENGINES)
def test_it_gets_only_the_short_list_and_what_it_asks_for(project, monkeypatch, engine):
    kept = {"TZ": "Asia/Tokyo", "LC_TIME": "C"}
    others = ("AWS_SECRET_ACCESS_KEY", "LSB_JOBID", "PYTEST_ADDOPTS", "PIP_EXTRA_INDEX_URL")
    for name, value in {**kept, **dict.fromkeys((*others, "TOKEN"), "of-the-machine")}.items():
        monkeypatch.setenv(name, value)
    suites = "suites: [{name: a, run: env >a}, {name: b, run: env >b, pass-env: [TOKEN]}]"
    project.write("matrix.yaml", CELL + suites)
    project.hvd_ci("test", engine=engine)

    a, b = ((project.root / name).read_text().splitlines() for name in "ab")
    assert {f"{name}={value}" for name, value in kept.items()} <= {*a}
    assert [line for line in a + b if "of-the-machine" in line] == ["TOKEN=of-the-machine"]


@pytest.mark.parametrize("engine", ENGINES)
def test_suites_have_a_view_each_and_their_reads_are_recorded(project, engine):
    script = "echo $0 >scratch; sleep 1; [ $(cat scratch) = $0 ]; rm scratch; grep good ../$0"
    suites = [f"{{name: {name}, run: \"bash -ec '{script}' {name}\"}}" for name in "ab"]
    for name in "ab":
        project.write(name, "good")
    project.write(".gitignore", "/b")
    subprocess.run(["git", "init", "-q", project.root], check=True)
    project.write("ci/matrix.yaml", f"{CELL}suites: [{', '.join(suites)}]")
    command = ("test", "--reuse", "-f", "ci/matrix.yaml")

    assert project.hvd_ci(*command, engine=engine)["tests"]["passed"] == 2
    assert project.hvd_ci(*command, engine=engine)["reused"] == 2
    project.write("b", "bad")
    assert project.hvd_ci(*command, engine=engine, expect=1)["reused"] == 1


def test_a_projects_wheel_is_held_against_the_lock_and_the_remedy_works(project):
    def requires(text, expect):
        project.write("deps/base.list", text)
        report = project.hvd_ci("test", expect=expect)
        return str(report["failures"] + report["problems"])

    reads = 'open(os.path.join("deps", "base.list")).read().split()'
    call = f'setuptools.setup(name="demo", py_modules=[], install_requires={reads})'
    project.write("setup.py", f"import os, setuptools\n{call}")
    project.write(
        "matrix.yaml", CELL.replace("}", ", pip: [.]}") + "suites: [{name: a, run: 'true'}]"
    )
    requires("six==1.15.0", 0)
    assert "demo requires six==1.16.0, and the lock has six 1.15.0" in requires("six==1.16.0", 1)
    assert "nothing requires six any more" in (said := requires("", 1))
    assert "hvd-ci lock --upgrade" in said
    project.hvd_ci("lock", "--upgrade")
    requires("", 0)


LEFT_BEHIND = """\
import os, pathlib, socket, sysconfig, tempfile

def test_it():
    pathlib.Path(tempfile.gettempdir(), "made").mkdir()
    {}
"""
CHANGES_THE_CELL = "pathlib.Path(sysconfig.get_path('purelib'), 'new.py').touch(exist_ok=False)"
TAKES_A_PORT = """with socket.socket() as server:
        server.bind(("127.0.0.1", 29500))
        server.listen()
        with socket.create_connection(("127.0.0.1", 29500)):
            server.accept()[0].close()"""


@pytest.mark.parametrize("engine", ENGINES)
def test_a_forked_unit_finds_nothing_that_another_left_in_the_cell(project, engine):
    # The host's ports are those of the machine.
    steps = ["pass", CHANGES_THE_CELL, *([TAKES_A_PORT] if engine == "docker" else [])]
    for number, step in enumerate(steps * 2):
        project.write(f"tests/test_{number}.py", LEFT_BEHIND.format(step))
    project.write("matrix.yaml", CELL + "suites: [{name: a, pytest: [tests], split: file}]")

    assert project.hvd_ci("test", "-j1", engine=engine)["tests"]["passed"] == 2 * len(steps)
