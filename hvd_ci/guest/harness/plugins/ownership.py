"""What a process has set up is that process's to tear down, and not a forked test's."""

from __future__ import annotations

from typing import Any, Callable, Generator

import pytest


class Ownership:
    """pytest cannot be asked to forget a finalizer, so each is made to check who calls it."""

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

            def add_owned(fin: Callable[[], object]) -> None:
                add(self._owned(fin))

            holder.addfinalizer = add_owned

    def _owned(self, finalizer: Callable[[], object]) -> Callable[[], None]:
        owner = self._owner

        def finalize() -> None:
            __tracebackhide__ = True
            if owner is self._owner:
                finalizer()

        return finalize
