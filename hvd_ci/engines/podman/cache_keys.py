"""Rewrite a Dockerfile so that Buildah caches its steps as BuildKit would.

Buildah can take a RUN from its cache whatever is in the files that it mounts, so one cell could
get another's packages. It does compare the instruction's text. So each mount is followed by a
digest of what it holds, written as a secret that nobody gives.

https://github.com/podman-container-tools/buildah/issues/5400
https://github.com/podman-container-tools/buildah/issues/6609
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from hvd_ci.recipe.images.context_paths import context_paths
from hvd_ci.support import digests, dockerfile
from hvd_ci.support.dockerfile import Instruction

# On all that a build leaves. Its value is the stage that all later ones of that image build on.
STAGE_LABEL = "hvd-ci.built-on"


@dataclass
class Rewriter:
    """Adds cache keys to one Dockerfile, and gives its base images their full names."""

    context: Path
    arguments: Mapping[str, str]
    # A new one runs every RUN again.
    generation: str
    # Returns an image's full name and its id.
    find_image: Callable[[str], tuple[str, str]]
    # Whether to add STAGE_LABEL.
    labelled: bool
    _values: dict[str, str] = field(init=False, default_factory=dict)
    # By a stage's name, and by its number.
    _keys: dict[str, str] = field(init=False, default_factory=dict)

    def rewrite(self, instructions: list[Instruction]) -> str:
        written: list[Instruction] = []
        stages: list[list[Instruction]] = []
        for each in instructions:
            if each.keyword == "ARG":
                self._values.update(each.assignments)
            if each.keyword == "FROM" and each.words:
                stages.append([])
            (stages[-1] if stages else written).append(each)
        self._values.update(self.arguments)
        for number, (start, *body) in enumerate(stages):
            written += self._stage(number, start, body)
        return dockerfile.write(written)

    def _stage(self, number: int, start: Instruction, body: list[Instruction]) -> list[Instruction]:
        parent = dockerfile.expand(start.words[0], self._values)
        name = start.stage_name or f"stage-{number}"
        text = dockerfile.write(body)
        used = {variable: value for variable, value in self._values.items() if variable in text}
        key = digests.of_json([self._key(parent), self.generation, text, used, self._inputs(body)])
        if self.labelled and name == "tools":
            # If a stage's last instruction adds no layer, no RUN that mounts it is ever cached.
            body = [*body, Instruction("RUN", '["true"]')]
        body = [self._keyed(each) if each.keyword == "RUN" else each for each in body]
        if parent.lower() not in self._keys:
            parent = parent if parent == "scratch" else self.find_image(parent)[0]
            # A stage with no instruction is its image itself, which a label would copy.
            if self.labelled and body:
                body.insert(0, Instruction("LABEL", f"{STAGE_LABEL}={name}"))
        self._keys[name.lower()] = self._keys[str(number)] = key
        return [replace(start, text=" ".join([*start.flags, parent, "AS", name])), *body]

    def _keyed(self, run: Instruction) -> Instruction:
        flags = [_as_secret(self.generation)]
        for flag in run.flags:
            flags.append(flag)
            if dockerfile.mount_options(flag).get("type") == "bind":
                flags.append(_as_secret(self._inputs([Instruction("RUN", f"{flag} :")])))
        return run.with_flags(flags)

    def _key(self, source: str) -> str:
        """Return the key of an earlier stage, or the id of an image."""
        if source.lower() in self._keys:
            return self._keys[source.lower()]
        return source if source == "scratch" else self.find_image(source)[1]

    def _inputs(self, instructions: list[Instruction]) -> str:
        """Hash the stages, images and context files that these instructions read."""
        sources = (dockerfile.expand(name, self._values) for name in _source_stages(instructions))
        files = {}
        for pattern in context_paths(dockerfile.write(instructions)):
            everything = pattern == "." or "$" in pattern
            for top in [self.context] if everything else self.context.glob(pattern):
                for path in filter(Path.is_file, (top, *top.rglob("*"))):
                    name = f"{path.relative_to(self.context)} {path.stat().st_mode}"
                    files[name] = digests.of_file(path)
        return digests.of_json([list(map(self._key, sources)), digests.of_json(files)])


def _source_stages(instructions: list[Instruction]) -> Iterator[str]:
    for flag in (flag for each in instructions for flag in each.flags):
        if flag.startswith("--from="):
            yield flag.removeprefix("--from=")
        elif stage := dockerfile.mount_options(flag).get("from"):
            yield stage


def _as_secret(digest: str) -> str:
    return f"--mount=type=secret,id=hvd-ci-{digest[:32]}"
