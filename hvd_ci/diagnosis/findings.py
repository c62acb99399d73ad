"""Find the cause of a failure in a build or run log."""

import io
import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

from hvd_ci.diagnosis.causes import CAUSES, read_knowledge
from hvd_ci.diagnosis.culprits import MissingSymbol, culprit_of, missing_symbol
from hvd_ci.diagnosis.log_reader import read_blocks, without_prefixes
from hvd_ci.diagnosis.rules import Weight
from hvd_ci.diagnosis.scan import Hit, scan


@dataclass(frozen=True)
class Finding:
    """A cause, with the line of the log that shows it."""

    cause: str
    # The log line's text, without colours, rank, time stamp or step number.
    line: str
    line_number: int
    remedy: str
    symbol: MissingSymbol | None
    # The package that failed, if the log tells.
    package: str | None
    title: str


def diagnose(path: Path | IO[bytes], from_suite: bool = False) -> list[Finding]:
    """Return a finding for each cause that the log shows, likeliest first."""
    findings: dict[str, Finding] = {}
    hits = scan(read_blocks(path), ["suite"] if from_suite else [])
    for hit in _likeliest_first([_with_guess_checked(hit) for hit in hits]):
        cause = hit.rule.cause
        if cause is not None and cause not in findings:
            findings[cause] = _finding(cause, hit)
    return list(findings.values())


def first_error(path: Path | IO[bytes]) -> str | None:
    """Return the first real error line of a failed log, whether or not its cause is known."""
    hits = scan(read_blocks(path))
    first = min(
        hits, key=lambda hit: (max(hit.rule.weight, Weight.ERROR), hit.line_number), default=None
    )
    return first.line if first else None


def diagnose_launch(guess: str, evidence: str, output: str) -> tuple[str, str | None]:
    """Return the cause of a check that the probe could only guess at, and a line that shows it."""
    cause, line = _sign_in(evidence.splitlines()) or (guess, None)
    vague = cause in read_knowledge("launches")["vague"]
    if vague and (findings := diagnose(io.BytesIO(output.encode(errors="replace")))):
        cause = findings[0].cause
    return cause, line


def _sign_in(lines: Sequence[str]) -> tuple[str, str] | None:
    """Return the first cause of launches.yaml that a failed launch shows, with its line."""
    known = read_knowledge("launches")
    for cause, pattern in known["signs"].items():
        for line in lines:
            if re.search(pattern, line) and not re.search(known["ignore"], line):
                return cause, line
    return None


def _with_guess_checked(hit: Hit) -> Hit:
    """Replace a check's guessed cause by a sign in what it quotes, or else in its own line."""
    guessed = hit.rule.weight is Weight.DECLARED and f"[{hit.rule.cause}?]:" in hit.line
    sign = _sign_in(hit.quoted or [hit.line]) if guessed else None
    if not sign:
        return hit
    cause, line = sign
    hit = replace(hit, rule=replace(hit.rule, cause=cause))
    if not hit.quoted:
        return hit
    number = hit.line_number + 1 + hit.quoted.index(line)
    return replace(hit, line=without_prefixes(line.removeprefix("|")), line_number=number)


def _likeliest_first(hits: list[Hit]) -> list[Hit]:
    ranked = sorted(hits, key=lambda hit: (hit.rule.weight, hit.line_number))
    # A cause goes ahead of its own consequences, even where they are printed first.
    for hit in tuple(ranked):
        for index, other in enumerate(ranked[: ranked.index(hit)]):
            if other.rule.cause in hit.rule.explains and other.rule.weight is not Weight.DECLARED:
                ranked.remove(hit)
                ranked.insert(index, hit)
                break
    return ranked


def _finding(cause: str, hit: Hit) -> Finding:
    package = culprit_of(hit)
    remedy = CAUSES[cause].remedy_for(package, hit.rule.remedy)
    symbol = missing_symbol(hit.line)
    if symbol:
        remedy = f"{symbol} {remedy}"
    title = CAUSES[cause].title_for(package)
    return Finding(cause, hit.line, hit.line_number, remedy, symbol, package, title)


def describe(findings: Sequence[Finding]) -> str:
    wrapper = textwrap.TextWrapper(100, "  ", "  ", break_long_words=False, break_on_hyphens=False)
    return "\n\nalso ".join(
        f"{each.cause}: {each.title}\n"
        f"  line {each.line_number}: {each.line}\n{wrapper.fill(each.remedy)}"
        for each in findings
    )
