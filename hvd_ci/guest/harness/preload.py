"""Import large packages once, in a fork server, and keep them out of sight until a job asks."""

from __future__ import annotations

import importlib
import json
import logging
import os
import sys
import warnings
from contextlib import contextmanager, suppress
from importlib.machinery import PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any, Dict, Iterator, Mapping, Optional

from .imports import is_own_code, loaded_modules, top_of
from .protocol.queue import LEARNING

# By a variable's name its new value, or None if it was removed.
Changes = Dict[str, Optional[str]]
_HARMLESS_FILES = {"/dev/null", "/dev/random", "/dev/urandom"}


def changes_between(before: Mapping[str, str], after: Mapping[str, str]) -> Changes:
    return {it: after.get(it) for it in {*before, *after} if before.get(it) != after.get(it)}


def _apply(changes: Changes) -> None:
    for name, value in changes.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value


class _Stream:
    """Stands for a standard stream, which a package may keep, until a job's own is known."""

    def __init__(self, target: Any) -> None:
        self.target = target

    def __getattr__(self, name: str) -> Any:
        return getattr(self.target, name)


class Preloaded:
    def __init__(self, variables: Path) -> None:
        self._learnt = variables
        self.hidden: dict[str, ModuleType] = {}
        # What the imports were made under.
        self._variables: Changes = {}
        self._folder, self._path = "", list(sys.path)
        # What they did.
        self._tops: set[str] = set()
        self._sets: Changes = {}
        self._streams = _Stream(sys.stdout), _Stream(sys.stderr)
        self._warnings: list[tuple[Any, ...]] = []
        self._filters: list[Any] = []

    def load(self, names: list[str]) -> tuple[str, str] | None:
        """Import the modules, once a job has shown under which variables.

        Return the first after which a fork would differ from a new process, and why.
        """
        if self.hidden or not (names and self._learnt.exists()):
            return None
        self._variables = json.loads(self._learnt.read_bytes())
        known, shared = set(sys.modules), _shared_with_a_fork()
        with self._as_under_pytest():
            for name in names:
                try:
                    importlib.import_module(name)
                except Exception as error:
                    return name, f"raises {type(error).__name__}"
                why = self._why_no_fork(known, shared)
                if why:
                    return name, why
        added, wanted = [it for it in sys.modules if it not in known], set(map(top_of, names))
        self.hidden = {name: sys.modules.pop(name) for name in added if top_of(name) in wanted}
        self._tops, self._folder, self._path = set(map(top_of, added)), str(Path.cwd()), sys.path[:]
        return None

    def _why_no_fork(self, known: set[str], shared: set[str]) -> str:
        if (sys.stdout, sys.stderr) != self._streams:
            return "replaces sys.stdout or sys.stderr"
        own = (name for name, it in loaded_modules() if name not in known and is_own_code(it))
        return next((f"imports {name}" for name in own), "") or min(
            _shared_with_a_fork() - shared, default=""
        )

    @contextmanager
    def _as_under_pytest(self) -> Iterator[None]:
        """Give imports a job's variables, and keep for each job what pytest would have caught."""
        before, real = dict(os.environ), (sys.stdout, sys.stderr)
        _apply(self._variables)
        during, handler = dict(os.environ), logging.NullHandler()
        logging.root.addHandler(handler)  # With one, `basicConfig` does nothing.
        sys.stdout, sys.stderr = self._streams
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            filters = list(warnings.filters)
            yield
            self._filters = [each for each in warnings.filters if each not in filters]
        names = {vars(module).get("__file__"): name for name, module in loaded_modules()}
        self._warnings = [
            (it.message, it.category, it.filename, it.lineno, names.get(it.filename, it.filename))
            for it in caught
        ]
        sys.stdout, sys.stderr = real
        logging.root.removeHandler(handler)
        self._sets = changes_between(during, os.environ)
        _apply(changes_between(os.environ, before))

    def obstacle(self, variables: Changes) -> str | None:
        """Return why importing now would not give what was preloaded."""
        if not self.hidden:
            self._learnt.write_text(json.dumps(variables))
            return LEARNING
        if variables != self._variables:
            return "it sets other variables before its imports"
        if not self.hidden.keys().isdisjoint(sys.modules):
            return "it replaces a module that it imports"
        if str(Path.cwd()) != self._folder or not {*self._path} <= {*sys.path} or self._shadowed():
            return "it looks for its imports in other folders"
        return None

    def _shadowed(self) -> bool:
        """Return whether a folder that is new on the path, or now earlier, has a preloaded name."""
        new = {*sys.path} - {*self._path} | {*_first(sys.path)} - {*_first(self._path)}
        for folder in new:
            with suppress(OSError):
                for name in self._tops.intersection(map(top_of, os.listdir(folder or "."))):  # noqa: PTH208
                    if getattr(PathFinder.find_spec(name, [folder]), "has_location", False):
                        return True
        return False

    def reveal(self) -> None:
        """Do to a job's process what the imports did to the server."""
        sys.modules.update(self.hidden)
        _apply(self._sets)
        self._streams[0].target, self._streams[1].target = sys.stdout, sys.stderr
        _reseed()
        for each in self._warnings:
            warnings.warn_explicit(*each)
        warnings.filters[:0] = self._filters  # type: ignore[index]


def _first(path: list[str]) -> list[str]:
    """Return the entries that come before the standard library."""
    library = str(Path(os.__file__).parent)
    return path[: path.index(library)] if library in path else path


def _shared_with_a_fork() -> set[str]:
    """Describe what a fork would lose or share. CUDA and MPI have all of it once they start."""
    own = Path("/proc/self")
    found = {"starts a thread"} if len(list(own.glob("task/*"))) > 1 else set()
    with suppress(ChildProcessError):
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
        found.add("starts a process")
    if b" rw-s " in (own / "maps").read_bytes():
        found.add("maps shared memory")
    for descriptor in os.listdir(own / "fd"):  # noqa: PTH208
        with suppress(OSError):  # The listing's own is closed by now.
            file = os.readlink(own / "fd" / descriptor)
            found |= set() if file in _HARMLESS_FILES else {f"keeps {file} open"}
    return found


def _reseed() -> None:
    """Give each job its own random numbers, unless an import chose a seed. Python does its own."""
    numpy, torch = sys.modules.get("numpy.random"), sys.modules.get("torch")
    if numpy and numpy.get_state()[1][0] == 2**31:  # As seeding from the system leaves it.
        numpy.seed()
    if torch and torch.initial_seed() >= 2**32:
        torch.default_generator.seed()
