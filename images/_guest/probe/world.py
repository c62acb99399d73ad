from __future__ import annotations
from typing import Sequence
from .checks import Result
from .processes import Sandbox
def judge_world(launcher: str, packages: Sequence[str], sandbox: Sandbox) -> Result:
    return Result("no ranks were started")
