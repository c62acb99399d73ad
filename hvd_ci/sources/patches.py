"""Patches to Horovod's source: built-in ones by name, and a project's own by path."""

import re
from pathlib import Path, PurePosixPath

from hvd_ci import packages
from hvd_ci.support import digests
from hvd_ci.support.errors import BadInput

PATCHES = "_patches"


def _is_built_in(patch: str) -> bool:
    return not patch.endswith((".patch", ".diff"))


def patch_name(patch: str) -> str:
    """Return the patch's file name in images/_patches/."""
    if _is_built_in(patch):
        return f"{patch}.patch"
    stem = re.sub(r"[^A-Za-z0-9_-]", "_", PurePosixPath(patch).stem)
    return f"{stem}-{digests.of_json(patch)[:8]}.patch"


def read_patch(patch: str, project: Path) -> bytes:
    path = packages.patches().get(patch) or project / patch
    try:
        return path.read_bytes()
    except OSError as error:
        known = ", ".join(packages.patches())
        raise BadInput(
            f"cannot read the patch {patch}: {error.strerror}",
            f"Give a file relative to the matrix, or one of: {known}.",
        ) from error
