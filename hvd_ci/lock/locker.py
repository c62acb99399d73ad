"""Keeping each cell's locks in step with the matrix."""

import os
import platform as host
import threading
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import Any

from hvd_ci.lock import existing, lock_inputs, locked_versions
from hvd_ci.lock.advice.refusal import refuse_with_advice
from hvd_ci.lock.download_cache import Downloads
from hvd_ci.lock.lockfile import (
    GENERATOR,
    CondaPackage,
    Existing,
    Lock,
    LockedHorovod,
    is_lock,
    lock_name,
    read_lock,
)
from hvd_ci.matrix.expand.rules import builtin_rules
from hvd_ci.matrix.model import HOROVOD, Cell, Checkout, GitRef, Matrix, Platform, Release
from hvd_ci.matrix.pip import projects
from hvd_ci.matrix.pip.setup_script import plain_requirements
from hvd_ci.sources import horovod_source, package_source
from hvd_ci.sources.horovod_source import Tree
from hvd_ci.sources.package_source import SourceTree
from hvd_ci.spec import requirements
from hvd_ci.spec.compiled_packages import FromSource, from_source
from hvd_ci.support import progress
from hvd_ci.support.cache_use import mark_grown
from hvd_ci.support.errors import BadInput, Failed, HvdCiError, Unavailable
from hvd_ci.support.files import cache_folder, write_atomically

_MOST_RESOLUTIONS = 4


def this_platform() -> Platform:
    match host.machine().lower():
        case "x86_64" | "amd64":
            return "x86_64"
        case "aarch64" | "arm64":
            return "aarch64"
        case other:
            raise Unavailable(f"hvd-ci builds for x86-64 and Arm, and this machine is {other}")


@dataclass(frozen=True)
class Change:
    package: str
    before: str | None
    after: str | None

    def __str__(self) -> str:
        return f"{self.package} {self.before or 'none'} -> {self.after or 'none'}"


def changes(before: Lock, after: Lock) -> list[Change]:
    def versions(lock: Lock) -> dict[str, str]:
        conda = {f"{env}/{p.name}": p.version for env, listed in lock.conda.items() for p in listed}
        origins = {"horovod": lock.horovod, **lock.sources}.items()
        commits = {f"{name} commit": it.commit[:12] for name, it in origins if it and it.commit}
        return {**lock.versions, **commits, **conda}

    old, new = versions(before), versions(after)
    names = sorted(old.keys() | new.keys())
    return [Change(n, old.get(n), new.get(n)) for n in names if old.get(n) != new.get(n)]


class Locker:
    """Reads each checkout and solves each conda environment once, however many cells share it."""

    def __init__(
        self, matrix: Matrix, upgrade: bool = False, surveyor: existing.Surveyor | None = None
    ) -> None:
        """With no `surveyor`, what a lock says of an existing environment is taken on trust."""
        self._surveyor = surveyor
        self._surveys: dict[str | None, Existing] = {}
        self._sources: dict[object, SourceTree] = {}
        self._matrix = matrix
        self._upgrade = upgrade
        self._trees: dict[object, Tree] = {}
        self._solved: dict[str, list[CondaPackage]] | None = None
        self._fetching = threading.Lock()

    def path(self, cell: Cell, platform: Platform) -> Path:
        return self._matrix.images / cell.name / lock_name(platform)

    def tree(self, cell: Cell, lock: Lock | None = None) -> Tree | None:
        """The cell's Horovod source, unless it is a release. A git ref needs its lock."""
        source = cell.horovod
        with self._fetching:
            if isinstance(source, Checkout):
                if source not in self._trees:
                    root = self._matrix.root
                    self._trees[source] = horovod_source.read_tree(root / source.path, root)
                return self._trees[source]
            if isinstance(source, GitRef) and lock and lock.horovod:
                commit = lock.horovod.commit
                if commit not in self._trees:
                    self._trees[commit] = horovod_source.fetch(source, self._matrix.root, commit)[1]
                return self._trees[commit]
        return None

    def source(self, cell: Cell, package: FromSource, lock: Lock | None = None) -> SourceTree:
        """The files of a folder or git ref. With no lock, a ref is what it names now."""
        source = package.source
        commit = lock.sources[package.name].commit if lock else ""
        with self._fetching, lock_inputs.reported_at_line(self._matrix, cell, package.name):
            if (source, commit) not in self._sources:
                if isinstance(source, GitRef):
                    try:
                        tree = package_source.fetch(self._matrix, source, commit)
                    except HvdCiError as error:
                        place = self._matrix.place(cell, package.name, "pip")
                        raise type(error)(f"{place}: {error.message}", error.remedy) from error
                else:
                    assert source
                    tree = SourceTree(
                        package_source.read_folder(self._matrix, self._matrix.root / source.path)
                    )
                self._sources[source, commit] = self._sources[source, tree.commit] = tree
            return self._sources[source, commit]

    def inputs(self, cell: Cell, platform: Platform, lock: Lock | None = None) -> dict[str, Any]:
        return lock_inputs.of(self._matrix, cell, platform, self.tree(cell), lock)

    def _survey(self, cell: Cell) -> Existing:
        if not self._surveyor:
            raise Unavailable(f"{cell.name} has no current lock", "Run `hvd-ci lock`.")
        if (base := requirements.base_of(cell)) not in self._surveys:
            self._surveys[base] = existing.survey(self._matrix, cell, self._surveyor)
        return self._surveys[base]

    def current(self, cell: Cell, platform: Platform) -> Lock | None:
        lock = read_lock(self.path(cell, platform))
        if not lock or bool(cell.existing) != bool(lock.existing):
            return None
        can_look = self._surveyor and platform == this_platform()
        if (
            lock.existing
            and can_look
            and lock.existing.model_dump() != self._survey(cell).model_dump()
        ):
            return None
        settled = locked_versions.as_locked(self._matrix, cell, lock)
        if lock.inputs == self.inputs(settled, platform, lock):
            return lock
        # A dated lock that resolved without the built-in limits on build tools is older than the
        # releases that they keep out. One from before a package was compiled has its wheel.
        if not (lock.as_of or (from_source(settled) and not lock.sources)):
            return None
        builtin = {each.rule for each in builtin_rules()}
        rules = (replace(r, build_constraints=()) if r in builtin else r for r in settled.rules)
        unlimited = replace(settled, rules=tuple(rules))
        return lock if lock.inputs == self.inputs(unlimited, platform, lock) else None

    def stored(self, platform: Platform) -> dict[str, Lock]:
        """Every readable lock of the project, by the name of its cell."""
        found = {}
        for images in dict.fromkeys((self._matrix.root / "images", self._matrix.images)):
            for path in sorted(images.glob(f"*/{lock_name(platform)}")):
                with suppress(BadInput):
                    if lock := read_lock(path):
                        found[path.parent.name] = lock
        return found

    def write(self, cell: Cell, platform: Platform) -> Lock:
        path = self.path(cell, platform)
        if os.path.lexists(path) and not is_lock(path):
            raise BadInput(f"{path} was not written by hvd-ci", "Move it out of the way.")
        progress.step(cell.name, f"resolving for {platform}")
        mark_grown()
        lock = self.resolve(cell, platform)
        write_atomically(path, lock.text())
        return lock

    def resolve(self, cell: Cell, platform: Platform) -> Lock:
        if host.system() != "Linux":
            raise Unavailable(
                "locking runs the cell's own Python, which needs Linux",
                "Run `hvd-ci lock` on Linux or in a container, and commit images/.",
            )
        found = self._usable(cell, platform) if cell.existing else None
        known = locked_versions.settled(self._matrix, cell, found)
        # The rules for the versions that one resolution takes can change the next.
        for _ in range(_MOST_RESOLUTIONS):
            lock = self._resolve_or_advise(known, platform, found)
            known, before = locked_versions.as_locked(self._matrix, cell, lock), known
            if known.rules == before.rules and not before.unsettled:
                return lock
        raise Failed(
            "its rules keep changing the versions that it resolves to",
            f"At {self._matrix.place(cell)}, give one release in place of a range.",
        )

    def _resolve_or_advise(self, cell: Cell, platform: Platform, found: Existing | None) -> Lock:
        from hvd_ci.lock.advice import nearest

        try:
            return self._resolve(cell, platform, found)
        except Failed as error:
            in_conda = error.message.startswith("conda-forge")
            missing = nearest.missing_on_conda if in_conda else nearest.missing_release
            with suppress(Unavailable):
                if impossible := missing(self._matrix, cell, platform):
                    raise impossible from error
            raise

    def _resolve(self, cell: Cell, platform: Platform, found: Existing | None) -> Lock:
        from hvd_ci.lock.solvers import as_of, build_backends, conda, resolve

        refuse_with_advice(self._matrix, [cell], platform)
        inputs = self.inputs(cell, platform)
        horovod, tree = self._horovod(cell)
        solved = {name: self._solve(specs, platform) for name, specs in inputs["conda"].items()}
        specs = inputs["conda"]["python"]
        specs = requirements.python_specs(cell.python.rpartition(".")[0]) if found else specs
        built = from_source(cell)
        downloads = Downloads(cache_folder() / "downloads")
        downloads.check_conda(())
        own = {each.name: self.source(cell, each) for each in built if each.source}
        with lock_inputs.reported_at_line(self._matrix, cell):
            described = [own[e.name].pyproject(e.subdirectory) for e in built if e.source]
            needed = [text for each in described for text in projects.build_requirements(each)]
            if tree:
                extras = (kind.horovod_extra for kind in cell.kinds.values())
                needed += plain_requirements(tree.files["setup.py"], extras)
            commits = [date.fromisoformat(each.date) for each in own.values() if each.date]
            given = resolve.Resolution(
                self._matrix,
                cell,
                platform,
                self._matrix.indexes,
                as_of.as_of(cell, platform, needed, commits),
                conda.interpreter(self._solve(specs, this_platform())),
                tree,
                own,
                found,
            )
            packages = resolve.resolve(given)
            built_from, builders = build_backends.of_cell(given, packages)
        lock = Lock(
            version=1,
            generator=GENERATOR,
            inputs=inputs,
            as_of=given.date,
            horovod=horovod,
            packages=packages,
            conda=solved,
            sources=built_from,
            backends=builders,
            existing=found,
            settles=locked_versions.depends_on_lock(cell),
        )
        # A setup.py may have needed torch, which a build should then not fetch again.
        if built:
            downloads.stamp_new(lock, ())
        return lock.model_copy(update={"inputs": self.inputs(cell, platform, lock)})

    def _usable(self, cell: Cell, platform: Platform) -> Existing:
        if platform != this_platform():
            raise Unavailable(
                f"what exists on {platform} can be seen only there",
                f"Lock this cell on {platform}.",
            )
        found = self._survey(cell)
        existing.require_usable(self._matrix, cell, found, requirements.compiles(cell))
        return found

    def _horovod(self, cell: Cell) -> tuple[LockedHorovod | None, Tree | None]:
        from hvd_ci.lock.solvers.releases import find_release

        source = cell.horovod
        if source is None:
            return None, None
        if isinstance(source, Release):
            release = find_release("horovod", source.version)
            files = [f for f in release.files if f.package_type == "sdist"] if release else []
            if not files or "sha256" not in files[0].digests:
                raise Failed(
                    f"the index has no source package of Horovod {source.version}",
                    f"At {self._matrix.place(cell, HOROVOD)}, give another release or a git ref.",
                )
            name, sha256 = files[0].filename, files[0].digests["sha256"]
            return LockedHorovod(version=source.version, file=name, sha256=sha256), None
        if isinstance(source, GitRef):
            commit, fetched = horovod_source.fetch(source, self._matrix.root)
            return LockedHorovod(
                version=fetched.version,
                commit=commit,
                native=fetched.native,
                whole=fetched.whole,
                covers_packaging=True,
            ), fetched
        tree = self.tree(cell)
        assert tree
        return LockedHorovod(version=tree.version), tree

    def _solve(self, specs: list[str], platform: Platform) -> list[CondaPackage]:
        """Reuse a sibling's solution: with another compiler build, cells would share nothing."""
        from hvd_ci.lock.solvers import conda

        if self._solved is None:
            self._solved = {}
            for known in () if self._upgrade else {*self._matrix.platforms, this_platform()}:
                for lock in self.stored(known).values():
                    for name, listed in lock.inputs["conda"].items():
                        self._solved.setdefault(repr((listed, known)), lock.conda[name])
        key = repr((specs, platform))
        if key not in self._solved:
            self._solved[key] = conda.solve(specs, platform)
        return self._solved[key]
