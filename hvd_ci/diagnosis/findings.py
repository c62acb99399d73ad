"""Find the cause of a failure in a build or run log."""

import io
import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, NamedTuple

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
    symbol: MissingSymbol | None = None
    # The package that failed, if the log tells.
    package: str | None = None
    title: str = ""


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
    lines = evidence.splitlines()
    sign = _sign_in(lines)
    cause, line = (sign.cause, lines[sign.position]) if sign else (guess, None)
    vague = cause in read_knowledge("launches")["vague"]
    if vague and (findings := diagnose(io.BytesIO(output.encode(errors="replace")))):
        cause = findings[0].cause
    return cause, line


class _Sign(NamedTuple):
    cause: str
    # The index of the line that shows it.
    position: int


def _sign_in(lines: Sequence[str]) -> _Sign | None:
    """Return the first sign of launches.yaml that a failed launch's lines show."""
    known = read_knowledge("launches")
    for cause, pattern in known["signs"].items():
        for position, line in enumerate(lines):
            if re.search(pattern, line) and not re.search(known["ignore"], line):
                return _Sign(cause, position)
    return None


def _with_guess_checked(hit: Hit) -> Hit:
    """Replace a check's guessed cause by a sign in what it quotes, or else in its own line."""
    guessed = hit.rule.weight is Weight.DECLARED and f"[{hit.rule.cause}?]:" in hit.line
    sign = _sign_in(hit.quoted or [hit.line]) if guessed else None
    if not sign:
        return hit
    hit = replace(hit, rule=replace(hit.rule, cause=sign.cause))
    if not hit.quoted:
        return hit
    line = without_prefixes(hit.quoted[sign.position].removeprefix("|"))
    return replace(hit, line=line, line_number=hit.line_number + 1 + sign.position)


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
    return "\n\n".join(_describe(finding, index == 0) for index, finding in enumerate(findings))


def _describe(finding: Finding, likeliest: bool) -> str:
    remedy = textwrap.fill(
        finding.remedy, 100, initial_indent="  ", subsequent_indent="  ",
        break_long_words=False, break_on_hyphens=False,
    )  # fmt: skip
    return (
        f"{'' if likeliest else 'also '}{finding.cause}: {finding.title}\n"
        f"  line {finding.line_number}: {finding.line}\n{remedy}"
    )
