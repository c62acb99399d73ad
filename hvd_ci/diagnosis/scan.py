"""Find the first line of a log that each rule matches, in one pass.

RE2 tries every pattern at once, in time linear in the log whatever it holds. Only the few
patterns that a block matches are then looked at singly.
"""

import functools
import itertools
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import re2  # type: ignore[import-untyped]

from hvd_ci.diagnosis.log_reader import Block
from hvd_ci.diagnosis.rules import Rule, Weight, rule_book

# Latin-1 lets `.` match any byte, so that broken UTF-8 hides nothing.
_OPTIONS = re2.Options()
_OPTIONS.encoding = re2.Options.Encoding.LATIN1
_OPTIONS.max_mem = 64 << 20


@dataclass(frozen=True)
class Hit:
    """The first line that a rule matches, with its surroundings."""

    rule: Rule
    line: str
    line_number: int
    # What a failed check quotes of its launch, on the lines that follow.
    quoted: tuple[str, ...] = ()
    # What may name the package: the text before and after the line, and the installer's next
    # report of a failed build.
    around: tuple[bytes, bytes] = (b"", b"")
    ending: str = ""
    # The signs that the whole log shows.
    seen: frozenset[str] = frozenset()


def scan(blocks: Iterable[Block], known: Iterable[str] = ()) -> list[Hit]:
    """Return a hit for each rule that holds, in the book's order. `known` signs count as seen."""
    patterns, any_of_them = _patterns()
    book = rule_book()
    hits: dict[Rule, Hit] = {}
    for block in blocks:
        positions: dict[Rule, int] = {}
        ends_a_build = False
        for index in any_of_them.Match(block.data) or ():
            rule, pattern = patterns[index]
            if rule is book.endings:
                ends_a_build = True
            elif rule not in hits and (at := _first_match(block, rule, pattern)) is not None:
                positions[rule] = min(at, positions.get(rule, at))
        for rule, at in positions.items():
            following = block.lines_after(at) if rule.weight is Weight.DECLARED else ()
            quoted = itertools.takewhile(lambda line: line.startswith("|"), following)
            line, number = block.line(at), block.line_number(at)
            hits[rule] = Hit(rule, line, number, tuple(quoted), block.around(at))
        for rule, hit in hits.items():
            if ends_a_build and rule.cause and not hit.ending:
                hits[rule] = replace(hit, ending=_ending(block, positions.get(rule, block.start)))
    seen = frozenset(name for name, sign in book.signs.items() if sign in hits).union(known)
    return [
        replace(hits[rule], seen=seen)
        for rule in book.rules
        if rule in hits and seen.issuperset(rule.if_seen) and seen.isdisjoint(rule.unless_seen)
    ]


def _ending(block: Block, position: int) -> str:
    """Return the installer's next report of a failed build in this block, if any."""
    match = _compile("|".join(rule_book().endings.match)).search(block.data, position)
    return block.line(match.start()) if match and match.start() < block.end else ""


def _first_match(block: Block, rule: Rule, pattern: str) -> int | None:
    regex, veto = _compile(pattern), _veto(rule)
    position = block.start
    while (match := regex.search(block.data, position)) and match.start() < block.end:
        # A pattern over several lines marks the one to show.
        marked = match.start(regex.groupindex[b"at"]) if b"at" in regex.groupindex else -1
        at: int = marked if marked >= 0 else match.start()
        if veto is None or not veto.search(block.line(at).encode()):
            return at
        position = max(block.line_span(at)[1], at + 1)
    return None


@functools.cache
def _patterns() -> tuple[list[tuple[Rule, str]], Any]:
    """Return every pattern with its rule, and one set that tries them all."""
    book = rule_book()
    rules = (*book.rules, *book.signs.values(), book.endings)
    patterns = [(rule, text) for rule in rules for text in rule.match]
    any_of_them = re2.Set.SearchSet(_OPTIONS)
    for _, text in patterns:
        any_of_them.Add(text.encode())
    any_of_them.Compile()
    return patterns, any_of_them


@functools.cache
def _veto(rule: Rule) -> Any:
    """Return the pattern of the lines that do not count for a rule."""
    if rule.weight is Weight.DECLARED:
        return None
    book = rule_book()
    texts = (*book.ignore, rule.unless, None if rule.warning else book.warning)
    return _compile("|".join(f"(?:{text})" for text in texts if text))


@functools.cache
def _compile(pattern: str) -> Any:
    return re2.compile(pattern.encode(), _OPTIONS)
