"""Small projects, made from a seed, written in the ways that people write theirs."""

import json
import random
from dataclasses import dataclass, field

HEAD = """\
import json, os, pathlib, sys, time, unittest, warnings
from unittest import mock
import pytest

def first_time(name):
    flag = pathlib.Path(os.environ["FLAGS"], name)
    return not flag.exists() and flag.touch() is None

@pytest.fixture
def broken():
    raise OSError("no set-up")

@pytest.fixture
def messy():
    yield
    raise OSError("no teardown")

@pytest.fixture(params=[1, "a::b"])
def each(request):
    return request.param
"""
# Each is valid once `NAME` is replaced.
FINE = (
    "def test_NAME(): pass",
    "def test_NAME(each): assert each",
    "def test_NAME(tmp_path, monkeypatch): monkeypatch.chdir(tmp_path)",
    "def test_NAME(): pytest.skip('no')",
    "@pytest.mark.skipif(True, reason='no')\ndef test_NAME(): assert 0",
    "@pytest.mark.xfail\ndef test_NAME(): assert 0",
    "@pytest.mark.xfail\ndef test_NAME(): pass",
    "@pytest.mark.parametrize('x', [])\ndef test_NAME(x): pass",
    "class TestNAME:\n    def test_it(self): pass",
    "class CaseNAME(unittest.TestCase):\n    def test_it(self): pass",
    "def test_NAME():\n    import lib\n    assert lib.one() == 1",
    "def test_NAME(): assert sys.modules['__main__'].__spec__.name == 'pytest.__main__'",
    "def test_NAME(): assert not first_time('flaky-NAME')",
    # These fail only under some settings.
    "def check_NAME(): assert 0",
    "@pytest.mark.slow\ndef test_NAME(): assert 0",
    "def test_NAME(): warnings.warn(UserWarning('old'))",
    "def test_NAME(): os.environ['LEAKED'] = '1'",
    'def helper_NAME():\n    """\n    >>> 1 + 1\n    3\n    """',
)
BROKEN = (
    "def test_NAME(): assert 1 == 2",
    "def test_NAME(broken): pass",
    "def test_NAME(messy): pass",
    "def test_NAME(unknown): pass",
    "def test_NAME(each): assert each == 1",
    "def test_NAME(): sys.exit(0)",
    "def test_NAME(): os.abort()",
    "@pytest.mark.xfail(strict=True)\ndef test_NAME(): pass",
    "def test_NAME():\n    assert not first_time('NAME')\n    pytest.skip('second time')",
    "def test_NAME():\n    assert not first_time('NAME')\n    pytest.xfail('second time')",
    "class TestNAME:\n    @pytest.mark.parametrize('absent', [1])\n    def test_it(self): pass",
)
MOCKS = (
    ("pathlib.Path.open", "mock.mock_open(read_data='x')"),
    ("json.dumps", "lambda *a, **k: '{}'"),
    ("json.loads", "lambda *a, **k: {}"),
    ("json.JSONEncoder.encode", "lambda *a: '{}'"),
    ("os.write", "lambda file, data: len(data)"),
    ("os.getppid", "lambda: 1"),
    ("time.sleep", "None"),
    ("time.monotonic", "lambda: 0"),
)
MODULE_STARTS = (
    "import no_such_module",
    "pytest.importorskip('no_such_module')",
    "pytestmark = pytest.mark.skip",
    "pytestmark = pytest.mark.slow",
    "def broken(:",
)
SETTINGS = (
    ("python_files", "test_*.py check_*.py"),
    ("python_functions", "test check"),
    ("norecursedirs", "deep"),
    ("filterwarnings", "error::UserWarning"),
    ("xfail_strict", "true"),
)
OPTIONS = (
    "--doctest-modules",
    "--doctest-glob=*.rst",
    "--import-mode=importlib",
    "--ignore=tests/deep",
    "--ignore-glob=*_b.py",
    "--deselect=tests/test_a.py",
    "-mslow",
    "-m=not slow",
    "-k=not 1",
    "-s",
    "-pno:cacheprovider",
    "--strict-markers",
)
CONFTESTS = (
    "collect_ignore = ['test_b.py', 'tests/test_a.py']",
    "collect_ignore_glob = ['*deep*']",
    "def pytest_collection_modifyitems(items): items.reverse()",
    "def pytest_collection_modifyitems(items):\n"
    "    items[:] = [item for item in items if '2' not in item.name]",
    "def pytest_sessionfinish(session):\n    if 'LEAKED' in os.environ: session.exitstatus = 1",
    "def pytest_sessionfinish(session, exitstatus):\n"
    "    if 'LEAKED' in os.environ and not exitstatus: session.exitstatus = 1",
    "def pytest_unconfigure(): assert 'LEAKED' not in os.environ",
    """\
class Line(pytest.Item):
    def runtest(self): assert self.name != "bad"
class Lines(pytest.File):
    def collect(self):
        return [Line.from_parent(self, name=word) for word in self.path.read_text().split()]
def pytest_collect_file(file_path, parent):
    if file_path.suffix == ".lines": return Lines.from_parent(parent, path=file_path)""",
)
TEST_FILES = (
    "tests/test_a.py",
    "tests/test_b.py",
    "tests/check_c.py",
    "tests/deep/test_d.py",
    "tests/deep/test_a.py",
    "tests/e_test.py",
)
OTHER_FILES = {
    "tests/__init__.py": "",
    "tests/deep/__init__.py": "",
    "tests/test_guide.txt": ">>> 1 + 1\n2\n",
    "tests/guide.rst": ">>> 1 + 1\n3\n",
    "tests/words.lines": "good bad",
    "tests/test_empty.py": "",
}

# What an early file does, and what a late one then expects.
SPOILERS = (
    ("os.environ['MODE'] = 'odd'", "'MODE' not in os.environ"),
    ("os.environ['READY'] = '1'", "'READY' in os.environ"),
    ("import lib; lib.one = lambda: 2", "__import__('lib').one() == 1"),
    ("open('scratch.txt', 'w').close()", "not os.path.exists('scratch.txt')"),
    ("open('made.txt', 'w').close()", "os.path.exists('made.txt')"),
    ("os.remove('pyproject.toml')", "os.path.exists('pyproject.toml')"),
    ("os.chdir('tests')", "os.path.isdir('tests')"),
    ("sys.modules['csv'] = None", "__import__('csv')"),
)
# A part of the package, the setting that puts it into the wheel, and what needs it.
PARTS = (
    ("src/lib/sub/__init__.py", 'packages = ["lib", "lib.sub"]', "__import__('lib.sub')"),
    ("src/lib/table.txt", 'package-data = {lib = ["*.txt"]}', "beside('table.txt').exists()"),
    ("src/lib/table.local", 'package-data = {lib = ["*.local"]}', "beside('table.local').exists()"),
    ("src/single.py", 'py-modules = ["single"]', "__import__('single')"),
)
NEEDS = """\
import os, pathlib, sys
def beside(name): return pathlib.Path(__import__('lib').__file__).resolve().with_name(name)
def test_it(): assert {}
"""
PYPROJECT = """\
[build-system]
requires = ["setuptools"]
build-backend = "setuptools.build_meta"
[project]
name = "lib"
version = "1"
[tool.setuptools]
"""


@dataclass
class Generated:
    files: dict = field(default_factory=dict)
    paths: list = field(default_factory=list)
    args: list = field(default_factory=list)
    env: dict = field(default_factory=dict)
    split: str | None = None
    retries: int = 0
    ranks: int | None = None
    # The flags that make each flaky test pass at once.
    flaky: list = field(default_factory=list)
    # The files that are written after the commit.
    new: dict = field(default_factory=dict)


def generate(seed):
    draw = random.Random(seed)
    project = Generated(
        split=draw.choice(["file", "file", "test", None]), retries=draw.choice([0, 0, 1])
    )
    names = iter(range(100))
    for file in draw.sample(TEST_FILES, draw.randint(1, 3)):
        project.files[file] = _module(draw, names)
    project.flaky = [f"flaky-{number}" for number in range(next(names))]
    stateless = not any("first_time('" in text for text in project.files.values())
    project.ranks = 2 if stateless and draw.random() < 0.2 else None
    project.files |= {name: text for name, text in OTHER_FILES.items() if draw.random() < 0.15}
    library = draw.choice(["lib.py", "src/lib/__init__.py"])
    project.files[library] = 'def one():\n    """\n    >>> one()\n    1\n    """\n    return 1\n'
    for folder in ("", "tests/"):
        if draw.random() < 0.35:
            project.files[f"{folder}conftest.py"] = f"import os, pytest\n{draw.choice(CONFTESTS)}\n"
    first = next(iter(project.files))
    project.paths = draw.choice([["tests"], ["tests"], ["."], [first], ["tests", library]])
    _configure(draw, project)
    return project


def generate_installed(seed):
    """One with a wheel, a repository and files that depend on each other, for the defaults."""
    project, draw = generate(seed), random.Random(f"installed {seed}")
    project.split, project.retries, files = None, 0, project.files
    in_src = "lib.py" not in files
    settings = {"package-dir": '{"" = "src"}', "packages": '["lib"]'}
    settings = settings if in_src else {"py-modules": '["lib"]'}
    if draw.random() < 0.4:
        early, late = draw.choice(SPOILERS)
        files["tests/test_0.py"] = f"import os, sys\ndef test_it(): {early}\n"
        files["tests/test_z.py"] = NEEDS.format(late)
        project.ranks = None
    if in_src and draw.random() < 0.7:
        part, setting, needs = draw.choice(PARTS)
        files[part], files["tests/test_part.py"] = "", NEEDS.format(needs)
        # pytest would put `src` on the path if it collected there.
        project.paths = ["tests"]
        if draw.random() < 0.5:
            settings.update([setting.split(" = ", 1)])
    lines = "".join(f"{key} = {value}\n" for key, value in settings.items())
    files["pyproject.toml"] = PYPROJECT + lines + files.get("pyproject.toml", "")
    files[".gitignore"] = "*.local\ntest_local.py\n"
    for name in draw.sample(["value.local", "new.txt", "../above.txt"], draw.randint(0, 2)):
        project.new[name] = draw.choice(["good"] * 5 + ["bad"])
        test = draw.choice(["tests/test_local.py", "tests/test_new.py"])
        project.new[test] = NEEDS.format(f"open({name!r}).read() == 'good'")
    return project


def _module(draw, names):
    parts = [HEAD]
    if draw.random() < 0.12:
        parts.append(draw.choice(MODULE_STARTS))
    if draw.random() < 0.3:
        target, value = draw.choice(MOCKS)
        parts.append(
            f"@pytest.fixture(autouse=True, scope={draw.choice(['function', 'module'])!r})\n"
            f"def mocked():\n    with mock.patch({target!r}, {value}): yield"
        )
    for _ in range(draw.randint(1, 3)):
        source = draw.choice(BROKEN if draw.random() < 0.12 else FINE)
        parts.append(source.replace("NAME", str(next(names))))
    return "\n\n".join(parts) + "\n"


def _configure(draw, project):
    settings = dict(draw.sample(SETTINGS, draw.choice([0, 0, 1, 2])))
    for option in draw.sample(OPTIONS, draw.choice([0, 1, 1, 2])):
        words = option.split("=") if option[1] != "-" else [option]
        quoted = " ".join(f"'{word}'" for word in words)
        where = draw.choice(["args", "env", "settings"])
        if where == "args":
            project.args += words
        elif where == "env":
            project.env["PYTEST_ADDOPTS"] = f"{project.env.get('PYTEST_ADDOPTS', '')} {quoted}"
        else:
            settings["addopts"] = f"{settings.get('addopts', '')} {quoted}".strip()
    name = draw.choice(
        ["pytest.ini", "tox.ini", "setup.cfg", "pyproject.toml", "ci.ini", "tests/pytest.ini", "-o"]
    )
    lines = "".join(f"{key} = {value}\n" for key, value in settings.items())
    if name == "-o":
        project.args += [word for pair in settings.items() for word in ("-o", "=".join(pair))]
    elif name == "pyproject.toml":
        lines = "".join(f"{key} = {json.dumps(value)}\n" for key, value in settings.items())
        project.files[name] = f"[tool.pytest.ini_options]\n{lines}"
    else:
        project.files[name] = f"[{'tool:' * (name == 'setup.cfg')}pytest]\n{lines}"
        project.args += ["-c", name] if name == "ci.ini" else []
