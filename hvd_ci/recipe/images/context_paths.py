"""Find the paths of the build context that a Dockerfile reads."""

import posixpath
import re
from collections.abc import Iterator

from hvd_ci.support import dockerfile

_NOT_IN_CONTEXT = re.compile(r"\w+://|git@|<<")


def context_paths(text: str) -> list[str]:
    """List files, folders and patterns. A `$` stays only where a variable has no value."""
    values: dict[str, str] = {}
    paths = []
    for instruction in dockerfile.parse(text):
        for name, value in instruction.assignments.items():
            values[name] = dockerfile.expand(value, values, keep_unset=True)
        for source in _sources(instruction):
            path = dockerfile.expand(source, values, keep_unset=True)
            # As Docker does, this keeps a path inside the context.
            paths.append(posixpath.normpath(f"/{path.lstrip('/')}")[1:] or ".")
    return list(dict.fromkeys(paths))


def _sources(instruction: dockerfile.Instruction) -> Iterator[str]:
    if instruction.keyword == "RUN":
        for mount in map(dockerfile.mount_options, instruction.flags):
            if mount.get("type") == "bind" and not mount.get("from"):
                yield mount.get("source") or mount.get("src") or "."
    elif instruction.keyword in ("COPY", "ADD"):
        from_stage = any(flag.startswith("--from=") for flag in instruction.flags)
        sources = [] if from_stage else instruction.words[:-1]
        yield from (source for source in sources if not _NOT_IN_CONTEXT.match(source))
