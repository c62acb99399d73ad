"""Seeded projects in a real cell, with nothing stood in for. `--real-projects N` tries more."""

import os
import random
import shlex
import shutil
import subprocess
from contextlib import closing
from functools import cache

import pytest

from hvd_ci.build.cell_builder import CellBuilder
from hvd_ci.build.result import BuildOptions
from hvd_ci.engines.host.engine import HostEngine
from hvd_ci.engines.protocol import Launch
from tests.runner.conftest import Project
from tests.runner.generated_projects import PYPROJECT, generate_installed
from tests.runner.test_agreement import assert_agreement, outcomes_in

pytestmark = pytest.mark.real
CELL = {"horovod": "none", "torch": "none", "python": "3.11"}


def pytest_generate_tests(metafunc):
    metafunc.parametrize("seed", range(metafunc.config.getoption("--real-projects")))


@pytest.fixture(scope="module")
def new_project(tmp_path_factory):
    """All have the same requirements, so they start with one lock and find its image."""

    @cache
    def first(*pip):
        project = Project(tmp_path_factory.mktemp("first"), HostEngine(), None)
        project.write("pyproject.toml", PYPROJECT)
        matrix = project.matrix(**CELL, pip=list(pip))
        project.image = (
            CellBuilder(matrix, project.engine, BuildOptions()).build(matrix.cells[0]).image
        )
        return project

    def make(root, pip):
        shutil.copytree(first(*pip).root / "images", root / "images")
        project = Project(root, first(*pip).engine, first(*pip).image)
        project.results = root / "results"
        return project

    return make


def commit(top):
    who = ("-c", "user.name=t", "-c", "user.email=t@example.com")
    for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "first"]):
        subprocess.run(["git", "-C", top, *who, *words], check=True)


def test_the_default_is_pip_install_and_plain_pytest(new_project, tmp_path, seed):
    made, top = generate_installed(seed), tmp_path / "ours"
    below = "sub" if seed % 3 == 0 or "../above.txt" in made.new else ""
    project = new_project(top / below, ["."])
    for name, text in made.files.items():
        project.write(name, text)
    commit(top)
    for name, text in made.new.items():
        project.write(name, text)
    copy = shutil.copytree(top, tmp_path / "plain") / below
    flags = [tmp_path / "flags-plain", tmp_path / "flags-ours"]
    for folder in flags:
        folder.mkdir()

    junit, log = tmp_path / "plain.xml", tmp_path / "plain.log"
    words = [f"--junitxml={junit}", "--continue-on-collection-errors", *made.args, *made.paths]
    # pip works in a copy, or pytest would find tests in its build/ folder.
    install = "cp -r . ~/copy; pip install -q --no-index --no-build-isolation ~/copy || exit 99"
    argv = ("sh", "-c", f"{install}; python -m pytest {shlex.join(words)}")
    launch = Launch(argv, copy, {**made.env, "FLAGS": str(flags[0])})
    with closing(project.engine.start(project.image, launch, log)) as process:
        code = process.wait(120)
    assert code not in (None, 99), log.read_text()

    suite = {"name": "it", "pytest": made.paths, "args": made.args}
    suite |= {"env": {**made.env, "FLAGS": str(flags[1])}} | ({"ranks": 2} if made.ranks else {})
    result = project.test(project.matrix(suite, **CELL, pip=["."]))
    assert_agreement(result, code, outcomes_in(junit, code))


# Where a value lies, what that file then holds, and how a test gets at it.
PLACES = {
    "tracked.txt": ("{}", "open('tracked.txt').read()"),
    "value.local": ("{}", "open('value.local').read()"),
    "../above.txt": ("{}", "open('../above.txt').read()"),
    "../ignored/deep.txt": ("{}", "open('link').read()"),
    "../../outside/data.txt": ("{}", "open('data/data.txt').read()"),
    "tests/helper.py": ("VALUE = {!r}", "__import__('helper').VALUE"),
    "lib/__init__.py": ("VALUE = {!r}", "__import__('lib').VALUE"),
    "lib/table.txt": ("{}", "__import__('pkgutil').get_data('lib', 'table.txt').decode()"),
    "scripts/inner.sh": ("echo {}", "subprocess.getoutput('sh scripts/outer.sh')"),
    "conftest.py": ("import os\nos.environ['CONF'] = {!r}", "os.environ['CONF']"),
    # These are no file until they are edited.
    "cases/{}": ("", "max(os.listdir('cases'), key='good'.__ne__)"),
    "flag-{}.local": (
        "",
        "''.join(v for v in ('bad', 'skip') if os.path.exists(f'flag-{v}.local'))",
    ),
    "env": ("", "os.environ['SETTING']"),
    "pass-env": ("", "os.environ['FROM_OUTSIDE'].partition('-')[0]"),
    "the test": ("", "OWN"),
}
READER = """\
import os, subprocess, pytest
OWN = {own!r}
@pytest.mark.parametrize("read", [{reads}], ids=range({count}))
def test_it(read):
    assert read() != "bad"
    if read() == "skip":
        pytest.skip("asked")
"""
PACKAGING = 'packages = ["lib"]\npackage-data = {lib = ["*.txt"]}\n'


def outcome(result):
    units = sorted((unit["suite"], unit["file"], unit["status"]) for unit in result.units)
    return result.code, result.report["cells"][0]["outcomes"], units


def test_reuse_gives_the_result_of_a_fresh_run(new_project, tmp_path, monkeypatch, seed):
    dice = random.Random(seed)
    pip = ["."] if dice.random() < 0.2 else []
    project = new_project(tmp_path / "one/top/ci", pip)
    values, read = dict.fromkeys(PLACES, "good"), dice.sample(list(PLACES), 6)
    split = dice.choice([None] * 7 + ["file"] * 2 + ["time"])
    suite = {"name": "it", "pytest": ["tests"], "pass-env": ["FROM_OUTSIDE"]}
    suite |= {"data": [{"folder": "../../outside", "path": "data"}]}
    suite |= ({"split": split} if split else {}) | ({"inputs": ["scripts"]} if seed % 2 else {})

    def write(name, text):
        # No date gives an edit away.
        os.utime(project.write(name, text), (1e9, 1e9))

    def lay_out(edited):
        for place in (each for each in edited if "." in each or "/" in each):
            write(place.format(values[place]), PLACES[place][0].format(values[place]))
        for name, places in (("a", read[:3]), ("b", read[3:])):
            reads = ", ".join(f"lambda: {PLACES[place][1]}" for place in places)
            write(
                f"tests/test_{name}.py", READER.format(own=values["the test"], reads=reads, count=3)
            )
        monkeypatch.setenv("FROM_OUTSIDE", f"{values['pass-env']}-of-the-machine")

    def run(project, branch):
        # Each branch has its own passes.
        monkeypatch.setenv("GITHUB_REF", f"{tmp_path} {branch}")
        matrix = project.matrix(suite | {"env": {"SETTING": values["env"]}}, **CELL, pip=pip)
        return project.test(matrix, reuse=branch == "reusing")

    write("pyproject.toml", PYPROJECT + PACKAGING)
    write("scripts/outer.sh", "name=inner; sh scripts/$name.sh")
    write("../.gitignore", "*.local\nignored/\n")
    write("README.md", "first")
    (project.root / "link").symlink_to("../ignored/deep.txt")
    lay_out(PLACES)
    commit(project.root.parent)
    assert run(project, "reusing").code == 0

    edited = dice.choice([[], [dice.choice(list(PLACES))], *[[dice.choice(read)]] * 6])
    values |= {place: dice.choice(["bad", "skip"]) for place in edited}
    write("README.md", "second")
    lay_out(edited)
    copy = shutil.copytree(tmp_path / "one", tmp_path / "two", symlinks=True) / "top/ci"
    result = run(project, "reusing")

    assert outcome(result) == outcome(run(Project(copy, project.engine, None), "fresh")), edited
    if not edited:
        assert result.report["reused"] == len(result.units)
    elif edited[0] in read:
        assert result.report["tests"]["passed"] == 5
