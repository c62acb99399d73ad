"""Faults of the machine, the network or a mirror, as a tool's output shows them."""

import re
from dataclasses import dataclass

from hvd_ci.diagnosis.causes import RemedyCase, cases_in, read_knowledge


@dataclass(frozen=True)
class Fault:
    """An entry of faults.yaml."""

    match: str
    meaning: str
    remedy: str
    downloading: bool = False
    unavailable: bool = False
    matrix: tuple[RemedyCase, ...] = ()


def fault_in(output: str, downloading: bool) -> Fault | None:
    """Return the first fault that the output shows. Some count only while `downloading`."""
    for entry in read_knowledge("faults").values():
        fault = Fault(**{**entry, "matrix": cases_in(entry.get("matrix", ()))})
        if (downloading or not fault.downloading) and re.search(fault.match, output):
            return fault
    return None


def is_network_fault(output: str) -> bool:
    return bool(re.search(read_knowledge("faults")["network"]["match"], output))
