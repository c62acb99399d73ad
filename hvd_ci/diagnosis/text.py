"""Findings, for a terminal."""

import textwrap
from collections.abc import Sequence

from hvd_ci.diagnosis.findings import Finding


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
