"""Trying a cell that is not in the matrix, and remembering the verdict until the search ends."""

import json
import shutil
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from hvd_ci.build.builder import Builder
from hvd_ci.build.result import BuildOptions, BuildResult
from hvd_ci.engines.protocol import Engine
from hvd_ci.matrix.model import Cell, Matrix
from hvd_ci.recipe import digests
from hvd_ci.recipe.recipe import prepare
from hvd_ci.results.collect import collect
from hvd_ci.results.verdict import judge
from hvd_ci.runner.run import RunOptions, run_tests
from hvd_ci.runner.units import units_for
from hvd_ci.support import progress
from hvd_ci.support.errors import BadInput, Failed, HvdCiError, Unavailable
from hvd_ci.support.files import cache_folder, write_atomically
from hvd_ci.upgrade.axis import unrefused
from hvd_ci.upgrade.search import Trial


def _first_lines(error: HvdCiError) -> str:
    return " ".join(error.message.split())[:400]


class Judge:
    def __init__(
        self, matrix: Matrix, engine: Engine, suites: tuple[str, ...], jobs: int | None
    ) -> None:
        self._matrix = matrix
        self._engine = engine
        self._suites = suites
        # Each trial is locked once, beforehand, which also holds a nightly still.
        self._options = BuildOptions(locked=True, jobs=jobs)
        self._folder = cache_folder() / "bisect" / digests.of_json(str(matrix.path.resolve()))[:16]
        self._verdicts = self._folder / "verdicts"

    def forget(self) -> None:
        shutil.rmtree(self._verdicts, ignore_errors=True)

    def __call__(self, cell: Cell) -> Trial:
        cell = unrefused(self._matrix, cell)
        # Under its own name it could take a real cell's tag.
        cell = replace(
            cell, name=f"trial-{cell.name.removeprefix('test-')}"[:128], allow_failure=False
        )
        progress.add(cell.name)
        folder = self._folder / digests.of_json(repr(cell))[:16]
        matrix = replace(self._matrix, images=folder / "images", cells=(cell,))
        recipe = prepare(matrix, [cell], locked=False, surveyor=self._engine.survey)[cell.name]
        if isinstance(recipe, Failed):
            trial = Trial("skipped", _first_lines(recipe))
        elif isinstance(recipe, HvdCiError):
            raise recipe
        else:
            key = digests.of_json([self._engine.name, recipe.key, self._tests(matrix, cell)])
            trial = self._recall(self._verdicts / key) or self._try(matrix, cell, folder)
            write_atomically(self._verdicts / key, json.dumps([trial.verdict, trial.detail]))
        progress.finish(cell.name, trial.verdict == "bad")
        progress.step(cell.name, f"{trial.verdict.upper()} {trial.detail}".strip())
        return trial

    def _tests(self, matrix: Matrix, cell: Cell) -> list[str]:
        """An edit to a test between two runs voids the earlier verdicts."""
        found = []
        for unit in units_for(matrix, cell, self._suites) if self._suites else ():
            found.append(repr(unit.suite))
            for target in unit.targets.paths:
                path = matrix.root / unit.suite.workdir / target.partition("::")[0]
                files = [path] if path.is_file() else sorted(path.rglob("*.py"))
                found += [digests.of_bytes(file.read_bytes()) for file in files if file.is_file()]
        if self._suites and not found:
            raise BadInput(f"no suite of {', '.join(self._suites)} runs in {cell.name}")
        return found

    def _recall(self, path: Path) -> Trial | None:
        with suppress(OSError, ValueError):
            match json.loads(path.read_bytes()):
                case ["good" | "bad" | "skipped" as verdict, str(detail)]:
                    return Trial(verdict, detail)
        return None

    def _try(self, matrix: Matrix, cell: Cell, folder: Path) -> Trial:
        if not self._suites:
            return self._of_build(Builder(matrix, self._engine, self._options).build(cell))
        options = RunOptions(folder / "results", self._suites, build=self._options)
        run = run_tests(matrix, [cell], self._engine, options)
        (build,) = run.builds
        if build.error:
            return replace(self._of_build(build), verdict="skipped")
        report = judge(collect([options.results]))
        if lacking := next(
            (p for p in report.problems if p.kind == "not-run" and not p.allowed), None
        ):
            raise Unavailable(f"the suite was not run: {lacking.message}")
        if not report.ok:
            detail = f"{', '.join(report.reasons)}; results in {options.results}"
            return Trial("bad", detail, build.compiled)
        return Trial("good", "", build.compiled)

    def _of_build(self, build: BuildResult) -> Trial:
        if not build.error:
            return Trial("good", "", build.compiled)
        # A full disk or a dead index is no verdict on a release.
        if not isinstance(build.error, Failed):
            raise build.error
        tried = build.failed_at in ("compile", "verify")
        return Trial("bad" if tried else "skipped", _first_lines(build.error))
