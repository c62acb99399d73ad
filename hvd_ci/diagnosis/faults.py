"""Faults of the machine, the network or a mirror, as a tool's output shows them."""

import re
from dataclasses import dataclass

from hvd_ci.diagnosis.causes import Case, cases_in
from hvd_ci.diagnosis.knowledge import read_knowledge


@dataclass(frozen=True)
class Fault:
    match: str
    meaning: str
    remedy: str
    downloading: bool = False
    unavailable: bool = False
    matrix: tuple[Case, ...] = ()


def fault_in(output: str, downloading: bool) -> Fault | None:
    for entry in read_knowledge("faults").values():
        fault = Fault(**{**entry, "matrix": cases_in(entry.get("matrix", ()))})
        if (downloading or not fault.downloading) and re.search(fault.match, output):
            return fault
    return None


def is_network_fault(output: str) -> bool:
    return bool(re.search(read_knowledge("faults")["network"]["match"], output))
