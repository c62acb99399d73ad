"""Read what a CI script installs, and how it starts pytest."""

import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import chain
from pathlib import PurePosixPath

from hvd_ci.importer import shell
from hvd_ci.importer.project.model import Setup
from hvd_ci.matrix import values
from hvd_ci.spec.requirements import name_in

_LAUNCHERS = ("mpirun", "mpiexec", "horovodrun", "torchrun")
_RANKS = re.compile(r" (?:-np?|--np|--num-proc|--nproc[-_]per[-_]node)[ =](\d{1,2}) ")
_RUNS_TESTS = {"pytest", "py.test", "unittest", "tox", "nox"}
# The options of pip, uv and pytest whose value could be taken for a package or a path.
_WITH_VALUE = re.compile(
    r"-[cCfikmptW]|--(extra-)?index(-url|-strategy)?|--(only|no)-binary|--(cov|ignore|deselect)"
    r"|--(find-links|constraint|python|target|upgrade-strategy|progress-bar|resolution|timeout)"
)
_CHOOSES_TESTS = re.compile(r"(-m|-k|--ignore|--deselect)(=.+)?|--with-mpi|--doctest-modules")
_CHOOSES_FILES = re.compile(r"-[cfi]|--((extra-)?index(-url)?|find-links|constraint|no-binary)")
# The project's folder, or a package that CI has just built of it.
_ITSELF = re.compile(r"(-e *)?\./?|((\./)?dist/|[^:]*[*\0])[^:]*\.(whl|gz|zip)(\[.*\])?")
# A cell brings its own MPI and compiler.
_SYSTEM_PACKAGE = re.compile(r"(?!.*(mpi|build-essential|gcc|g\+\+))[a-z][a-z0-9+.-]+")
# A cell has these already, or they only check, package or upload.
_TOOLS = re.compile(
    r"pip|setuptools|wheel|pytest|build|twine|tox.*|nox|uv|poetry|hatch|pdm|virtualenv|cibuildwheel"
    r"|flake8.*|black|ruff|isort|yapf|pylint|pycodestyle|mypy|pre-commit|codecov|coveralls"
)


def read_script(script: str, setup: Setup, certain: bool = True) -> bool:
    """Add what a script always installs and how it tests. Return whether it runs tests."""
    lines = (re.sub(r"(^|\s)#.*", "", line) for line in script.replace("\\\n", " ").splitlines())
    # An empty word would vanish, and leave its option the next word for a value.
    script = re.sub(r"""(?<= -[mk] )(""|'')""", shell.UNKNOWN, " ; ".join(lines))
    outside = dict.fromkeys(re.findall(r"\$\{?(\w+)\b(?!:-)", script), shell.UNKNOWN)
    tests = False
    for command in shell.commands(script, outside):
        words = command.words
        programs = [PurePosixPath(word).name for word in words]
        if "install" in words or "sync" in words:
            _read_install(words, certain and command.certain, setup)
        elif _RUNS_TESTS.intersection(programs) and programs[0] not in ("echo", "conda"):
            tests = True
            _read_pytest(programs, words, setup)
    return tests


def add_requirement(text: str, setup: Setup, certain: bool = True) -> None:
    """Add one argument of `pip install`. One that no entry can stand for is noted."""
    if extras := re.fullmatch(r"\./?\[([\w, .-]+)\]", text):
        setup.extras += re.findall(r"[\w.-]+", extras[1])
    elif re.fullmatch(r"(-r|--group) \w[\w./-]*", text):
        setup.pip.append(text)
    elif not (_ITSELF.fullmatch(text) or _TOOLS.fullmatch(name_in(text))):
        with suppress(ValueError):
            if certain and not text.endswith((".whl", ".gz", ".zip")):
                setup.pip.append(values.requirement(text))
                return
        setup.unused.append(re.sub(f"{shell.UNKNOWN}\\w*", "$...", text))


def _read_install(words: Sequence[str], certain: bool, setup: Setup) -> None:
    start = next(at for at, word in enumerate(words) if word in ("install", "sync"))
    tool = PurePosixPath(words[start - 1]).name if start else ""
    if {"apt", "apt-get"}.intersection(words[:start]):
        setup.apt += [word for word in words[start + 1 :] if _SYSTEM_PACKAGE.fullmatch(word)]
    if not re.fullmatch(r"pip[\d.]*|uv|poetry|pdm", tool):
        return
    # As in --extra=cpu and -rdev.txt.
    joined = (
        re.fullmatch(r"(--[\w-]+)=(.*)|(-r)(.+)", word) or word for word in words[start + 1 :]
    )
    rest = chain.from_iterable(
        [each] if isinstance(each, str) else filter(None, each.groups()) for each in joined
    )
    for word in rest:
        if word in ("--extra", "--extras", "-E"):
            setup.extras += next(rest, "").split()
        elif word in ("--group", "--with"):
            for name in next(rest, "").split(","):
                add_requirement(f"--group {name}", setup)
        elif word in ("-r", "--requirement"):
            add_requirement(f"-r {next(rest, '').removeprefix('./')}", setup)
        elif _WITH_VALUE.fullmatch(word):
            value = next(rest, "")
            # A cell gets PyTorch's builds by the version on its axis.
            if _CHOOSES_FILES.fullmatch(word) and ".pytorch.org/" not in value:
                add_requirement(f"{word} {value}", setup)
        elif word.startswith(".") or (tool.startswith("pip") and not word.startswith("-")):
            add_requirement(word, setup, certain)


def _read_pytest(programs: Sequence[str], words: Sequence[str], setup: Setup) -> None:
    start = next((at for at, name in enumerate(programs) if name in ("pytest", "py.test")), None)
    if start is None:
        return
    launched = _RANKS.search(f"{' '.join(words[:start])} ")
    is_launcher = any(name.startswith(_LAUNCHERS) for name in programs[:start])
    # A launcher whose number only running would give is still there to start several.
    setup.ranks.append(max(int(launched[1]) if launched else 2, 1) if is_launcher else 1)
    options = []
    for before, word in zip(words[start:], words[start + 1 :], strict=False):
        is_value = _WITH_VALUE.fullmatch(before)
        if _CHOOSES_TESTS.fullmatch(before if is_value else word):
            options.append(word)
        elif not is_value and not word.startswith("-"):
            setup.paths.append(word)
    # Where the commands choose different tests, the suite runs them all.
    agree = len(setup.ranks) == 1 or options == setup.options
    setup.options = options if agree and shell.UNKNOWN not in "".join(options) else []
