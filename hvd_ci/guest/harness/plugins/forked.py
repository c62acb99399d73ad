"""Run a test in a child process.

pytest-forked does this too, but releases of it break the next test's set-up from pytest 7 on:
https://github.com/pytest-dev/pytest-forked/issues/67
"""

from __future__ import annotations

import faulthandler
import sys
import traceback
from pathlib import Path
from typing import Any, Callable, Generator, NoReturn

import pytest

from ...processes import exit_code
from ..protocol.journal import describe_exit
from ..protocol.unmocked import real
from .compat import CallInfo, TestReport, pytest_runtest_teardown, runtestprotocol
from .coverage_data import save_in_child
from .crash_output import StackDumps


class Forked:
    def __init__(self, stacks: StackDumps, every_test: bool, channel: Path) -> None:
        self._channel = real.open_to_append(str(channel))
        self._stacks = stacks
        self._finalizers = FinalizerOwner()
        self._every_test = every_test

    @pytest.hookimpl(tryfirst=True)
    def pytest_load_initial_conftests(self, early_config: Any, parser: Any) -> None:
        # pytest-forked gets to add its option, and to count for `required_plugins`.
        if not early_config.pluginmanager.hasplugin("pytest_forked"):
            parser.addoption("--forked", action="store_true", help="fork for each test")

    def pytest_configure(self, config: Any) -> None:
        if config.pluginmanager.hasplugin("pytest_forked"):
            config.pluginmanager.unregister(name="pytest_forked")
        config.pluginmanager.register(self._finalizers)
        config.addinivalue_line("markers", "forked: run this test in a child process")

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: Any, nextitem: Any) -> bool | None:
        if not (self._every_test or item.config.option.forked or item.get_closest_marker("forked")):
            return None
        item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
        reports = self._run_forked(item)
        # Fixtures that earlier tests set up in this process may end with this test.
        teardown = CallInfo.from_call(lambda: pytest_runtest_teardown(item, nextitem), "teardown")
        if teardown.excinfo is not None:
            reports.append(TestReport.from_item_and_call(item, teardown))
        for report in reports:
            item.ihook.pytest_runtest_logreport(report=report)
        item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
        return True

    def _run_forked(self, item: Any) -> list[Any]:
        config = item.config
        _flush()
        child = real.fork()
        if child == 0:
            self._finalizers.disown_finalizers()
            _run_in_child(item, self._channel)
        faulthandler.disable()  # At a time-out, the stack that matters is the child's.
        code = exit_code(real.waitpid(child, 0)[1])
        self._stacks.arm()
        answer = real.take(self._channel)
        if code != 0 or not answer:
            return [self._crash_report(item, code)]
        return [
            config.hook.pytest_report_from_serializable(config=config, data=data)
            for data in real.unpickle(answer)
        ]

    def _crash_report(self, item: Any, code: int) -> Any:
        text = f"the test's process {describe_exit(code)}\n{self._stacks.take()}"
        capture = item.config.pluginmanager.getplugin("capturemanager")
        if capture is not None and capture.is_globally_capturing():
            text += "".join(capture.read_global_capture())
        return TestReport(item.nodeid, item.location, {}, "failed", text, "call")


class FinalizerOwner:
    """Keep a forked test from tearing down what its parent set up.

    pytest cannot be asked to forget a finalizer, so each is made to check who calls it.
    """

    def __init__(self) -> None:
        self._owner = object()

    def disown_finalizers(self) -> None:
        self._owner = object()

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Generator[None, Any, None]:
        self._watch(fixturedef)
        yield

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_setup(self, item: Any) -> Generator[None, Any, None]:
        for collector in item.listchain()[:-1]:
            self._watch(collector)
        yield

    def _watch(self, holder: Any) -> None:
        if "addfinalizer" not in vars(holder):
            add = holder.addfinalizer
            holder.addfinalizer = lambda fin: add(self._owned(fin))

    def _owned(self, finalizer: Callable[[], object]) -> Callable[[], None]:
        owner = self._owner

        def finalize() -> None:
            __tracebackhide__ = True
            if owner is self._owner:
                finalizer()

        return finalize


def _run_in_child(item: Any, channel: int) -> NoReturn:
    code = 1
    try:
        config = item.config
        reports = [
            config.hook.pytest_report_to_serializable(config=config, report=report)
            for report in runtestprotocol(item, log=False, nextitem=None)
        ]
        save_in_child()
        real.write_all(channel, real.pickle(reports))
        code = 0
    except BaseException:
        traceback.print_exc()
    finally:
        try:
            _flush()
        finally:
            real.exit(code)


def _flush() -> None:
    sys.stdout.flush()
    sys.stderr.flush()
