"""Read the dependency groups of a pyproject.toml."""

from packaging.utils import canonicalize_name

from hvd_ci.matrix.pip.tables import Misdeclared, Place, Table
from hvd_ci.matrix.problems import quoted, suggest

Declared = list[tuple[str, Place]]


def group_names(pyproject: Table) -> list[str]:
    """List the groups. uv's older `dev-dependencies` belong to the group dev."""
    older = ["dev"] if "dev-dependencies" in pyproject.table("tool", "uv").content else []
    names = [*pyproject.table("dependency-groups").content, *older]
    return list(dict.fromkeys(map(canonicalize_name, names)))


def read_group(pyproject: Table, name: str) -> Declared:
    """Return a group's requirements, with those of the groups that it includes."""
    groups, known = pyproject.table("dependency-groups"), group_names(pyproject)
    declared: Declared = []
    # False marks a group that is still being read.
    done: dict[str, bool] = {}

    def take(wanted: str) -> None:
        if (wanted := canonicalize_name(wanted)) not in known:
            hint = suggest(wanted, known)
            raise ValueError(f"pyproject.toml has no dependency group {quoted(wanted)}. {hint}")
        if wanted in done:
            if not done[wanted]:
                raise ValueError(f"the group {wanted} includes itself. Remove this entry.")
            return
        done[wanted] = False
        for key in (key for key in groups.content if canonicalize_name(key) == wanted):
            items = groups.content[key]
            for item in items if isinstance(items, list) else [None]:
                take_item(key, item)
        if wanted == "dev":
            declared.extend(pyproject.table("tool", "uv").strings("dev-dependencies"))
        done[wanted] = True

    def take_item(key: str, item: object) -> None:
        match item:
            case str():
                declared.append((item.strip(), groups.place(key, item)))
            case {"include-group": str(other)}:
                try:
                    take(other)
                except Misdeclared:
                    raise
                except ValueError as error:
                    raise Misdeclared(groups.place(key, other), str(error)) from None
            case _:
                shape = 'a list of requirements and of {include-group = "NAME"}'
                raise Misdeclared(groups.place(key), f"a group must be {shape}. Correct it.")

    take(name)
    return declared
