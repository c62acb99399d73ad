"""One line of `hvd-ci doctor`."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class DoctorCheck:
    check: str
    # "missing" stops every build; "limited" stops only some uses.
    status: Literal["ok", "limited", "missing"]
    detail: str
    remedy: str = ""
