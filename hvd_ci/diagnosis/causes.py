"""The public ids that `diagnose` and `verify` name, each with its remedies."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any

from hvd_ci.diagnosis.knowledge import read_knowledge


@dataclass(frozen=True)
class Case:
    """A remedy in the matrix, and when it fits. remedies.yaml explains the fields."""

    remedy: str
    keys: tuple[str, ...] = ()
    when: tuple[str, ...] = ()
    unless: tuple[str, ...] = ()
    match: str = ""


@dataclass(frozen=True)
class Cause:
    id: str
    meaning: str
    # For an environment that was made by hand.
    remedy: str
    matrix: tuple[Case, ...]

    @property
    def keys(self) -> list[str]:
        """Those of the matrix that it is about."""
        return list(dict.fromkeys(key for case in self.matrix for key in case.keys))


def cases_in(entries: Iterable[Mapping[str, Any]]) -> tuple[Case, ...]:
    return tuple(_case(entry) for entry in entries)


def _case(entry: Mapping[str, Any]) -> Case:
    fields: dict[str, Any] = {
        key: tuple(value) if isinstance(value, list) else value for key, value in entry.items()
    }
    return Case(**fields)


CAUSES: Mapping[str, Cause] = MappingProxyType(
    {
        name: Cause(name, entry["meaning"], entry["remedy"], cases_in(entry["matrix"]))
        for name, entry in read_knowledge("causes").items()
    }
)
