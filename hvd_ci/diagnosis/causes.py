"""The causes that `diagnose` and `verify` name, and the faults of a machine, with remedies."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from hvd_ci.matrix.axes import HOROVOD
from hvd_ci.support.derived import derived

_NAME = "$package"


@cache
def read_knowledge(name: str) -> Any:
    """Return the content of one of this folder's YAML files."""
    path = Path(__file__).with_name(f"{name}.yaml")
    return derived([path], lambda: yaml.safe_load(path.read_bytes()))


def with_tuples(entry: Mapping[str, Any]) -> dict[str, Any]:
    """Return a YAML entry as the fields of a frozen dataclass."""
    return {key: tuple(value) if isinstance(value, list) else value for key, value in entry.items()}


@dataclass(frozen=True)
class RemedyCase:
    """A remedy in the matrix, and when it fits. remedies.yaml explains the fields."""

    remedy: str
    keys: tuple[str, ...] = ()
    when: tuple[str, ...] = ()
    unless: tuple[str, ...] = ()
    match: str = ""


@dataclass(frozen=True)
class Cause:
    """An entry of causes.yaml."""

    id: str
    meaning: str
    # The remedy for an environment that was made by hand.
    remedy: str
    matrix: tuple[RemedyCase, ...]
    # The meaning and the remedy where what failed is not Horovod, if they differ.
    other: Mapping[str, str] = field(default_factory=dict)

    def title_for(self, package: str | None) -> str:
        """Return the meaning, worded for the package that failed."""
        if package == HOROVOD:
            return self.meaning
        title = self.other.get("meaning", self.meaning)
        if package and _NAME not in title:
            return f"{title} ({package})"
        return _filled(title, package)

    def remedy_for(self, package: str | None, special: str | None = None) -> str:
        """Return the remedy for the package that failed. `special` replaces the usual one."""
        if package == HOROVOD:
            return _filled(special or self.remedy, "Horovod")
        remedy = special or self.other.get("remedy", self.remedy)
        if package and _NAME not in remedy:
            remedy = f"What failed is {_NAME}. {remedy}"
        return _filled(remedy, package and f"`{package}`")

    @property
    def keys(self) -> list[str]:
        """The keys of the matrix that the cause is about."""
        return list(dict.fromkeys(key for case in self.matrix for key in case.keys))


def _filled(text: str, name: str | None) -> str:
    """Put the package's name in place of $package."""
    if not name and text.startswith(_NAME):
        text = text.replace(_NAME, "The package", 1)
    return text.replace(_NAME, name or "the package")


def cases_in(entries: Iterable[Mapping[str, Any]]) -> tuple[RemedyCase, ...]:
    return tuple(RemedyCase(**with_tuples(entry)) for entry in entries)


CAUSES: Mapping[str, Cause] = {
    name: Cause(name, **{**entry, "matrix": cases_in(entry["matrix"])})
    for name, entry in read_knowledge("causes").items()
}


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
