"""Spell Poetry's dependencies as pip's."""

import re
from collections.abc import Mapping
from typing import Any

from hvd_ci.importer.project.documents import first, items, table, texts
from hvd_ci.importer.project.model import Account


def requirements(dependencies: Mapping[str, Any], account: Account) -> list[str]:
    found = []
    for name, given in dependencies.items():
        # A list gives a version for each marker.
        for each in items(given) or [given]:
            each = {"version": each} if isinstance(each, str) else table(each)
            if name == "python" or each.get("optional"):
                continue
            if source := first(each.get("source"), each.get("url")):
                account.todo.append(
                    f"pyproject.toml takes {name} from {source}. If the default index has "
                    "another package of that name, send it to yours under `indexes`."
                )
            found.append(_requirement(name, each))
    return found


def _requirement(name: str, given: Mapping[str, Any]) -> str:
    extras = f"[{','.join(listed)}]" if (listed := texts(given.get("extras"))) else ""
    if path := first(given.get("path")):
        return f"./{path.removeprefix('./')}{extras}"
    text = f"{name}{extras}{specifier(given.get('version'))}"
    if url := first(given.get("git")):
        ref = first(*map(given.get, ("rev", "tag", "branch"))) or "HEAD"
        inside = f"#subdirectory={part}" if (part := first(given.get("subdirectory"))) else ""
        text = f"{name}{extras} @ git+{url}@{ref}{inside} "
    bounds = re.findall(r"([<>=!]+)([^,]+)", specifier(given.get("python")))
    markers = [f'python_full_version {sign} "{version}"' for sign, version in bounds]
    markers += [f'sys_platform == "{each}"' for each in texts(given.get("platform"))]
    markers += [f"({each})" for each in texts(given.get("markers"))]
    return f"{text}; {' and '.join(markers)}" if markers else text.strip()


def specifier(constraint: object) -> str:
    """Of alternatives such as `^2.7 || ^3.6`, this takes the last."""
    clauses = re.findall(r"([<>=!~^]*)\s*(\d[\w.*+]*)", first(constraint).rpartition("|")[2])
    return ",".join(_clause(*clause) for clause in clauses)


def _clause(operator: str, version: str) -> str:
    """Spell one clause: ^1.2 stops before 2, ^0.2 before 0.3, and ~1.2.3 before 1.3."""
    if operator not in ("^", "~"):
        return f"{operator if operator.strip('=') else '=='}{version}"
    parts = [int(part) for part in re.findall(r"\d{1,9}", version)]
    first_not_zero = next((at for at, part in enumerate(parts) if part), len(parts) - 1)
    at = first_not_zero if operator == "^" else min(1, len(parts) - 1)
    return f">={version},<{'.'.join(map(str, [*parts[:at], parts[at] + 1]))}"
