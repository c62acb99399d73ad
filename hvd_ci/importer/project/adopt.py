"""Work out the matrix that a project means, and see that it locks."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from hvd_ci.importer.project import matrix_text
from hvd_ci.importer.project.backend import Answer, ask_backend
from hvd_ci.importer.project.cells import find_cells, first_fit, newest_first, summary
from hvd_ci.importer.project.code import Code, read_code
from hvd_ci.importer.project.documents import text_of
from hvd_ci.importer.project.entries import Entries, Entry
from hvd_ci.importer.project.environment_yml import read_environment
from hvd_ci.importer.project.metadata import Metadata, read_metadata
from hvd_ci.importer.project.model import Account, Setup, Variant
from hvd_ci.importer.project.needs import Needs, is_built_on_mpi
from hvd_ci.importer.project.pythons import allowed_pythons
from hvd_ci.importer.project.tox import read_tox
from hvd_ci.importer.project.versions import Fit, Search
from hvd_ci.importer.project.workflows import read_workflows
from hvd_ci.lock.lockfile import is_lock
from hvd_ci.matrix.axes import HOROVOD
from hvd_ci.matrix.expand.catalog import builtin_axis_of, builtin_catalog
from hvd_ci.matrix.problems import quoted
from hvd_ci.sources.files import is_results
from hvd_ci.spec.requirements import name_in
from hvd_ci.support import git, progress
from hvd_ci.support.errors import HvdCiError, Unavailable
from hvd_ci.support.redaction import learn, redact

# What a setup.py often imports without declaring it, and without the project requiring it.
_BUILD_HELPERS = ("numpy", "cython", "pybind11")


@dataclass(frozen=True)
class Adopted:
    text: str
    account: Account
    # The baseline first.
    cells: Sequence[Fit] = field(default_factory=list)
    images: Path = Path("images")


def adopt_project(folder: Path) -> Adopted | None:
    """Return a matrix, or None if the folder holds nothing that one could use."""
    adopted = _Adoption(folder := folder.resolve()).run()
    for lines in vars(adopted.account).values() if adopted else ():
        relative = (redact(line).replace(f"{folder}{os.sep}", "") for line in lines)
        lines[:] = dict.fromkeys(relative)
    return adopted


class _Adoption:
    def __init__(self, folder: Path) -> None:
        self._folder, self._account, self._search = folder, Account(), Search()
        self._about = read_metadata(folder, self._account)
        self._code = read_code(folder)

    def run(self) -> Adopted | None:
        folder, account, about = self._folder, self._account, self._about
        if about.name == HOROVOD and (folder / HOROVOD).is_dir():
            account.read.append("a Horovod checkout, which the cells build")
            if (folder / "docker-compose.test.yml").is_file():
                account.todo.append("`hvd-ci import docker-compose.test.yml` prints its own cells.")
            return Adopted(matrix_text.of_checkout(about.extras.get("test", [])), account)
        required = {name_in(text) for text in (*about.requires(about.extras), *self._code.imports)}
        required |= {name_in(each.name) for each in self._entries([], Account()).requirements()}
        read = (read_workflows(folder, required, account), read_tox(folder, account))
        setups = list(filter(None, (*read, read_environment(folder, account))))
        account.unused += (line for setup in setups for line in _not_installed(setup))
        variants = max((each.variants for each in setups), key=len, default=[]) or [Variant()]
        # The newest comes first, and is the baseline.
        variants = newest_first(variants)
        needs = self._needs(setups, variants, Account())
        paths = self._code.test_paths(about.test_paths, (p for s in setups for p in s.paths))
        if not (needs.entries or needs.axes or paths or account.unused) and needs.horovod is None:
            return None
        answer, after = self._ask_backend(needs, variants) if about.file else (Answer(), [])
        self._about = answer.added_to(about)
        needs = self._needs(setups, variants, account)
        needs.output_folder = ".hvd-ci" if answer.takes_any_folder or _is_taken(folder) else ""
        self._declare(needs, answer, after)
        needs, cells = find_cells(self._search, needs, variants, account)
        ranks = sorted({count for setup in setups for count in setup.ranks})
        self._account_for(needs, paths)
        options = next((setup.options for setup in setups if setup.options), [])
        text = matrix_text.of_project(needs, cells, matrix_text.own_suite(paths, options, ranks))
        return Adopted(text, account, cells, Path(needs.output_folder, "images"))

    def _entries(self, setups: Sequence[Setup], account: Account) -> Entries:
        return Entries(self._folder, self._about, setups, account)

    def _needs(self, setups: Sequence[Setup], variants: list[Variant], account: Account) -> Needs:
        entries, about = self._entries(setups, account), self._about
        stated = [variant.python for setup in setups for variant in setup.variants]
        if not (pythons := allowed_pythons(self._folder, about, stated)):
            account.todo.append(f"No cell can have Python {about.requires_python}. Set `python`.")
            pythons = allowed_pythons(self._folder, Metadata(), stated)
        needs = Needs(self._folder, about, entries.listed, entries.requirements(), pythons)
        needs.mpi = any(count > 1 for setup in setups for count in setup.ranks)
        _add_what_code_uses(needs, self._code, variants)
        return needs

    def _ask_backend(self, needs: Needs, variants: list[Variant]) -> tuple[Answer, list[str]]:
        """Return its answer, and the packages that setup.py imports without declaring them."""
        declared = {name_in(text) for text in self._about.build_requirements}
        script = text_of(self._folder / "setup.py")
        imported = re.findall(r"(?m)^[ \t]*(?:import|from)\s+(\w+)", script)
        after = [n for n in dict.fromkeys(imported) if n in builtin_catalog().frameworks]
        needs.axes += [*after, *filter(None, map(builtin_axis_of, sorted(declared)))]
        after = [name for name in after if name not in declared]
        needs.entries = [each for each in needs.entries if not each.optional]
        try:
            trial = first_fit(self._search, needs, variants, survey=True).trial
        except HvdCiError as error:
            return Answer(error=error.message), after
        assert trial
        progress.step("init", "asking the build backend whether the project compiles")
        known = {*trial.lock.versions, *builtin_catalog().kinds, *_BUILD_HELPERS}
        try:
            answer = ask_backend(trial, after)
            while (name := canonicalize_name(answer.missing)) in known and name not in after:
                answer = ask_backend(trial, after := [*after, name])
        except Unavailable as error:
            answer = Answer(error=error.message)
        return answer, after

    def _declare(self, needs: Needs, answer: Answer, imported: list[str]) -> None:
        """Make the project an axis if it compiles, or if it cannot be built by itself."""
        about = self._about
        unanswered = bool(answer.error and not (answer.compiles or answer.metadata))
        if unanswered:
            reason = summary(answer.error)
            self._account.unused.append(f"the build backend, which gave no answer: {reason}")
        if not (answer.compiles or imported or (unanswered and about.has_extensions)):
            return
        if not re.fullmatch(r"[a-z0-9-]+", about.name):
            self._account.todo.append(
                "The project compiles, and only its setup.py knows its name. Declare it under "
                "`packages` with a `compile`, and give that axis `{path: .}`."
            )
            return
        built_with = (builtin_axis_of(name_in(text)) for text in about.build_requirements)
        after = list(dict.fromkeys([*filter(None, built_with), *imported]))
        mpi = answer.needs_mpi or self._code.includes_mpi or any(map(is_built_on_mpi, after))
        needs.compiled[needs.own_axis] = ["mpi", *after] if mpi else after
        needs.cuda = answer.needs_cuda

    def _account_for(self, needs: Needs, paths: list[str]) -> None:
        account = self._account
        account.read += [f"tests in {', '.join(paths)}"] if paths else []
        if not paths:
            account.todo.append("No file holds tests for pytest. Add a suite under `suites`.")
        if needs.cuda:
            account.todo.append("The project needs CUDA, so CI needs a GPU under `runners`.")
        if self._search.no_cpu_builds:
            account.unused.append(
                "PyTorch's index, which does not answer. Where it does, `+cpu` after torch's "
                "version saves gigabytes"
            )


def _not_installed(setup: Setup) -> Iterator[str]:
    if setup.apt:
        yield (
            f"the system packages of {setup.origin}: {', '.join(setup.apt)}. Add to `apt` or "
            "`conda` any that the build or the tests need"
        )
    if setup.unused:
        learn(" ".join(setup.unused))
        yield (
            f"what else {setup.origin} gives pip: "
            f"{', '.join(map(quoted, dict.fromkeys(setup.unused)))}. "
            "Add to `pip` or `indexes` any that the tests need"
        )


def _is_taken(folder: Path) -> bool:
    """Tell whether the project has a use of its own for images/ or results/."""
    locks = [path for path in folder.glob("images/*/lock.*.json") if is_lock(path)]
    images = os.path.lexists(folder / "images") and not locks
    results = os.path.lexists(folder / "results") and not is_results(folder / "results")
    return images or results or bool(git.ask(folder, "check-ignore", "images/cell/lock.json"))


def _add_what_code_uses(needs: Needs, code: Code, variants: list[Variant]) -> None:
    """Add Horovod, mpi4py and a framework where the project imports or requires them."""
    catalog = builtin_catalog()
    pins = (name_in(pin) for variant in variants for pin in variant.pins)
    asked = [each for each in needs.requirements if canonicalize_name(each.name) == HOROVOD]
    if asked or HOROVOD in (*code.imports, *pins):
        needs.horovod = SpecifierSet(",".join(str(each.specifier) for each in asked))
        extras = (catalog.axis_named(extra) for each in asked for extra in sorted(each.extras))
        needs.axes += filter(None, map(_framework_of, extras))
        used = (name for name, _ in code.imports.most_common() if name.startswith(f"{HOROVOD}."))
        frameworks = (_framework_of(name.partition(".")[2]) for name in used)
        needs.with_horovod = list(dict.fromkeys(filter(None, frameworks)))
    elif not needs.about.dependencies:
        # A README often says to install the framework first, and no file lists it.
        used = (name for name, _ in code.imports.most_common() if name in catalog.frameworks)
        if not any(builtin_axis_of(each.name) in catalog.frameworks for each in needs.requirements):
            needs.axes += list(used)[:1]
    listed = {name_in(each.name) for each in needs.requirements}
    for axis in (axis for axis, kind in catalog.kinds.items() if kind.compile):
        if axis in code.imports and axis not in (*listed, needs.about.name):
            needs.entries.append(Entry("pip", axis, "what the code imports"))


def _framework_of(word: str) -> str | None:
    """Return the framework that a part of Horovod is for, such as TensorFlow for `keras`."""
    catalog = builtin_catalog()
    axis = (word in catalog.kinds and catalog.kinds[word].moves_with) or word
    return axis if axis in catalog.frameworks else None
