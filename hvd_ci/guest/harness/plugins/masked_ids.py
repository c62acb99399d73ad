"""Keep secrets out of the ids of parametrized tests, which end up in file names and commands."""

from __future__ import annotations

from collections import Counter
from typing import Any, Generator

import pytest

from ..protocol import urls
from ..protocol.masking import Mask, as_bytes, without


class MaskedIds:
    def __init__(self, mask: Mask) -> None:
        self._mask = mask
        self._seen: Counter[str] = Counter()

    @pytest.hookimpl(tryfirst=True)
    def pytest_itemcollected(self, item: Any) -> None:
        name = self._masked(item.name)
        if name == item.name:
            return
        test = f"{item.parent.nodeid}::{name}"
        self._seen[test] += 1
        if self._seen[test] > 1:
            name = f"{name[:-1]}-{self._seen[test]}]"
        # An id has no setter, and its private form changed in
        # https://github.com/pytest-dev/pytest/pull/14758
        if hasattr(item, "_nodeid"):  # Before pytest 9.2.
            item._nodeid = f"{item.parent.nodeid}::{name}"
        else:
            item._id = item.parent.id.child(name)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any, request: Any) -> Generator[None, Any, None]:
        """Mask `tmp_path`'s name first: pytest cuts it, maybe too short to know a secret by."""
        if fixturedef.argname != "tmp_path":
            yield
            return
        # Only for this moment, since `-k` and the project's own code go by the name.
        name, request.node.name = request.node.name, self._masked(request.node.name)
        yield
        request.node.name = name

    def _masked(self, name: str) -> str:
        function, bracket, parameters = name.partition("[")
        data = as_bytes(self._mask(parameters))
        # A test of URLs keeps an id such as `user:pass@host`.
        tokens = [
            (start, end)
            for start, end in urls.spans(data)
            if any(map(urls.is_token, data[start:end].split(b":")))
        ]
        return function + bracket + without(data, tokens).decode(errors="surrogateescape")
