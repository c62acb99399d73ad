"""Evaluate a requirement's marker for a cell."""

from packaging.requirements import Requirement

from hvd_ci.matrix import values
from hvd_ci.matrix.axes import EXISTING
from hvd_ci.matrix.problems import quoted

# An override that ends in this leaves its package out.
NEVER = "; sys_platform == 'none'"


def applies(requirement: Requirement, python: str, **more: str) -> bool:
    """Return whether a marker holds on Linux with this Python. `existing` counts as the newest."""
    version = "3.99" if python == EXISTING else python
    full_version = version if version.count(".") == 2 else f"{version}.99"
    environment = {
        "python_version": ".".join(version.split(".")[:2]),
        "python_full_version": full_version,
        "implementation_version": full_version,
        "sys_platform": "linux",
        "platform_system": "Linux",
        "os_name": "posix",
        "extra": "",
        **more,
    }
    return not requirement.marker or requirement.marker.evaluate(environment)


def evaluable(text: str) -> str:
    """Return a requirement. Raise ValueError if its marker cannot be evaluated."""
    if ";" in (text := values.requirement(text)):
        on_each_platform(text.partition(";")[2], "3.10")
    return text


def on_each_platform(marker: str | None, python: str, extra: str = "") -> list[bool]:
    try:
        wanted = Requirement(f"any; {marker}" if marker else "any")
        machines = ("x86_64", "aarch64")
        return [applies(wanted, python, platform_machine=it, extra=extra) for it in machines]
    except (ValueError, KeyError):
        raise ValueError(
            f"the marker {quoted(str(marker).strip())} compares what it cannot. Correct it."
        ) from None


def holds(marker: str | None, python: str) -> bool:
    """Evaluate the marker of a folder or git address, which all of a cell's platforms share."""
    answers = on_each_platform(marker, python)
    if any(answers) != all(answers):
        raise ValueError(
            "a folder or git address cannot depend on platform_machine, since a cell has one "
            "Dockerfile for every platform. Remove that from the marker."
        )
    return all(answers)
