"""A unit that is forked from a server ends as it would in a process of its own."""

import json
import os
import random
import re
import signal
import subprocess
import sys
import time

import pytest

from hvd_ci.build.result import BuildOptions

# An installed package of many modules, which notes each time that it is really imported.
HEAVY = """
    import importlib, os, sys, warnings
    import settings
    with open(os.environ["IMPORTS"], "a") as imports:
        imports.write(".")
    MODE, LEVEL, STDERR, state = os.getenv("MODE"), settings.LEVEL, sys.stderr, []
    os.environ["SET_BY_HEAVY"] = "1"
    for number in range(25):
        importlib.import_module(f"heavy.part{number}")
"""
FRESH = """
import heavy, os, sys
def test_it():
    assert (heavy.MODE, heavy.LEVEL, heavy.state) == (os.getenv("MODE"), 0, [])
    assert os.environ["SET_BY_HEAVY"] and heavy.part3 is sys.modules["heavy.part3"]
    assert heavy.STDERR.fileno() == sys.stderr.fileno()
    heavy.state.append(1)
"""
# Each passes alone in a new process, and most would fail with `heavy` simply imported before.
OTHER_FILES = [
    f"import importlib.util, os, sys\n{first}\nimport heavy\ndef test_it(): assert {then}"
    for first, then in (
        ("os.environ['MODE'] = 'odd'", "heavy.MODE == 'odd'"),
        ("import sets_mode", "heavy.MODE == 'set'"),
        ("_ = os.environ.update(MODE='x')", "heavy.MODE == 'x'"),
        ("import settings\nsettings.LEVEL = 2", "heavy.LEVEL == 2"),
        ("SPEC = importlib.util.find_spec('heavy')", "SPEC.origin == heavy.__file__"),
        ("_ = sys.modules.update(heavy=sys)", "heavy is sys"),
        ("sys.path.insert(0, 'vendor')", "heavy.VENDORED"),
        ("CLEAN = 'SET_BY_HEAVY' not in os.environ and 'heavy' not in sys.modules", "CLEAN"),
    )
]
OTHER_FILES.append("import sys\ndef test_it(): assert 'heavy' not in sys.modules")
LEAVES = {
    "a temporary file": "assert not os.path.exists(p := os.environ['TMPDIR'] + '/f'); open(p, 'w')",
    "a folder at home": "os.makedirs(os.path.expanduser('~/.cache/x'))",
    "a socket": "socket.socket(socket.AF_UNIX).bind(os.environ['TMPDIR'] + '/socket')",
    "a server": "s = socket.socket(socket.AF_UNIX); s.bind('\\0' + os.environ['IMPORTS'][-90:]); "
    "subprocess.Popen(['sleep', '60'], pass_fds=[s.fileno()], start_new_session=True)",
}


@pytest.fixture
def suite(project, tmp_path):
    site = "../site-packages"
    project.write(f"{site}/heavy/__init__.py", HEAVY)
    project.write(f"{site}/settings.py", "LEVEL = 0")
    for number in range(25):
        project.write(f"{site}/heavy/part{number}.py")
    project.write("sets_mode.py", "import os\nos.environ['MODE'] = 'set'")
    project.write("vendor/heavy.py", "VENDORED = True")
    imports = tmp_path / "imports"
    env = {"PYTHONPATH": str(tmp_path / "site-packages"), "IMPORTS": str(imports)}

    def run(*files, reuse=False, **keys):
        for number, text in enumerate(files):
            project.write(f"tests/test_{number}.py", text)
        imports.write_text("")
        keys = {"name": "it", "pytest": ["tests"], "split": "file", "env": env} | keys
        result = project.test(project.matrix(keys), build=BuildOptions(jobs=1), reuse=reuse)
        result.imports = len(imports.read_text())
        return result

    return run


def also_on_import(project, code):
    with (project.root / "../site-packages/heavy/__init__.py").open("a") as source:
        source.write(f"\n{code}\n")


@pytest.mark.parametrize("conftest", ["", "import os\nos.environ['MODE'] = 'all'"])
def test_a_large_package_is_imported_once_for_all_files(project, suite, conftest):
    project.write("tests/conftest.py", conftest)
    result = suite(*[FRESH] * 5)

    assert (result.code, result.report["tests"]["passed"]) == (0, 5), result.log
    assert result.imports == 2  # The listing, and the server.
    assert "again" not in result.log and "KeyboardInterrupt" not in result.log


def test_it_is_found_through_the_projects_own_modules_and_for_single_tests(project, suite):
    project.write("shop/__init__.py", "from .core import heavy")
    project.write("shop/core.py", "try:\n    import heavy\nexcept ImportError:\n    heavy = None")
    tests = "".join(
        f"def test_{n}(): shop.heavy.state += [1]; assert shop.heavy.state == [1]\n" for n in "abcd"
    )
    result = suite(f"import shop\n{tests}", split="test")

    assert (result.code, len(result.units), result.imports) == (0, 4, 2), result.log


@pytest.mark.parametrize("seed", range(3))
def test_files_that_import_it_in_their_own_way_pass_as_they_do_alone(suite, seed):
    own = random.Random(0).sample(OTHER_FILES, len(OTHER_FILES))[seed::3]
    files = random.Random(seed).sample([FRESH, FRESH, *own, *own], 2 + 2 * len(own))
    # The listing has to get the real package, and no file may keep it from the others.
    files.sort(key=lambda text: "heavy=sys" in text)
    result = suite(FRESH, *files)

    assert (result.code, result.report["tests"]["passed"]) == (0, 9), result.log


@pytest.mark.parametrize(
    ("code", "why"),
    [
        ("import threading, time; t = threading.Thread(target=time.sleep, args=[60], daemon=True)\n"
         "t.start(); alive = t.is_alive", "starts a thread"),
        ("f = open(__file__); alive = lambda: f.read(9)", "keeps"),
    ],
)  # fmt: skip
def test_what_a_fork_would_lose_or_share_is_imported_by_each_unit(project, suite, code, why):
    also_on_import(project, code)
    result = suite(*["import heavy\ndef test_it(): assert heavy.alive()"] * 3)

    assert result.code == 0, result.log
    assert result.log.count(f"as heavy {why}") == 1


@pytest.mark.parametrize(
    "code",
    [
        "def pytest_configure(): change()",
        "_ = change()",
        "pytest_plugins = ['own_plugin']",
        "import settings as config\nconfig.LEVEL = 3",
        "TYPE_CHECKING = False\nif not TYPE_CHECKING: change()",
        "import patcher",
    ],
)
def test_whatever_changes_what_an_import_gives_is_heeded(project, suite, code):
    for name in ("own_plugin.py", "../site-packages/patcher.py"):
        project.write(name, "import settings\nsettings.LEVEL = 3")
    project.write("tests/conftest.py", f"import settings\ndef change(): settings.LEVEL = 3\n{code}")

    assert suite(*["import heavy\ndef test_it(): assert heavy.LEVEL == 3"] * 2).code == 0


def test_a_new_conftest_in_another_folder_counts_for_reuse(project, suite):
    project.write("tests/a/test_a.py", "import os\ndef test_it(): assert 'MODE' not in os.environ")
    project.write("tests/b/test_b.py", "def test_it(): pass")
    assert suite().code == 0
    project.write("tests/b/conftest.py", "import sets_mode")

    assert suite(reuse=True).code == 1


def test_a_unit_with_other_variables_than_its_server_starts_again(suite):
    head = "import os\nos.environ['MODE'] = '{0}'\nimport heavy\n"
    result = suite(
        *(f"{head}def test_it(): assert heavy.MODE == '{{0}}'".format(it) for it in "aba")
    )

    assert result.code == 0, result.log
    assert "with nothing preloaded, as it sets other variables" in result.log


def test_each_unit_gets_the_imports_warnings_and_its_exit_handlers(project, suite):
    also_on_import(project, "warnings.warn('old'); import atexit; atexit.register(print, 'bye')")
    result = suite(*[FRESH] * 3)

    assert (result.code, result.imports) == (0, 2)
    assert (result.log.count("UserWarning: old"), result.log.count("\nbye\n")) == (3, 3)


@pytest.mark.parametrize("leaves", LEAVES)
def test_a_unit_finds_nothing_that_an_earlier_one_left(project, suite, leaves):
    head = "import os, socket, subprocess\ndef test_it(): "
    result = suite(*[f"{head}{LEAVES[leaves]}; print('HOME', os.environ['HOME'])"] * 3, args="-s")

    assert result.code == 0, result.log
    launches = len(set(re.findall(r"HOME (\S+)", result.log)))
    assert launches == (3 if leaves == "a server" else 1)
    assert project.leftovers() == []


def test_clearing_up_follows_no_link_into_the_project(project, suite):
    project.write("kept/file")
    steps = "os.mkdir(d); open(f'{d}/file', 'w'); shutil.rmtree(d); "
    steps += "os.symlink(os.getcwd() + '/kept', d)"
    head = "import os, shutil\nd = os.environ['TMPDIR'] + '/d'\n"

    assert suite(f"{head}def test_it(): {steps}").code == 0
    assert (project.root / "kept/file").exists()


def test_hooks_run_once_in_each_unit_and_a_crash_stops_no_other(project, suite):
    hooks = "def pytest_sessionstart(): print('STARTS')\ndef pytest_unconfigure(): print('ENDS')"
    project.write("tests/conftest.py", hooks)
    crashes = "import heavy, os\ndef test_a(): os.abort()\ndef test_b(): pass"
    kills = "import heavy, os\ndef test_a(): os.kill(os.getppid(), 9)"
    result = suite(FRESH, crashes, kills, FRESH, FRESH)

    failed = {unit["file"][-4] for unit in result.units if unit["status"] != "passed"}
    assert (failed, result.outcomes(attempt=2)) == ({"1", "2"}, {"test_b": "passed"})
    for path in result.folder.rglob("*test_[034]*/output.log"):
        assert re.findall("STARTS|ENDS", path.read_text()) == ["STARTS", "ENDS"]


def test_a_unit_sees_every_conftest_and_no_other_test_file(project, suite):
    seen = "def pytest_collect_file(file_path): print('SEES', file_path.name)"
    project.write("tests/conftest.py", seen)
    project.write("tests/z/y/conftest.py", "import os\nos.environ['DEEP'] = '1'")
    result = suite(*["import os\ndef test_it(): assert os.environ['DEEP']"] * 3, args="-s")

    assert result.code == 0, result.log
    assert sorted(re.findall(r"SEES (test\S+)", result.log)) == [f"test_{n}.py" for n in range(3)]


def test_a_file_that_a_hook_finds_by_way_of_another_still_runs(project, suite):
    project.write("tests/a.list")
    project.write("tests/cases.py", "def test_it(): pass")
    hook = """
        import pytest
        def pytest_collect_file(file_path, parent):
            if file_path.suffix == ".list":
                return pytest.Module.from_parent(parent, path=file_path.with_name("cases.py"))
    """
    project.write("tests/conftest.py", hook)
    result = suite(FRESH)

    assert (result.code, result.report["tests"]["passed"]) == (0, 2), result.log


@pytest.mark.parametrize(
    "keys", [{}, {"pytest": ["tests/test_*.py"]}, {"ranks": 2}], ids=["folder", "glob", "ranks"]
)
def test_an_edit_runs_only_the_files_that_read_it(project, suite, keys, capsys):
    def reruns():
        result = suite(reuse=True, **keys)
        assert result.code == 0, result.log
        return sorted(unit["file"][-4] for unit in result.units if not unit["reused"])

    project.write("rare.py", "X = 1")
    # A file that each import adds to would itself be a change.
    project.write(
        "../site-packages/heavy/__init__.py",
        HEAVY.replace('"a")', '"r")').replace('write(".")', "read()"),
    )
    passes = "def test_it(): pass\n"
    suite(FRESH, FRESH, f"import rare\n{passes}", f"import test_2\n{passes}", **keys)
    project.write("rare.py", "X = 2")
    assert reruns() == ["2", "3"]
    assert "runs again, as rare.py has changed" in capsys.readouterr().err
    project.write("tests/test_0.py", f"{FRESH}# edited")
    assert reruns() == ["0"]
    # What the server read counts for each unit that got it.
    project.write("../site-packages/settings.py", "LEVEL = 0  # edited")
    assert reruns() == ["0", "1"]


def test_a_named_file_counts_when_only_its_bytecode_is_read(project, suite):
    files = "X = 1\ndef test_it(): pass", "from test_0 import X\ndef test_it(): assert X == 1"
    for number, text in enumerate(files):
        project.write(f"tests/test_{number}.py", text)
    env = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
    subprocess.run([sys.executable, "-m", "pytest"], cwd=project.root, env=env, check=True)
    assert suite(pytest=["tests/test_*.py"]).code == 0

    assert suite("X = 22\ndef test_it(): pass", pytest=["tests/test_*.py"], reuse=True).code == 1


def test_a_new_module_that_takes_the_place_of_one_of_pytests_is_seen(project, suite):
    assert suite("def test_it(): pass", split="none").code == 0
    project.write("iniconfig.py", "raise RuntimeError")

    assert suite(split="none", reuse=True).code == 1


def test_an_idle_server_ends_when_its_runner_is_killed(project, tmp_path):
    request = {"project": [], "ours": "$^", "container": 1, "named": [], "wheel_files": []}
    runner = f"""
import os, sys, time
from hvd_ci.guest.harness.protocol.job import Job
from hvd_ci.runner.launch.fork_servers import ForkServer
from hvd_ci.runner.launch.watch import HARNESS
from hvd_ci.support.processes import Child
from hvd_ci.runner.reuse.reads import REQUEST

def start(exchange):
    exchange.write_job(Job(1, None, None))
    (exchange.folder / REQUEST).write_text({json.dumps(request)!r})
    return Child([sys.executable, *HARNESS[1:], "serve", str(exchange.folder)], os.environ)

server = ForkServer(None, None, start)
with server.next_exchange() as exchange:
    exchange.write_job(Job(1, None, "true"))
    exchange.log.touch()
    assert server.fork(exchange).wait() == 0
    os.kill(os.getpid(), 9)
"""
    env = os.environ | {"TMPDIR": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", runner], cwd=project.root, env=env, check=False)
    assert done.returncode == -signal.SIGKILL
    deadline = time.monotonic() + 20
    while project.leftovers():
        assert time.monotonic() < deadline
        time.sleep(0.05)
