"""Spell Poetry's versions and conditions as pip's."""

import re


def specifier(constraint: str) -> str:
    """Of alternatives such as `^2.7 || ^3.6`, this takes the last."""
    clauses = re.findall(r"([<>=!~^]*)\s*(\d[\w.*+]*)", constraint.rpartition("|")[2])
    return ",".join(_clause(*clause) for clause in clauses)


def _clause(operator: str, version: str) -> str:
    """Spell one clause: ^1.2 stops before 2, ^0.2 before 0.3, and ~1.2.3 before 1.3."""
    if operator not in ("^", "~"):
        return f"{operator if operator.strip('=') else '=='}{version}"
    parts = [int(part) for part in re.findall(r"\d{1,9}", version)]
    first_not_zero = next((at for at, part in enumerate(parts) if part), len(parts) - 1)
    at = first_not_zero if operator == "^" else min(1, len(parts) - 1)
    return f">={version},<{'.'.join(map(str, [*parts[:at], parts[at] + 1]))}"


def marker(python: str, platform: str, markers: str) -> str:
    """Join these three keys of a dependency into one marker."""
    choices = [_python_marker(choice) for choice in re.split(r"\|+", python)]
    either = " or ".join(choices) if all(choices) else ""
    parts = list(filter(None, (either, platform and f'sys_platform == "{platform}"', markers)))
    return parts[0] if len(parts) == 1 else " and ".join(f"({part})" for part in parts)


def _python_marker(constraint: str) -> str:
    return " and ".join(
        f'python_{"full_" if version.count(".") > 1 else ""}version {sign} "{version}"'
        for sign, version in re.findall(r"([<>=!~]+)([^,]+)", specifier(constraint))
    )
