"""A test's id names files and commands, so a parameter must not put a passed value into it."""

from __future__ import annotations

from collections import Counter
from typing import Any

import pytest

from .masking import Mask


class MaskedIds:
    def __init__(self, mask: Mask) -> None:
        self._mask = mask
        self._seen: Counter[str] = Counter()

    @pytest.hookimpl(tryfirst=True)
    def pytest_itemcollected(self, item: Any) -> None:
        function, bracket, parameters = item.name.partition("[")
        name = function + bracket + self._mask(parameters)
        if name == item.name:
            return
        test = f"{item.parent.nodeid}::{name}"
        self._seen[test] += 1
        if self._seen[test] > 1:
            name = f"{name[:-1]}-{self._seen[test]}]"
        if hasattr(item, "_nodeid"):  # Before pytest 9.2.
            item._nodeid = f"{item.parent.nodeid}::{name}"
        else:
            item._id = item.parent.id.child(name)
