"""A Dockerfile rewritten so that Buildah makes of it what BuildKit would.

Before version 1.39, Buildah takes a RUN from its cache whatever is in the files that it mounts, so
one cell could get another's packages. It does compare the instruction's text. So each mount is
followed by a digest of what it holds, written as a secret that nobody gives.
"""

import re
from collections.abc import Callable, Mapping
from pathlib import Path

from hvd_ci.recipe.images.context_paths import context_paths
from hvd_ci.support import digests

# On all that a build leaves. Its value is the stage that all later ones of that image build on.
STAGE_LABEL = "hvd-ci.built-on"

_FROM = re.compile(r"^ *FROM((?: +--\S+)*) +(\S+)(?: +AS +(\S+))? *$", re.M | re.I)
_DEFAULT = re.compile(r"""^ *ARG +(\w+)=["']?([^\s"']*)""", re.M | re.I)
_VARIABLE = re.compile(r"\$(?:(\w+)|\{(\w+)(?::?-([^}]*))?\})")
# What follows the flags may be a user's text, however much it looks like one.
_FLAGS = re.compile(r"""^( *(?:RUN|COPY|ADD))\b((?:(?:\s|\\\n)+--(?:"[^"]*"|\S)+)*)""", re.M | re.I)
_MOUNT = re.compile(r"""(?<!\S)--mount=(?!\S*type=(?!bind))(?:"[^"]*"|\S)+""")
_SOURCE_STAGE = re.compile(r"(?:--|--mount=|,)from=([^\s,]+)")


def _mark(digest: str) -> str:
    return f" --mount=type=secret,id=hvd-ci-{digest[:32]}"


def flags_in(text: str) -> str:
    return " ".join(flags for _, flags in _FLAGS.findall(text))


def with_run_flags(text: str, change: Callable[[str], str]) -> str:
    def changed(found: re.Match[str]) -> str:
        return found[1] + change(found[2]) if found[1].strip().upper() == "RUN" else found[0]

    return _FLAGS.sub(changed, text)


def _of_context(context: Path, text: str) -> str:
    """Of the files that these instructions read."""
    files = {}
    for pattern in context_paths(text):
        for found in [context] if pattern == "." or "$" in pattern else context.glob(pattern):
            for path in filter(Path.is_file, (found, *found.rglob("*"))):
                name = f"{path.relative_to(context)} {path.stat().st_mode}"
                files[name] = digests.of_bytes(path.read_bytes())
    return digests.of_json(files)


def for_buildah(
    text: str,
    context: Path,
    arguments: Mapping[str, str],
    generation: str,
    image: Callable[[str], tuple[str, str]],
    labelled: bool,
) -> str:
    """`image` gives an image's full name and its id. A new `generation` runs every RUN again."""
    head, *parts = _FROM.split(text)
    values = {**dict(_DEFAULT.findall(text)), **arguments}
    keys: dict[str, str] = {}

    def expanded(word: str) -> str:
        return _VARIABLE.sub(lambda v: values.get(v[1] or v[2]) or v[3] or "", word)

    def key_of(source: str) -> str:
        return keys.get(source.lower()) or (source if source == "scratch" else image(source)[1])

    def of_inputs(instructions: str) -> str:
        stages = [key_of(expanded(each)) for each in _SOURCE_STAGE.findall(flags_in(instructions))]
        return digests.of_json([stages, _of_context(context, instructions)])

    def marked(flags: str) -> str:
        mounts = _MOUNT.sub(lambda mount: mount[0] + _mark(of_inputs(f"RUN {mount[0]} :")), flags)
        return _mark(generation) + mounts

    written = [head]
    for number, at in enumerate(range(0, len(parts), 4)):
        flags, parent, name, body = parts[at : at + 4]
        parent, name = expanded(parent), name or f"stage-{number}"
        used = {each: value for each, value in values.items() if each in body}
        key = digests.of_json([key_of(parent), generation, body, used, of_inputs(body)])
        if labelled and name == "tools":
            # If a stage's last instruction adds no layer, no RUN that mounts it is ever cached.
            body += '\nRUN ["true"]\n'
        body = with_run_flags(body, marked)
        if parent.lower() not in keys:
            parent = parent if parent == "scratch" else image(parent)[0]
            if labelled and _has_instructions(body):
                body = f"\nLABEL {STAGE_LABEL}={name}{body}"
        keys[name.lower()] = keys[str(number)] = key
        written.append(f"FROM{flags} {parent} AS {name}{body}")
    return "".join(written)


def _has_instructions(body: str) -> bool:
    """A stage with no instruction is its image itself, which a label would copy."""
    return bool(re.search(r"^ *[A-Za-z]", body, re.M))
