"""Have pytest list a suite's files, or collect only one unit's part of it.

Every launch of a suite gives pytest the same arguments, so that it finds the same root, settings
and conftest files. A unit differs only in that the other files are not imported.
"""

from __future__ import annotations

import os
from fnmatch import fnmatch
from pathlib import Path
from typing import Any, Generator, Iterable

import pytest

from ...tracing import KIND_ONLY
from ..identity import UNKNOWN, identity_of
from ..protocol.ids import Ids, to_rerun
from ..protocol.job import Job
from ..protocol.journal import Journal
from ..protocol.unmocked import real
from .compat import CollectReport


class NodePaths:
    """The path of each node, relative to where pytest started. The session's is empty."""

    def __init__(self) -> None:
        self.start = Path.cwd()
        self._known: dict[str, tuple[str, bool]] = {}

    def of(self, node: Any) -> str:
        return self._find(node)[0]

    def is_file(self, node: Any) -> bool:
        return self._find(node)[1]

    def of_argument(self, argument: str) -> str:
        return os.path.relpath(self.start / argument.partition("::")[0], self.start)

    def _find(self, node: Any) -> tuple[str, bool]:
        path = str(getattr(node, "path", None) or node.fspath)
        if isinstance(node, pytest.Package) and path.endswith("__init__.py"):  # Before pytest 8.
            path = str(Path(path).parent)
        if isinstance(node, pytest.Session):
            return "", False
        if path not in self._known:
            self._known[path] = os.path.relpath(path, self.start), Path(path).is_file()
        return self._known[path]


class _NoTests(pytest.File):
    def collect(self) -> list[Any]:
        return []


class GlobMatches:
    """Treat a glob's matches as found, not named: `--ignore` holds, and a data file is no error."""

    def __init__(self, job: Job, places: NodePaths) -> None:
        self._matches = set(map(places.of_argument, job.globbed))
        self._places = places

    @pytest.hookimpl(hookwrapper=True)
    def pytest_collection(self, session: Any) -> Generator[None, Any, None]:
        config = session.config
        config.args[:] = [each for each in config.args if not self._ignored(each, config.option)]
        yield

    def _ignored(self, argument: str, options: Any) -> bool:
        place = self._places.of_argument(argument)
        named = [self._places.of_argument(path) for path in options.ignore or ()]
        patterns = [self._places.of_argument(path) for path in options.ignore_glob or ()]
        paths = [place, *map(str, Path(place).parents)]
        ignored = any(it in named or any(fnmatch(it, each) for each in patterns) for it in paths)
        return ignored and place in self._matches

    def _stand_in(self, path: Any, parent: Any, keyword: str) -> Any:
        if str(path).endswith(".py") or self._places.of_argument(str(path)) not in self._matches:
            return None
        return _NoTests.from_parent(parent, **{keyword: path})

    if hasattr(pytest, "version_tuple"):

        def pytest_collect_file(self, file_path: Any, parent: Any) -> Any:
            return self._stand_in(file_path, parent, "path")

    else:  # Before pytest 7.

        def pytest_collect_file(self, path: Any, parent: Any) -> Any:  # type: ignore[misc]
            return self._stand_in(path, parent, "fspath")


class KindOnlyMarker:
    """Tell the tracer that pytest's look at whether each path is a folder is not a read."""

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_ignore_collect(self) -> Generator[None, Any, None]:
        real.access(KIND_ONLY, os.F_OK)
        yield
        real.access(KIND_ONLY, os.F_OK)


class UnitFilter:
    """Collect only the files and tests that belong to this unit."""

    def __init__(self, job: Job, places: NodePaths, journal: Journal) -> None:
        self._journal = journal
        self._job = job
        self._places = places
        self._left_out = set(job.left_out)
        self._reads_every_file = job.file is None
        self._picked = Ids(job.picked)
        # pytest fails if it cannot find a test that its arguments name.
        self._reads_only_picked = bool(job.picked)
        self._not_collected: list[str] = []

    @pytest.hookimpl(hookwrapper=True)
    def pytest_collection(self, session: Any) -> Generator[None, Any, None]:
        # pytest would miss a test that is named in a file that is not read, and would rewrite a
        # named module only when a test imports it, with that test's mocks in place.
        for argument in list(session.config.args):
            place = self._places.of_argument(argument)
            self._reads_only_picked &= "::" not in argument
            if not (self._places.start / place).is_file():
                self._reads_every_file |= "::" in argument  # A module's name, under --pyargs.
            elif place in self._left_out or self._job.file not in (None, place):
                session.config.args.remove(argument)
        yield

    @pytest.hookimpl(tryfirst=True)
    def pytest_make_collect_report(self, collector: Any) -> Any:
        place = self._places.of(collector)
        another = not self._reads_every_file and place != self._job.file
        unpicked = self._reads_only_picked and not self._picked.overlap(collector.nodeid)
        if place in self._left_out or ((another or unpicked) and self._places.is_file(collector)):
            return CollectReport(collector.nodeid, "passed", None, [])
        return None

    def pytest_collectreport(self, report: Any) -> None:
        if not report.passed:
            self._not_collected.append(report.nodeid)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[Any]) -> Generator[None, Any, None]:
        job, collected = self._job, list(items)
        yield
        only = set(job.only or ())
        if job.identify:
            wanted = (item for item in collected + items if job.only is None or item.nodeid in only)
            self._journal.record("identified", tests=_identities(wanted))
        if job.picked:
            items[:] = [item for item in items if self._picked.cover(item.nodeid)]
        elif job.failed:
            found = [item.nodeid for item in collected + items] + self._not_collected
            again, gone = to_rerun(job.failed, found)
            self._journal.record("gone", tests=gone, none_left=not items)
            items[:] = [item for item in items if again.cover(item.nodeid)]
        items[:] = [
            item
            for item in items
            if job.file in (None, self._places.of(item))
            and (job.only is None or item.nodeid in only)
            and not self._is_dropped(item)
        ]

    def _is_dropped(self, item: Any) -> bool:
        identity = self._job.dropped.get(item.nodeid, UNKNOWN)
        return identity != UNKNOWN and identity == identity_of(item)


def _identities(items: Iterable[Any]) -> dict[str, str]:
    return {item.nodeid: identity_of(item) for item in {id(each): each for each in items}.values()}


class CollectOnly:
    """Record each file's tests in the journal, and run none."""

    def __init__(self, journal: Journal, places: NodePaths) -> None:
        self._journal = journal
        self._places = places
        self._files: dict[str, list[str]] = {}
        self._collected: list[Any] = []

    @pytest.hookimpl(trylast=True)
    def pytest_configure(self, config: Any) -> None:
        config.option.maxfail = 0  # One broken file must not hide the others.

    def pytest_collectstart(self, collector: Any) -> None:
        place = self._places.of(collector) if self._places.is_file(collector) else ""
        self._journal.record("collecting", file=place, test=collector.nodeid.partition("::")[0])
        # A test module with no test is worth showing. A module with no doctest is not.
        if type(collector) is pytest.Module and Path(place).name != "__init__.py":
            self._files.setdefault(place, [])

    def pytest_itemcollected(self, item: Any) -> None:
        self._collected.append(item)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self) -> Generator[None, Any, None]:
        self._journal.record("collecting", file="", test="")
        yield

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtestloop(self, session: Any) -> Generator[None, Any, None]:
        for item in session.items:
            self._files.setdefault(self._places.of(item), []).append(item.nodeid)
        kept = {item.nodeid for item in session.items}
        dropped: dict[str, list[str]] = {}
        for item in self._collected:
            if item.nodeid not in kept:
                dropped.setdefault(self._places.of(item), []).append(item.nodeid)
        self._journal.record("listed", files=self._files, dropped=dropped)
        # A plugin's own loop may take no heed of --collect-only.
        items, session.items = session.items, []
        yield
        session.items = items
