"""Read the services of a compose file, with `extends` followed and build arguments filled in."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from hvd_ci.importer.dockerfile import PlacedInstruction, argument_defaults, read_instructions
from hvd_ci.importer.omissions import SourceLocation
from hvd_ci.matrix.document import MAX_DEPTH, Items, Node, Table, Text, read_document
from hvd_ci.matrix.problems import Problems, quoted, suggest

# Arguments that Horovod's compose files leave to its Dockerfiles, which may not be at hand.
_DEFAULT_ARGUMENTS = {"MPI_KIND": "OpenMPI"}


@dataclass(frozen=True)
class Service:
    name: str
    place: SourceLocation
    arguments: dict[str, str] = field(default_factory=dict)
    # None marks a variable that is passed through from outside.
    environment: dict[str, str | None] = field(default_factory=dict)
    context: Path = Path()
    dockerfile: str = "Dockerfile"
    # Every other key, such as `privileged`, with its value where that is one word.
    others: dict[str, str] = field(default_factory=dict)
    extended: bool = False
    # Where each argument, variable and other key is given.
    places: dict[str, SourceLocation] = field(default_factory=dict)
    # None if the Dockerfile cannot be read.
    instructions: list[PlacedInstruction] | None = None


def read_services(path: Path, remarks: list[str]) -> list[Service]:
    """Return the file's services. Doubtful lines that were read anyway go to `remarks`."""
    files = _Files(remarks)
    problems, services = files.open(path)
    resolved = [files.service(path, name, ()) for name in services]
    for each, _ in files.opened.values():
        each.raise_if_any()
    if not resolved:
        problems.stop(services.line, "`services` is empty, so there is nothing to import.")
    return [
        replace(_with_dockerfile(service), extended=(path.resolve(), service.name) in files.parents)
        for service in resolved
    ]


class _Files:
    """The compose files that have been opened, which `extends` may lead between."""

    def __init__(self, remarks: list[str]) -> None:
        self.remarks = remarks
        self.opened: dict[Path, tuple[Problems, Table]] = {}
        self.parents: set[tuple[Path, str]] = set()

    def open(self, path: Path) -> tuple[Problems, Table]:
        if path.resolve() not in self.opened:
            # Compose 1 took duplicate keys, and some of Horovod's releases have them.
            problems, duplicates = Problems(path), Problems(path)
            services = _get(read_document(problems, duplicates), "services")
            self.remarks += [
                f"{duplicates.at(*each)} The last is used." for each in duplicates.mistakes
            ]
            if not isinstance(services, Table):
                problems.stop(1, "there is no `services:`. Give Horovod's docker-compose.test.yml.")
            self.opened[path.resolve()] = (problems, services)
        return self.opened[path.resolve()]

    def service(self, path: Path, name: Text, chain: tuple[tuple[Path, str], ...]) -> Service:
        problems, services = self.open(path)
        here = (path.resolve(), str(name))
        if here in chain or len(chain) > MAX_DEPTH:
            problems.stop(name.line, f"`extends` goes round in a circle at {quoted(name)}.")
        body = services[name]
        place = SourceLocation(path, name.line)
        inherited = Service(name, place, context=path.parent)
        if extends := _get(body, "extends"):
            parent = _get(extends, "service") or extends
            file = _get(extends, "file")
            other = path.parent / file if isinstance(file, Text) else path
            known = self.open(other)[1]
            if isinstance(parent, Text) and parent in known:
                self.parents.add((other.resolve(), parent))
                inherited = self.service(other, parent, (*chain, here))
            else:
                hint = suggest(str(parent), known)
                problems.add(extends.line, f"`extends` names no service of {other.name}. {hint}")
        return _merge(replace(inherited, name=str(name), place=place), body, path)


def _get(node: Node | None, key: str) -> Node | None:
    return node.get(Text(key)) if isinstance(node, Table) else None


def _merge(service: Service, body: Node, path: Path) -> Service:
    """Return an inherited service with its own keys laid over it."""
    build = _get(body, "build")
    context = build if isinstance(build, Text) else _get(build, "context")
    dockerfile = _get(build, "dockerfile")
    arguments = [(k, v, at) for k, v, at in _pairs(_get(build, "args"), path) if v is not None]
    environment = _pairs(_get(body, "environment"), path)
    others = [
        *_other_keys(body, ("build", "extends", "environment"), path),
        *_other_keys(build, ("context", "dockerfile", "args"), path),
    ]
    places = {key: place for key, _, place in (*others, *environment, *arguments)}
    return replace(
        service,
        arguments={**service.arguments, **{key: value for key, value, _ in arguments}},
        environment={**service.environment, **{key: value for key, value, _ in environment}},
        context=path.parent / context if isinstance(context, Text) else service.context,
        dockerfile=str(dockerfile) if isinstance(dockerfile, Text) else service.dockerfile,
        others={**service.others, **{key: value for key, value, _ in others}},
        places={**service.places, **places},
    )


def _other_keys(
    node: Node | None, known: tuple[str, ...], path: Path
) -> Iterator[tuple[str, str, SourceLocation]]:
    if isinstance(node, Table):
        for key, value in node.items():
            if key not in known:
                yield (
                    str(key),
                    str(value) if isinstance(value, Text) else "",
                    SourceLocation(path, key.line),
                )


def _pairs(node: Node | None, path: Path) -> list[tuple[str, str | None, SourceLocation]]:
    """Return the names, values and lines of a mapping, or of a list of NAME=VALUE."""
    if isinstance(node, Table):
        return [
            (str(k), _interpolate(str(v)), SourceLocation(path, k.line)) for k, v in node.items()
        ]
    if not node:
        return []
    pairs = []
    for item in node if isinstance(node, Items) else [node]:
        key, equals, value = str(item).partition("=")
        pairs.append(
            (key, _interpolate(value) if equals else None, SourceLocation(path, item.line))
        )
    return pairs


def _interpolate(value: str) -> str:
    """Take the default of ${NAME:-default}, so that the matrix does not depend on who imports."""
    return re.sub(r"\$\$|\$\{\w+:?-([^${}]*)\}", lambda m: "$" if m[1] is None else m[1], value)


def _with_dockerfile(service: Service) -> Service:
    """Add the service's Dockerfile, and the defaults of its arguments."""
    instructions = read_instructions(service.context / service.dockerfile)
    defaults = argument_defaults(instructions or [])
    values = {key: value for key, (value, _) in defaults.items()}
    return replace(
        service,
        instructions=instructions,
        arguments={**_DEFAULT_ARGUMENTS, **values, **service.arguments},
        places={**{key: place for key, (_, place) in defaults.items()}, **service.places},
    )
