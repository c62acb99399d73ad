"""The guest files that each build program needs. A step sees only its own, so that a change in one
program leaves the layers of the others cached."""

from functools import cache

from hvd_ci.support.files import GUEST

# Where images/ holds them.
FOLDER = "_guest"
_SETUP_PY = ("leftout", "settings", "setuppy")
_WHEEL = (*_SETUP_PY, "parts", "standin", "wheel")
_ALSO_NEEDS = {
    "build.source": ("parts", "retry"),
    "build.inputs": ("settings",),
    "build.sdist": _SETUP_PY,
    "build.ask": _WHEEL,
    "build.compile": _SETUP_PY,
    "build.package": _WHEEL,
}


def paths_of(program: str) -> tuple[str, ...]:
    """Files and folders, relative to the guest folder."""
    own = program.replace(".", "/")
    shared = ("build/common.py",) if program.startswith("build.") else ()
    own = own if (GUEST / own).is_dir() else f"{own}.py"
    return ("run.py", *shared, own, *(f"build/{name}.py" for name in _ALSO_NEEDS.get(program, ())))


@cache
def files_of(program: str) -> dict[str, bytes]:
    """Contents by path in images/."""
    found = [
        file for path in paths_of(program) for file in (GUEST / path, *(GUEST / path).rglob("*"))
    ]
    return {
        f"{FOLDER}/{file.relative_to(GUEST)}": file.read_bytes()
        for file in sorted(found)
        if file.suffix in (".py", ".cmake")
    }
