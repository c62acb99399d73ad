"""A recipe: all that an engine needs to build one cell, with the keys of what it will make."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path

from hvd_ci.lock import existing, locked_versions
from hvd_ci.lock.advice.refusal import refuse_with_advice
from hvd_ci.lock.locker import Locker, this_platform
from hvd_ci.lock.lockfile import Lock, lock_name
from hvd_ci.matrix.model import Cell, Checkout, GitRef, Matrix
from hvd_ci.recipe.images import images_dir as folder
from hvd_ci.recipe.images import render, user_template
from hvd_ci.recipe.images.staging import stage, stage_named, stage_sources
from hvd_ci.recipe.steps import keys
from hvd_ci.recipe.steps.graph import steps_for
from hvd_ci.recipe.steps.step import Step, private_indexes
from hvd_ci.sources import env_files, snapshot
from hvd_ci.sources.horovod_source import Tree, staged_path
from hvd_ci.sources.package_source import SourceTree
from hvd_ci.spec import env_paths, requirements, runtime_env
from hvd_ci.spec.compile_options import extension_folder, extension_names
from hvd_ci.spec.compiled_packages import FromSource, from_source
from hvd_ci.support import digests, settings
from hvd_ci.support.errors import BadInput, HvdCiError, Unavailable


@dataclass(frozen=True)
class Extension:
    """What one compile makes: Horovod's extension for a framework, or another package's wheel."""

    # "together" stands for all of a cell's frameworks at once.
    name: str
    inputs: keys.Inputs

    @cached_property
    def key(self) -> str:
        return digests.of_json(self.inputs)

    @property
    def reads_base(self) -> bool:
        return any(name in self.inputs for name in keys.OF_THE_BASE)

    @property
    def step(self) -> str:
        return f"compile-{self.name}"

    @property
    def folder(self) -> str:
        return extension_folder(self.name)


@dataclass(frozen=True)
class Recipe:
    cell: Cell
    repository: str
    lock: Lock
    lock_path: Path
    steps: tuple[Step, ...]
    extensions: tuple[Extension, ...]
    inputs: keys.Inputs
    # By path in images/.
    files: Mapping[str, bytes]
    # Called only for a build, since a git ref may have to be fetched.
    tree: Callable[[], Tree | None]
    # The matrix's folder, of which a compile sees only the copies.
    project: Path | None = None
    # The project's own Dockerfile template, and the files of images/ that it reads.
    template: Path | None = None
    own_files: snapshot.Snapshot = field(default_factory=dict)
    named_files: env_files.Named | None = None
    # By path in images/, the folders and git refs of its other packages.
    sources: Mapping[str, Callable[[], SourceTree]] = field(default_factory=dict)
    # Variables for the steps that download.
    secrets: Mapping[str, str] = field(default_factory=dict, repr=False)

    @cached_property
    def key(self) -> str:
        return digests.of_json(self.inputs)

    @property
    def short_key(self) -> str:
        return self.key[:24]

    @property
    def reference(self) -> str:
        return f"{self.repository}:{self.short_key}"

    @property
    def packages(self) -> dict[str, str]:
        return self.lock.versions

    @property
    def base(self) -> str | None:
        return requirements.base_of(self.cell)

    def step(self, name: str) -> Step:
        return next(step for step in self.steps if step.id == name)

    def needed_for(self, goal: Step, compiling: bool = True) -> tuple[Step, ...]:
        """The steps before `goal`, in order; without `compiling`, extensions are taken as given."""
        needs, needed = set(goal.needs), []
        for step in reversed(self.steps):
            if step.id in needs and (compiling or step.phase != "compile"):
                needed.append(step)
                needs.update(step.needs)
        return tuple(reversed(needed))

    def compiled_before(self, extension: Extension) -> list[str]:
        """The extensions that have to be installed to compile this one."""
        steps = self.needed_for(self.step(extension.step))
        return [step.id.removeprefix("compile-") for step in steps if step.phase == "compile"]

    @property
    def last_download(self) -> str:
        """The last step of the image that needs nothing compiled."""
        steps = (step for step in self.steps if step.in_image)
        return next(s for s in steps if any(p.step.startswith("compile-") for p in s.uses)).on

    def environment(self, root: Path, inherited_path: str) -> dict[str, str]:
        path, env = runtime_env.environment(self.cell, root)
        return {"PATH": ":".join([*path, inherited_path]), **env}

    def without_dockerfile(self) -> None:
        """For an engine that reads none: say what the project's template does not do there."""
        if self.template and self.named_files and self.named_files.of_system:
            raise Unavailable(
                f"{self.template}:1: the host engine cannot apply this template, and the cell's "
                f"`env` names {self.named_files.of_system[0]} in the image that it makes",
                "Use --engine docker.",
            )
        if self.template:
            user_template.warn_not_applied(self.template)

    def write_context(self, images: Path) -> None:
        snapshot.write(self.own_files, images)
        files = dict(self.files)
        if self.named_files and (staged := env_paths.staged_path(self.cell)):
            files[staged] = snapshot.archive(self.named_files.files)
        files.update((staged, tree().archive()) for staged, tree in self.sources.items())
        if isinstance(self.cell.horovod, Checkout | GitRef) and (tree := self.tree()):
            files[staged_path(self.cell.horovod)] = tree.archive
        for name, content in files.items():
            (images / name).parent.mkdir(parents=True, exist_ok=True)
            (images / name).write_bytes(content)


def sources_of(
    cell: Cell, lock: Lock | None, locker: Locker
) -> dict[str, Callable[[], SourceTree]]:
    """With no lock there are only the folders, since a git ref has no commit."""
    return {
        package.staged_path: partial(locker.source, cell, package, lock)
        for package in from_source(cell)
        if package.staged_path and (lock or isinstance(package.source, Checkout))
    }


def _horovod_digests(cell: Cell, lock: Lock, locker: Locker) -> tuple[str, str]:
    """Of what the compiler reads, and of all its files."""
    if isinstance(cell.horovod, Checkout) and (tree := locker.tree(cell)):
        return tree.native, tree.whole
    if not (locked := lock.horovod):
        return "", ""
    native = locked.native if locked.covers_packaging else locked.commit
    return locked.sha256 or native, locked.sha256 or locked.whole


def _source_digest(cell: Cell, package: FromSource, lock: Lock, locker: Locker) -> str:
    if isinstance(package.source, Checkout):
        return locker.source(cell, package).digest
    locked = lock.sources.get(package.name)
    return digests.of_json([locked.digest, locked.described]) if locked and locked.commit else ""


def make_recipe(matrix: Matrix, cell: Cell, lock: Lock, locker: Locker) -> Recipe:
    cell = locked_versions.as_locked(matrix, cell, lock)
    platform = lock.inputs["platform"]
    native, whole = _horovod_digests(cell, lock, locker)
    files = render.cell_files(matrix, cell)
    files[f"{cell.name}/{lock_name(platform)}"] = lock.text().encode()
    steps = steps_for(matrix, cell)
    by_id = {step.id: step for step in steps}
    base = requirements.base_of(cell) or settings.base_image()
    template = user_template.template_of(matrix)
    own_files: snapshot.Snapshot = {}
    by_template, made = {}, None
    if template:
        text = files[f"{cell.name}/Dockerfile"].decode()
        provided = {*files, *(source for step in steps for source, _ in step.reads)}
        own_files = user_template.read_files(matrix, template, text, provided)
        made = digests.of_json([text, snapshot.digest(own_files)])
    if own_files:
        by_template = {"files that the template reads": f"#{snapshot.digest(own_files)}"}
    by_env = env_files.read(matrix, cell, own_dockerfile=bool(template))
    by_name = keys.named_inputs(cell, by_env, base, made)
    others: list[Extension] = []
    built: dict[str, str] = {}
    for package in from_source(cell):
        step, source = by_id[f"compile-{package.name}"], _source_digest(cell, package, lock, locker)
        inputs = keys.package_inputs(cell, package, step, lock, source, built) | by_name
        others.append(Extension(package.name, inputs))
        built[package.name] = others[-1].key
    of_horovod = (
        Extension(
            name,
            keys.extension_inputs(cell, by_id[f"compile-{name}"], lock, native, files, built)
            | by_name,
        )
        for name in extension_names(cell)
    )
    by_build = {f"the build of {name}": f"#{key}" for name, key in built.items()}
    return Recipe(
        cell=cell,
        repository=matrix.image,
        lock=lock,
        lock_path=locker.path(cell, platform),
        steps=steps,
        extensions=(*of_horovod, *others),
        inputs=keys.image_inputs(cell, lock, whole, files, base) | by_name | by_template | by_build,
        files=files,
        tree=lambda: locker.tree(cell, lock),
        project=matrix.root,
        template=template,
        own_files=own_files,
        named_files=by_env,
        sources=sources_of(cell, lock, locker),
        secrets=private_indexes(matrix.indexes),
    )


def _require_current(matrix: Matrix, cells: Sequence[Cell], locker: Locker) -> None:
    platform = this_platform()
    stale = [
        str(locker.path(cell, platform).relative_to(matrix.images))
        for cell in cells
        if not cell.nightly and not locker.current(cell, platform)
    ]
    if stale := [*stale, *folder.differences(matrix)]:
        listed = not matrix.platforms or platform in matrix.platforms
        raise BadInput(
            f"{matrix.images} is out of date:\n  " + "\n  ".join(stale[:20]),
            ("" if listed else f"Add {platform} to `platforms` in the matrix. ")
            + "Run `hvd-ci lock` and `hvd-ci render`, and commit what they write.",
        )


def prepare(
    matrix: Matrix,
    cells: Sequence[Cell],
    locked: bool,
    write: bool = True,
    surveyor: existing.Surveyor | None = None,
) -> dict[str, Recipe | HvdCiError]:
    """Each cell's recipe by name, or why it cannot be locked. One such cell stops no other."""
    locker, platform = Locker(matrix, surveyor=surveyor), this_platform()
    refuse_with_advice(matrix, cells, platform)
    if locked:
        _require_current(matrix, cells, locker)
    prepared: dict[str, Recipe | HvdCiError] = {}
    for cell in cells:
        try:
            lock = locker.current(cell, platform)
            if not lock or (cell.nightly and not locked):
                lock = (locker.write if write else locker.resolve)(cell, platform)
            prepared[cell.name] = recipe = make_recipe(matrix, cell, lock, locker)
            refuse_with_advice(matrix, [recipe.cell], platform)
            if write:
                stage_named(matrix, cell, recipe.named_files)
                stage_sources(matrix, sources_of(cell, None, locker))
            if write and isinstance(cell.horovod, Checkout):
                stage(matrix, cell, locker.tree(cell))
        except BadInput:
            raise
        except HvdCiError as error:
            prepared[cell.name] = error
    if write and not locked:
        folder.update(matrix)
    return prepared


def recipes_for(matrix: Matrix, cells: Sequence[Cell], locked: bool) -> tuple[Recipe, ...]:
    recipes = []
    for name, prepared in prepare(matrix, cells, locked).items():
        if isinstance(prepared, HvdCiError):
            raise type(prepared)(f"{name}: {prepared.message}", prepared.remedy)
        recipes.append(prepared)
    return tuple(recipes)
