"""Which built-in axis a distribution belongs to."""

import re

from packaging.utils import canonicalize_name

from hvd_ci.matrix.expand.catalog import builtin_catalog


def axis_of(distribution: str) -> str | None:
    name = canonicalize_name(distribution)
    for axis, kind in builtin_catalog().kinds.items():
        known = [kind.distribution, *(variant.distribution for variant in kind.variants)]
        if name in known or re.fullmatch(kind.rivals, name):
            return axis
    return None
