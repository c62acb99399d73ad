"""Spell Poetry's dependencies as pip's."""

from collections.abc import Mapping
from typing import Any

from hvd_ci.importer.project.documents import first, items, table, texts
from hvd_ci.importer.project.model import Account
from hvd_ci.matrix.pip.poetry import marker, specifier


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
    text = f"{name}{extras}{specifier(first(given.get('version')))}"
    if url := first(given.get("git")):
        ref = first(*map(given.get, ("rev", "tag", "branch"))) or "HEAD"
        inside = f"#subdirectory={part}" if (part := first(given.get("subdirectory"))) else ""
        text = f"{name}{extras} @ git+{url}@{ref}{inside} "
    condition = marker(*(first(given.get(key)) for key in ("python", "platform", "markers")))
    return f"{text}; {condition}" if condition else text.strip()
