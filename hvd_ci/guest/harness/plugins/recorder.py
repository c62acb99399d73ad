"""Put each of pytest's reports into the journal."""

from __future__ import annotations

from typing import Any, Generator

import pytest

from ..protocol.journal import Journal
from ..protocol.unmocked import real
from .collection import NodePaths
from .frames import FRAMES

_LONGEST_TEXT = 50_000


class Recorder:
    def __init__(self, journal: Journal, places: NodePaths) -> None:
        self._journal = journal
        self._places = places
        self._files: dict[str, str] = {}

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_make_collect_report(self, collector: Any) -> Generator[None, Any, None]:
        self._files[collector.nodeid] = self._places.of(collector)
        yield

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_call(self) -> Generator[None, Any, None]:
        """Mute a test's own fork that ends with `sys.exit`, and so returns into pytest.

        https://github.com/pytest-dev/pytest/issues/12028
        """
        caller = real.getpid()
        yield
        if real.getpid() != caller:
            self._journal.mute()

    def pytest_collectreport(self, report: Any) -> None:
        if not report.passed:
            self._record(report, "collect", self._files.get(report.nodeid, ""))

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_logreport(self, report: Any) -> None:
        if not (report.passed and hasattr(report, "context")):
            self._record(report, report.when)

    def _record(self, report: Any, when: str, file: str = "") -> None:
        subtest = hasattr(report, "context")
        outcome, message, text = "passed", "", ""
        if report.skipped and hasattr(report, "wasxfail"):
            outcome, message = "xfailed", _without("reason: ", report.wasxfail)
        elif report.skipped:
            detail = report.longrepr
            reason = detail[2] if isinstance(detail, (tuple, list)) else detail
            outcome, message = "skipped", _without("Skipped: ", str(reason))
        elif not report.passed:
            # Any other outcome is a failure that a plugin will run again.
            outcome = "failed" if report.failed else "rerun"
            message, text = _failure_message(report), _failure_text(report)
            if subtest:
                text = f"{report.head_line}\n{text}"
        self._journal.record(
            "report",
            test=report.nodeid,
            when=when,
            outcome=outcome,
            message=_shorten(message),
            text=text,
            subtest=subtest,
            file=file,
            frames=getattr(report, FRAMES, []),
        )


def _failure_message(report: Any) -> str:
    crash = getattr(report.longrepr, "reprcrash", None)
    if crash is not None:
        return str(crash.message)
    for place, example in getattr(report.longrepr, "reprlocation_lines", ()):  # A doctest.
        shown = [line.strip() for line in example if line and not line[:3].isdigit()]
        return f"line {place.lineno}: {' '.join(shown)}"
    lines = str(report.longrepr).splitlines() or [""]
    marked = [line[1:].strip() for line in lines if line.startswith("E  ")]
    return marked[-1] if marked else lines[0]


def _failure_text(report: Any) -> str:
    sections = [f"--- {title} ---\n{_shorten(content)}" for title, content in report.sections]
    return "\n".join([_shorten(report.longreprtext), *sections])


def _shorten(text: str) -> str:
    half = _LONGEST_TEXT // 2
    return text if len(text) <= _LONGEST_TEXT else f"{text[:half]}\n[...]\n{text[-half:]}"


def _without(prefix: str, text: str) -> str:
    return text[len(prefix) :] if text.startswith(prefix) else text
