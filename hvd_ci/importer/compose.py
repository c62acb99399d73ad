"""Read the services of a compose file, with `extends` followed and build arguments filled in."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from hvd_ci.importer.omissions import SourceLocation
from hvd_ci.matrix.document import MAX_DEPTH, Items, Node, Table, Text, read_document
from hvd_ci.matrix.pip.projects import read_text
from hvd_ci.matrix.problems import Problems, quoted, suggest
from hvd_ci.support.dockerfile import Instruction, parse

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
    instructions: list[Instruction] | None = None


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
    arguments = [(k, v, line) for k, v, line in _pairs(_get(build, "args")) if v is not None]
    environment = list(_pairs(_get(body, "environment")))
    others = [
        *_other_keys(body, ("build", "extends", "environment")),
        *_other_keys(build, ("context", "dockerfile", "args")),
    ]
    given = (*others, *environment, *arguments)
    places = {key: SourceLocation(path, line) for key, _, line in given}
    return replace(
        service,
        arguments={**service.arguments, **{key: value for key, value, _ in arguments}},
        environment={**service.environment, **{key: value for key, value, _ in environment}},
        context=path.parent / context if isinstance(context, Text) else service.context,
        dockerfile=str(dockerfile) if isinstance(dockerfile, Text) else service.dockerfile,
        others={**service.others, **{key: value for key, value, _ in others}},
        places={**service.places, **places},
    )


def _other_keys(node: Node | None, known: tuple[str, ...]) -> Iterator[tuple[str, str, int]]:
    if isinstance(node, Table):
        for key, value in node.items():
            if key not in known:
                yield str(key), str(value) if isinstance(value, Text) else "", key.line


def _pairs(node: Node | None) -> Iterator[tuple[str, str | None, int]]:
    """Yield the names, values and lines of a mapping, or of a list of NAME=VALUE."""
    if isinstance(node, Table):
        for key, value in node.items():
            yield str(key), _interpolate(str(value)), key.line
    elif node:
        for item in node if isinstance(node, Items) else [node]:
            name, equals, text = str(item).partition("=")
            yield name, _interpolate(text) if equals else None, item.line


def _interpolate(value: str) -> str:
    """Take the default of ${NAME:-default}, so that the matrix does not depend on who imports."""
    return re.sub(r"\$\$|\$\{\w+:?-([^${}]*)\}", lambda m: "$" if m[1] is None else m[1], value)


def _with_dockerfile(service: Service) -> Service:
    """Add the service's Dockerfile, and the defaults of its arguments."""
    path = service.context / service.dockerfile
    try:
        instructions = parse(read_text(path))
    except ValueError:
        instructions = None
    defaults, places = dict(_DEFAULT_ARGUMENTS), {}
    for each in instructions or ():
        if each.keyword == "ARG":
            for name, value in each.assignments.items():
                defaults[name], places[name] = value, SourceLocation(path, each.line)
    return replace(
        service,
        instructions=instructions,
        arguments={**defaults, **service.arguments},
        places={**places, **service.places},
    )
