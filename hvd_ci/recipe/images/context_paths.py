"""Which paths of the build context a Dockerfile reads."""

import csv
import json
import posixpath
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress

_HEREDOC = re.compile(r"""(?<!\S)<<-?(["']?)(\w+)\1""")
_VARIABLE = re.compile(r"\$(?:(\w+)|\{(\w+)(?::?-([^}]*))?\})")
_FLAG = re.compile(r"""\s*(--(?:"[^"]*"|'[^']*'|\S)+)""")
_REMOTE = re.compile(r"\w+://|git@")


def _instructions(text: str) -> Iterator[tuple[str, str]]:
    lines, whole = iter(text.splitlines()), ""
    for line in lines:
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        whole += line.rstrip().removesuffix("\\")
        if line.rstrip().endswith("\\"):
            continue
        name, rest, *_ = (*whole.split(None, 1), "", "")
        whole = ""
        yield name.upper(), rest
        # In the JSON form no shell and no Docker reads `<<`.
        if name.upper() in ("RUN", "COPY", "ADD") and not rest.endswith('"]'):
            for _, end in _HEREDOC.findall(rest):
                next((body for body in lines if body.strip() == end), None)


def _words(text: str) -> list[str]:
    with suppress(ValueError):
        if isinstance(listed := json.loads(text), list):
            return [str(word) for word in listed]
    with suppress(ValueError):
        return shlex.split(text)
    return text.split()


def _sources(name: str, rest: str) -> Iterator[str]:
    flags = []
    while flag := _FLAG.match(rest):
        flags.append(flag[1])
        rest = rest[flag.end() :]
    if name == "RUN":
        for mount in (flag for flag in flags if flag.startswith("--mount=")):
            fields = next(csv.reader([" ".join(_words(mount)).removeprefix("--mount=")]))
            given = {key.lower(): value for key, _, value in (f.partition("=") for f in fields)}
            if given.get("type", "bind") == "bind" and not given.get("from"):
                yield given.get("source") or given.get("src") or "."
    elif not any(flag.startswith("--from=") for flag in flags):
        yield from (w for w in _words(rest)[:-1] if not (_REMOTE.match(w) or w.startswith("<<")))


def context_paths(text: str) -> list[str]:
    """Files, folders and patterns. A `$` is left only where the file gives a variable no value."""
    values: dict[str, str] = {}

    def expanded(word: str) -> str:
        return _VARIABLE.sub(lambda v: values.get(v[1] or v[2]) or v[3] or v[0], word)

    paths = []
    for name, rest in _instructions(text):
        if name in ("ARG", "ENV"):
            words = _words(rest)
            if name == "ENV" and words and "=" not in words[0]:
                words = [f"{words[0]}={' '.join(words[1:])}"]
            values.update(expanded(word).partition("=")[::2] for word in words if "=" in word)
        elif name in ("COPY", "ADD", "RUN"):
            # As Docker does, this keeps a path inside the context.
            paths += [
                posixpath.normpath(f"/{expanded(s).lstrip('/')}") for s in _sources(name, rest)
            ]
    return list(dict.fromkeys(path[1:] or "." for path in paths))
