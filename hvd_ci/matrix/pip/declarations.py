"""Follow what the projects of a cell declare: requirements, groups, sources and uv's settings."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import parse_qs

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from hvd_ci.matrix import values
from hvd_ci.matrix.axes import HOROVOD, GitRef
from hvd_ci.matrix.model import EVERY_PACKAGE, GitRequirement, Index, Project, RequirementFile, Role
from hvd_ci.matrix.pip import groups, indexes, markers, projects, uv_settings, visible
from hvd_ci.matrix.pip.groups import Declared
from hvd_ci.matrix.pip.package_sources import DeclaredIndex, Source, Workspace, project_name
from hvd_ci.matrix.pip.reading import Reading
from hvd_ci.matrix.pip.tables import Place, Table
from hvd_ci.support import digests

GIT = re.compile(
    r"((?P<name>[\w.-]+)\s*(\[(?P<extras>[^\]]*)\])?\s*@\s*)?git\+(?P<url>\w+://[^/]*/[^@#]+?)"
    r"(@(?P<ref>[^#\s;]+))?(#(?P<fragment>[^\s;]*))?\s*(;(?P<marker>.*))?"
)
_LIMITS: dict[str, Role] = {
    "constraint-dependencies": "constraints",
    "override-dependencies": "overrides",
    "build-constraint-dependencies": "build-constraints",
}


def extras_in(text: str | None) -> list[str]:
    named = filter(None, map(str.strip, (text or "").split(",")))
    return [canonicalize_name(values.distribution(extra)) for extra in named]


def git_requirement(role: Role, match: re.Match[str]) -> GitRequirement:
    if role not in ("pip", "overrides"):
        raise ValueError("a git requirement is no constraint. List it under `pip`.")
    fragment = {key: given[0] for key, given in parse_qs(match["fragment"] or "").items()}
    name, _, extras = fragment.get("egg", "").rstrip("]").partition("[")
    if not (name := match["name"] or name):
        raise ValueError("a git requirement needs its name. Write NAME @ git+URL@REF.")
    return GitRequirement(
        canonicalize_name(values.distribution(name)),
        GitRef(values.git_url(match["url"]), values.git_ref(match["ref"] or "HEAD")),
        tuple(sorted({*extras_in(match["extras"] or extras)})),
        values.folder(fragment.get("subdirectory", ".")),
        overrides=role == "overrides",
    )


@dataclass(frozen=True)
class _Use:
    """A project, with the requirements that the cell takes from it."""

    workspace: Workspace
    wanted: Declared
    extras: Sequence[str] = ()
    groups: Sequence[str] = ()
    # The names that it requires elsewhere, if a build may add more to `wanted`.
    not_wanted: set[str] | None = None
    compiled: bool = False


class Declarations:
    """Takes the projects and groups that a cell names, and then follows what they declare."""

    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self._python = reading.setting.python
        self._uses: list[_Use] = []
        # The workspaces whose settings count, by their root's file.
        self._named: dict[Path, Workspace] = {}
        # The distributions whose source the matrix gives itself.
        self._overruled: set[str] = set()

    def _relative(self, path: Path) -> str:
        return os.path.relpath(path, self._reading.root)

    def _workspace(self, path: str, named: bool) -> Workspace:
        workspace = Workspace(Path(os.path.normpath(self._reading.root / path)))
        if named:
            self._named.setdefault(workspace.root.path, workspace)
        return workspace

    def add_axis(self, path: str, distribution: str) -> None:
        """Take a folder that an axis compiles. One that is no project is refused at locking."""
        path = self._relative(self._reading.root / path)
        self._reading.compiled[path] = Project(path, distribution=distribution)
        if projects.is_project(self._reading.root / path):
            self._use(self._workspace(path, named=True), (), compiled=True)

    def add_project(self, project: Project, named: bool = True, compiled: bool = False) -> None:
        reading, path = self._reading, project.path
        declared = projects.declared_requirements(reading.root / path, project.extras)
        compiled = compiled or path in reading.compiled
        known = reading.compiled if compiled else reading.projects
        earlier = known.get(path) or reading.projects.pop(path, None)
        merged = (earlier or project).joined(project)
        if known.get(path) == merged:
            return
        known[path] = merged
        if not compiled:
            reading.read += [("pip", text) for text in declared if "@" not in text]
        self._use(self._workspace(path, named), merged.extras, compiled)

    def _use(self, workspace: Workspace, extras: Sequence[str], compiled: bool) -> None:
        wanted, not_wanted = visible.requirements_of(workspace.pyproject, extras)
        self._uses.append(_Use(workspace, wanted, extras, (), not_wanted, compiled))

    def add_group(self, path: str, name: str) -> None:
        workspace = self._workspace(path, named=True)
        wanted, own = [], project_name(workspace.pyproject)
        for text, place in groups.read_group(workspace.pyproject, name):
            if visible.name_in(text) != own:
                wanted.append((text, place))
                continue
            with self._reading.at(place):
                itself = Requirement(values.requirement(text))
                if markers.holds(text.partition(";")[2], self._python):
                    self.add_project(Project(path, tuple(extras_in(",".join(itself.extras)))))
        name = canonicalize_name(name)
        self._add_lines("pip", workspace.pyproject, name, wanted)
        self._uses.append(_Use(workspace, wanted, groups=[name]))

    def _add_lines(self, role: Role, file: Table, key: str, declared: Declared) -> None:
        """Hand uv a list from a project's file, as if it were a requirement file."""
        lines = []
        for text, place in declared:
            with self._reading.at(place):
                # `_follow` makes an override of each address.
                if "@" not in text or role != "overrides":
                    named = re.sub(r"@[^;]*", "", text) if role == "pip" else text
                    lines.append(markers.evaluable(" ".join(named.split())))
        path = f"{self._relative(file.path)}:{key}"
        if lines and (path, role) not in self._reading.files:
            digest = digests.of_json(lines)[:12]
            self._reading.files[path, role] = RequirementFile(path, role, digest, tuple(lines))
            self._reading.read += [(role, text) for text in lines]

    def follow(self) -> None:
        """Follow sources and settings. This comes last, since the matrix's own words win."""
        reading = self._reading
        overrides = (text for role, text in (*reading.plain, *reading.read) if role == "overrides")
        self._overruled = {*map(visible.name_in, overrides), *reading.git}
        for workspace in self._named.values():
            with reading.at(workspace.root.place()):
                self._follow_settings(workspace)
        # A folder that one of them leads to joins the list.
        for use in self._uses:
            with reading.at(use.workspace.pyproject.place()):
                self._follow(use)
        elsewhere = {*reading.git, *(each.distribution for each in self._folders())}
        elsewhere &= reading.sourced
        reading.read = [
            (role, text)
            for role, text in reading.read
            if role != "pip" or visible.name_in(text) not in elsewhere
        ]

    def _folders(self) -> list[Project]:
        return [*self._reading.projects.values(), *self._reading.compiled.values()]

    def _follow_settings(self, workspace: Workspace) -> None:
        reading, searched = self._reading, list(workspace.indexes)
        for settings in workspace.settings:
            excluded = settings.strings("exclude-dependencies")
            lists = {key: (role, settings.strings(key)) for key, role in _LIMITS.items()}
            lists["exclude-dependencies"] = (
                "overrides",
                [(t + markers.NEVER, p) for t, p in excluded],
            )
            for key, (role, listed) in lists.items():
                if role == "overrides":
                    # uv would demand both overrides of one name.
                    listed = [it for it in listed if visible.name_in(it[0]) not in self._overruled]
                    self._uses.append(_Use(workspace, listed if key in _LIMITS else []))
                self._add_lines(role, settings, key, listed)
            everything = [EVERY_PACKAGE] if settings.get("no-binary", False) else []
            named = (name for name, _ in settings.strings("no-binary-package"))
            reading.choose_format(False, [*everything, *named])
            for place, message in uv_settings.not_followed(settings, reading.setting):
                reading.warn(place, message)
            if url := settings.get("index-url", ""):
                searched.append(DeclaredIndex("", url, settings.place("index-url"), "last"))
            extra = settings.strings("extra-index-url")
            searched += [DeclaredIndex("", url, place, "first") for url, place in extra]
        tied = {source.index for source in workspace.sources()} - {""}
        for index in (index for index in searched if index.searched != "never"):
            with reading.at(index.place):
                self._follow_index(index, index.name in tied)

    def _follow_index(self, index: DeclaredIndex, tied: bool) -> None:
        if tied and indexes.pytorch_build(index.url):
            return  # Its sources say in which cells.
        if self._reading.knows_index(index.url, index.place):
            return
        remedy = "Name it, with the packages that come from it, under `indexes` in the matrix."
        if index.searched == "first" and not tied:
            raise ValueError(f"a lock has to know which packages come from this index. {remedy}")
        if index.searched == "last":
            remedy += " For a mirror, set UV_DEFAULT_INDEX."
        self._reading.warn(
            index.place, f"cells take from this index only what is tied to it. {remedy}"
        )

    def _follow(self, use: _Use) -> None:
        reading = self._reading
        extras: dict[str, set[str]] = {}
        for text, place in use.wanted:
            with reading.at(place):
                if "@" in text.partition(";")[0]:
                    self._follow_address(text, place)
                elif (wanted := _parsed(text)) and markers.applies(wanted, self._python):
                    extras.setdefault(canonicalize_name(wanted.name), set()).update(wanted.extras)
        to_build = set(map(visible.name_in, visible.build_requirements(use.workspace.pyproject)))
        for source in use.workspace.sources():
            unseen = use.not_wanted is not None and source.name not in use.not_wanted
            wanted_here = source.name in extras or unseen or source.kind == "index"
            # Of the others, uv shows whether a build requires them after all.
            if wanted_here or use.not_wanted is None or source.name in to_build:
                reading.sourced.add(source.name)
            with reading.at(source.place):
                if wanted_here:
                    if self._is_for(source, use):
                        self._follow_source(source, extras.get(source.name, ()), use.compiled)
                elif source.name in to_build and source.name not in self._overruled:
                    reading.warn(
                        source.place,
                        f"a build takes {source.name} from the index. To build with this one, "
                        "publish it on an index, and name that under `indexes` in the matrix.",
                    )

    def _follow_address(self, text: str, place: Place) -> None:
        if (name := visible.name_in(text)) in self._overruled:
            if own := self._reading.git.get(name):
                self._reading.add_git(replace(own, overrides=True))
        elif git := GIT.fullmatch(text):
            if markers.holds(git["marker"], self._python):
                self._reading.add_git(git_requirement("overrides", git))
        elif (wanted := _parsed(text)) and markers.applies(wanted, self._python):
            self._follow_source(Source(name, place, "url", ""), (), False)

    def _is_for(self, source: Source, use: _Use) -> bool:
        if source.extra and source.extra not in use.extras:
            return False
        if source.group and source.group not in use.groups:
            return False
        # Poetry chooses by `extra` in a marker.
        each_extra = use.extras if "extra" in source.marker and use.extras else [""]
        answers = (markers.on_each_platform(source.marker, self._python, it) for it in each_extra)
        if source.name in self._overruled or not any(map(any, answers)):
            return False
        if source.kind != "index" and "extra" not in source.marker:
            markers.holds(source.marker, self._python)
        return True

    def _follow_source(self, source: Source, extras: Iterable[str], compiled: bool) -> None:
        reading, name = self._reading, source.name
        wanted = tuple(sorted(extras_in(",".join(extras))))
        path = self._relative(Path(source.location)) if source.kind == "path" else ""
        if source.kind == "index":
            self._follow_tie(source)
        elif name == HOROVOD and source.kind == "path":
            if not reading.setting.own_horovod:
                axis = f"horovod: {{path: {path}}}"
                raise ValueError(f"Horovod is an axis. In the matrix, write `{axis}`.")
        elif name in reading.setting.fixed and path not in reading.compiled:
            if name not in (each for _, each in reading.setting.folders):
                remedy = "Remove the axis to take it from here."
                reading.warn(source.place, f"cells take {name} as their axis says. {remedy}")
        elif source.kind == "git":
            ref = GitRef(values.git_url(source.location), values.git_ref(source.ref))
            folder = values.folder(source.subdirectory)
            reading.add_git(GitRequirement(name, ref, wanted, folder, overrides=True))
        elif source.kind == "url" or os.path.isfile(source.location):  # noqa: PTH113
            raise ValueError(
                f"a lock cannot hold the archive that {name} comes from. Under `overrides` in the "
                f"matrix, give `{name}==VERSION` or `{name} @ git+URL@REF`."
            )
        else:
            self._follow_folder(source, Project(path, wanted, source.editable, name), compiled)

    def _follow_folder(self, source: Source, project: Project, compiled: bool) -> None:
        pyproject = Table.read(Path(source.location, "pyproject.toml"))
        is_package = pyproject.table("tool", "uv").get("package", True)
        if is_package if source.package is None else source.package:
            # What an image holds needs its dependencies there, and a suite sees no other folder.
            self.add_project(project, False, compiled or project.path.startswith("../"))
            return
        wanted, _ = visible.requirements_of(pyproject, project.extras)
        key = f"[{','.join(project.extras)}]"
        if (
            f"{self._relative(pyproject.path)}:itself{key}",
            "overrides",
        ) not in self._reading.files:
            left_out = [(source.name + markers.NEVER, source.place)]
            self._add_lines("overrides", pyproject, f"itself{key}", left_out)
            self._add_lines("pip", pyproject, f"dependencies{key}", wanted)
            self._uses.append(_Use(self._workspace(project.path, False), wanted, project.extras))

    def _follow_tie(self, source: Source) -> None:
        """Take a package from the index that the project ties it to, unless the matrix has one."""
        reading = self._reading
        known = (*reading.setting.indexes, *reading.indexes)
        if any(canonicalize_name(name) == source.name for it in known for name in it.packages):
            return
        if build := indexes.pytorch_build(source.location):
            reading.use_pytorch_build(build, source.place)
        elif not indexes.is_pypi(source.location):
            url = values.index_url(source.location)
            # Its own name may be one that the matrix uses, or that suits no variable.
            name = f"{re.sub(r'[^a-z0-9]+', '-', source.index.lower())}-{digests.of_json(url)[:6]}"
            same = next((it for it in reading.indexes if it.name == name), Index(name, url, ()))
            others = [index for index in reading.indexes if index is not same]
            reading.indexes = [*others, replace(same, packages=(*same.packages, source.name))]


def _parsed(text: str) -> Requirement | None:
    """Parse a requirement. One that is not valid is reported by whoever installs it."""
    try:
        return Requirement(text)
    except InvalidRequirement:
        return None
