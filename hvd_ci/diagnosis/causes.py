"""The public ids that `diagnose` and `verify` name, each with its remedies."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any

from hvd_ci.diagnosis.knowledge import read_knowledge
from hvd_ci.matrix.model import HOROVOD

_NAME = "$package"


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
    # The meaning and the remedy where what failed is not Horovod, if they differ.
    other: Mapping[str, str]

    def title_for(self, package: str | None) -> str:
        if package == HOROVOD:
            return self.meaning
        title = self.other.get("meaning", self.meaning)
        if package and _NAME not in title:
            return f"{title} ({package})"
        return _filled(title, package)

    def remedy_for(self, package: str | None, special: str | None = None) -> str:
        """`special` replaces the usual remedy, and suits any package."""
        if package == HOROVOD:
            return _filled(special or self.remedy, "Horovod")
        remedy = special or self.other.get("remedy", self.remedy)
        if package and _NAME not in remedy:
            remedy = f"What failed is {_NAME}. {remedy}"
        return _filled(remedy, package and f"`{package}`")

    @property
    def keys(self) -> list[str]:
        """Those of the matrix that it is about."""
        return list(dict.fromkeys(key for case in self.matrix for key in case.keys))


def _filled(text: str, name: str | None) -> str:
    if not name and text.startswith(_NAME):
        text = text.replace(_NAME, "The package", 1)
    return text.replace(_NAME, name or "the package")


def cases_in(entries: Iterable[Mapping[str, Any]]) -> tuple[Case, ...]:
    return tuple(_case(entry) for entry in entries)


def _case(entry: Mapping[str, Any]) -> Case:
    fields: dict[str, Any] = {
        key: tuple(value) if isinstance(value, list) else value for key, value in entry.items()
    }
    return Case(**fields)


CAUSES: Mapping[str, Cause] = MappingProxyType(
    {
        name: Cause(
            name,
            entry["meaning"],
            entry["remedy"],
            cases_in(entry["matrix"]),
            entry.get("other", {}),
        )
        for name, entry in read_knowledge("causes").items()
    }
)
