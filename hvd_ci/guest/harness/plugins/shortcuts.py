"""Make one unit of a split suite cheap, and give up before any test if that has not worked.

The listing notes what a unit needs. The unit then passes over the other files and folders, and
takes its large imports from its fork server. If it refuses, the runner starts it the long way.
"""

from __future__ import annotations

import copy
import os
import sys
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any, Callable, Generator, NoReturn, cast

import pytest

from ...tracing import COLLECTED
from ..imports import FirstImports, is_own_file, top_of
from ..preload import Changes, Preloaded, changes_between
from ..protocol.job import Exchange, Job
from ..protocol.journal import Journal
from ..protocol.unmocked import real
from .collection import NodePaths

# Where pytest has its function that lists a folder. Without it, a unit only takes longer.
_LISTERS = ("_pytest.main", "_pytest.python", "_pytest.pathlib")


class Survey:
    """In a listing, record the suite's conftest files, and what each test file imports first."""

    def __init__(self, journal: Journal, places: NodePaths) -> None:
        self._journal = journal
        self._places = places
        self._from_the_start = list(sys.modules)
        # The project's conftest files and plugins, in the order in which they were loaded.
        self._plugins: list[ModuleType] = []
        # Each test module, with the number of those that came before it.
        self._files: list[tuple[Any, int]] = []

    def pytest_plugin_registered(self, plugin: object) -> None:
        file = vars(plugin).get("__file__") if isinstance(plugin, ModuleType) else None
        if file and (file.endswith("/conftest.py") or is_own_file(file)):
            self._plugins.append(cast("ModuleType", plugin))

    def pytest_collectstart(self, collector: Any) -> None:
        if type(collector) is pytest.Module:
            self._files.append((collector, len(self._plugins)))

    def pytest_collection_finish(self) -> None:
        first = FirstImports(self._from_the_start)
        imports = {
            self._places.of(collector): first.of([*self._plugins[:loaded], collector._obj])
            for collector, loaded in self._files
            if isinstance(getattr(collector, "_obj", None), ModuleType)
        }
        files = (str(each.__file__) for each in self._plugins)
        paths = [self._places.of_argument(each) for each in files if each.endswith("/conftest.py")]
        self._journal.record("surveyed", conftests=paths, imports=imports)


class Shortcuts:
    def __init__(self, job: Job, journal: Journal, places: NodePaths) -> None:
        self._job = job
        self._journal = journal
        self._places = places
        self._collected = 0
        self._refusal = ""
        self.handover: Handover | None = None

    def refuse(self, reason: str) -> NoReturn:
        """End the session as Ctrl-C would, so that its hooks still clean up."""
        if not self._refusal:
            self._refusal = reason
            self._journal.record("refused", reason=reason)
        raise KeyboardInterrupt

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_load_initial_conftests(self) -> Generator[None, Any, None]:
        """pytest asks of each `test*` in a folder whether it is a folder. A listing says so too."""
        glob = Path.glob

        def folders_only(folder: Path, pattern: Any, **options: Any) -> Any:
            if pattern != "test*" or sys._getframe(1).f_globals.get("__name__") != "_pytest.config":
                return glob(folder, pattern, **options)
            with os.scandir(folder) as entries:
                return [Path(it) for it in entries if it.name.startswith("test") and it.is_dir()]

        Path.glob = folders_only  # type: ignore[method-assign, assignment]
        yield
        if Path.glob is folders_only:  # type: ignore[comparison-overlap]
            Path.glob = glob  # type: ignore[method-assign]

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_collection(self, session: Any) -> Generator[None, Any, None]:
        if self._job.conftests is None or session.config.option.pyargs:
            yield
            return
        named = [self._places.of_argument(each) for each in session.config.args]
        paths = [self._places.start / each for each in (self._job.file or "", *named)]
        paths += [self._places.start / each for each in self._job.conftests]
        wanted = {os.path.normpath(each) for path in paths for each in (path, *path.parents)}
        modules = [sys.modules.get(name) for name in _LISTERS]
        listers = {each: each.scandir for each in modules if each and hasattr(each, "scandir")}
        for module, scandir in listers.items():
            vars(module)["scandir"] = _only(wanted, scandir)
        yield
        for module, scandir in listers.items():
            vars(module)["scandir"] = scandir

    def pytest_itemcollected(self) -> None:
        self._collected += 1

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_finish(self, session: Any) -> None:
        real.access(COLLECTED, os.F_OK)
        reason = self._refusal or (self.handover and self.handover.end())
        shortened = self._job.conftests is not None or self._job.imports
        if shortened and (session.testsfailed or self._collected < self._job.expected):
            reason = reason or "pytest did not collect it as in the listing"
        if reason:
            self.refuse(reason)


def _only(wanted: set[str], scandir: Callable[..., Any]) -> Callable[..., Any]:
    def narrowed(*arguments: Any, **options: Any) -> Any:
        entries = scandir(*arguments, **options)
        return [each for each in entries if each.path in wanted or each.name == "__init__.py"]

    return narrowed


class Handover:
    """The finder and the loader of the packages that the fork server has preloaded."""

    def __init__(
        self, job: Job, exchange: Exchange, preloaded: Preloaded, refuse: Callable[[str], NoReturn]
    ) -> None:
        self._tops = set(map(top_of, job.imports))
        self._own = str(exchange.folder)
        self._preloaded = preloaded
        self._refuse = refuse
        self._at_start = dict(os.environ)
        self._once_imported: Changes | None = None
        # After the project's and pytest's own finders, which may prefer another module.
        sys.meta_path.insert(sys.meta_path.index(PathFinder), self)

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        # Code may only want to know whether the package is there, and where.
        spec = copy.copy(PathFinder.find_spec(name)) if name in self._tops else None
        if spec and spec.loader:
            spec.loader = _Loader(spec.loader, self._hand_over)  # type: ignore[assignment]
        return spec

    def _hand_over(self, module: ModuleType) -> None:
        del sys.modules[module.__name__]
        obstacle = self._preloaded.obstacle(self._variables())
        if obstacle:
            self._refuse(obstacle)
        self._tops = set()
        try:
            self._preloaded.reveal()
        finally:
            self._once_imported = self._variables()

    def _variables(self) -> Changes:
        changes = changes_between(self._at_start, os.environ)
        # pytest-cov names a file in the job's own folder.
        return {name: value for name, value in changes.items() if self._own not in (value or "")}

    def end(self) -> str | None:
        """Return why the session may have gone otherwise with nothing preloaded."""
        if self._once_imported is None:
            return "it does not import what it did in the listing"
        return None if self._variables() == self._once_imported else "it sets variables later"


class _Loader:
    def __init__(self, real_loader: object, exec_module: Callable[[ModuleType], None]) -> None:
        self._real_loader = real_loader
        self.exec_module = exec_module

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real_loader, name)
