"""The rules of rules.yaml, as typed values."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

from hvd_ci.diagnosis.causes import CAUSES, read_knowledge, with_tuples


class Weight(IntEnum):
    """How surely a line names the cause. Within one weight, the first line wins."""

    DECLARED = 0
    ERROR = 1
    SYMPTOM = 2
    HINT = 3


@dataclass(frozen=True)
class Rule:
    """Patterns for a log's lines, and the cause that they show. rules.yaml explains the fields."""

    match: tuple[str, ...]
    # None for a sign, and for an error that has no known cause.
    cause: str | None = None
    weight: Weight = Weight.ERROR
    unless: str | None = None
    warning: bool = False
    if_seen: tuple[str, ...] = ()
    unless_seen: tuple[str, ...] = ()
    explains: tuple[str, ...] = ()
    remedy: str | None = None


@dataclass(frozen=True)
class RuleBook:
    rules: tuple[Rule, ...]
    signs: Mapping[str, Rule]
    endings: Rule
    ignore: tuple[str, ...]
    warning: str


@functools.cache
def rule_book() -> RuleBook:
    data = read_knowledge("rules")
    # hvd-ci's own checks name their cause, with a question mark where it is a guess.
    declared = (
        Rule((rf"\bFAILED [^\n\[]+ \[{cause}\??\]:",), cause, Weight.DECLARED, warning=True)
        for cause in CAUSES
    )
    return RuleBook(
        rules=(*declared, *map(_rule, data["rules"])),
        signs={name: _rule(entry) for name, entry in data["signs"].items()},
        endings=Rule(tuple(data["endings"])),
        ignore=tuple(data["ignore"]),
        warning=data["warning"],
    )


def _rule(entry: dict[str, Any]) -> Rule:
    fields = with_tuples(entry)
    fields["weight"] = Weight[entry.get("weight", "error").upper()]
    return Rule(**fields)
