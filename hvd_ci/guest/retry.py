"""Retry work after a transient failure. This is guest code so that build steps can use it too."""

from __future__ import annotations

import time
from typing import Callable, TypeVar

_Value = TypeVar("_Value")


def retried(
    action: Callable[[], _Value], may_pass: Callable[[Exception], bool], attempts: int = 3
) -> _Value:
    """Call `action`, waiting 1, 2, 4... seconds between attempts. The last error is raised."""
    for attempt in range(attempts - 1):
        try:
            return action()
        except Exception as error:
            if not may_pass(error):
                raise
        time.sleep(2**attempt)
    return action()
