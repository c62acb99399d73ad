"""Keeping each cell's locks in step with the matrix."""

import platform as host
import threading
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from hvd_ci.matrix.model import Cell, Checkout, GitRef, Index, Matrix, Platform, Release
from hvd_ci.recipe import checkout, digests, requirements, sources
from hvd_ci.recipe.lockfile import (
    GENERATOR,
    CondaPackage,
    Lock,
    LockedHorovod,
    lock_name,
    read_lock,
)
from hvd_ci.recipe.sources import Tree
from hvd_ci.support import progress
from hvd_ci.support.errors import BadInput, Failed, Unavailable
from hvd_ci.support.files import write_atomically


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
        commit = {"horovod commit": lock.horovod.commit[:12]} if lock.horovod.commit else {}
        return {**lock.versions, **commit, **conda}

    old, new = versions(before), versions(after)
    names = sorted(old.keys() | new.keys())
    return [Change(n, old.get(n), new.get(n)) for n in names if old.get(n) != new.get(n)]


class Locker:
    """Reads each checkout and solves each conda environment once, however many cells share it."""

    def __init__(self, matrix: Matrix, upgrade: bool = False) -> None:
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
                    self._trees[source] = sources.read_tree(self._matrix.root / source.path)
                return self._trees[source]
            if isinstance(source, GitRef) and lock:
                commit = lock.horovod.commit
                if commit not in self._trees:
                    self._trees[commit] = sources.fetch(source, self._matrix.root, commit)[1]
                return self._trees[commit]
        return None

    def inputs(self, cell: Cell, platform: Platform) -> dict[str, Any]:
        match cell.horovod:
            case Release(version):
                horovod = version
            case GitRef(url, ref):
                horovod = f"{ref} of repository {digests.of_json(url)[:12]}"
            case Checkout():
                tree = self.tree(cell)
                assert tree
                setup = digests.of_bytes(tree.files["setup.py"])[:12]
                horovod = f"{tree.version} with setup.py {setup}"
                if listed := checkout.requirement_files(tree.files):
                    horovod += f" and {', '.join(sorted(listed))} {digests.of_files(listed)[:12]}"
        wanted = requirements.requirements(cell, platform)
        indexes = indexes_of(self._matrix, cell)
        # What a built-in description says of these never changes, and is left out.
        declared = {
            axis: [kind.horovod_extra, [[layer.name, layer.holds] for layer in kind.layers]]
            for axis, kind in cell.catalog.own.items()
            if axis in cell.packages and (kind.horovod_extra or kind.layers)
        }
        return {
            "platform": platform,
            "horovod": horovod,
            "requirements": wanted,
            "constraints": requirements.constraints(cell),
            "as_of": str(cell.as_of),
            "indexes": {i.name: digests.of_json([i.url, i.packages])[:12] for i in indexes},
            "conda": requirements.conda_specs(cell, platform),
            **({"declared": declared} if declared else {}),
        }

    def current(self, cell: Cell, platform: Platform) -> Lock | None:
        lock = read_lock(self.path(cell, platform))
        return lock if lock and lock.inputs == self.inputs(cell, platform) else None

    def existing(self, platform: Platform) -> dict[str, Lock]:
        """Every readable lock of the project, by the name of its cell."""
        found = {}
        for images in dict.fromkeys((self._matrix.root / "images", self._matrix.images)):
            for path in sorted(images.glob(f"*/{lock_name(platform)}")):
                with suppress(BadInput):
                    if lock := read_lock(path):
                        found[path.parent.name] = lock
        return found

    def write(self, cell: Cell, platform: Platform) -> Lock:
        progress.step(cell.name, f"resolving for {platform}")
        lock = self.resolve(cell, platform)
        write_atomically(self.path(cell, platform), lock.text())
        return lock

    def resolve(self, cell: Cell, platform: Platform) -> Lock:
        from hvd_ci.recipe import conda, resolve

        if host.system() != "Linux":
            raise Unavailable(
                "locking runs the cell's own Python, which needs Linux",
                "Run `hvd-ci lock` on Linux or in a container, and commit images/.",
            )
        inputs = self.inputs(cell, platform)
        horovod, tree = self._horovod(cell)
        solved = {name: self._solve(specs, platform) for name, specs in inputs["conda"].items()}
        python = conda.interpreter(self._solve(inputs["conda"]["python"], this_platform()))
        date = resolve.as_of(cell, platform)
        indexes = indexes_of(self._matrix, cell)
        return Lock(
            version=1,
            generator=GENERATOR,
            inputs=inputs,
            as_of=date,
            horovod=horovod,
            packages=resolve.resolve(cell, platform, indexes, date, python, tree),
            conda=solved,
        )

    def _horovod(self, cell: Cell) -> tuple[LockedHorovod, Tree | None]:
        from hvd_ci.recipe.releases import find_release

        source = cell.horovod
        if isinstance(source, Release):
            release = find_release("horovod", source.version)
            files = [f for f in release.files if f.package_type == "sdist"] if release else []
            if not files or "sha256" not in files[0].digests:
                raise Failed(f"the index has no source package of Horovod {source.version}")
            name, sha256 = files[0].filename, files[0].digests["sha256"]
            return LockedHorovod(version=source.version, file=name, sha256=sha256), None
        if isinstance(source, GitRef):
            commit, fetched = sources.fetch(source, self._matrix.root)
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
        from hvd_ci.recipe import conda

        if self._solved is None:
            self._solved = {}
            for known in () if self._upgrade else {*self._matrix.platforms, this_platform()}:
                for lock in self.existing(known).values():
                    for name, listed in lock.inputs["conda"].items():
                        self._solved.setdefault(repr((listed, known)), lock.conda[name])
        key = repr((specs, platform))
        if key not in self._solved:
            self._solved[key] = conda.solve(specs, platform)
        return self._solved[key]


def indexes_of(matrix: Matrix, cell: Cell) -> tuple[Index, ...]:
    """The named indexes that hold a package which this cell asks for."""
    wanted = requirements.requirements(cell, "x86_64") + requirements.requirements(cell, "aarch64")
    names = {canonicalize_name(Requirement(requirement).name) for requirement in wanted}
    return tuple(i for i in matrix.indexes if names & {canonicalize_name(p) for p in i.packages})
