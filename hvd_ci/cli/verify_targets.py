"""Verify cells, any image, or any Python environment."""

import os
import shutil
import site
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace

from hvd_ci.build.cell_builder import CellBuilder
from hvd_ci.build.result import BuildOptions, BuildResult, exit_code
from hvd_ci.diagnosis.origin import Origin
from hvd_ci.engines.choose import choose_engine
from hvd_ci.engines.protocol import CommandRunner, Engine
from hvd_ci.matrix.model import Cell, Matrix
from hvd_ci.support import progress
from hvd_ci.support.errors import BadInput
from hvd_ci.verify.prove import ProofOptions, prove
from hvd_ci.verify.verdict import Check, Verdict

# An image may have only python3, or a `python` that is the system's and has no Horovod.
_FIND_PYTHON = """
for python in python python3; do
  "$python" -B -c 'import importlib.util as u, sys; sys.exit(not u.find_spec("horovod"))' \\
    2>/dev/null && exec "$python" "$@"
done
exec "$(command -v python3 || echo python)" "$@"
"""


def prove_cells(
    matrix: Matrix, cells: Sequence[Cell], engine: Engine, locked: bool, options: ProofOptions
) -> list[Verdict]:
    """Build where needed, then verify again, since a tag says only that an image once passed."""
    builder = CellBuilder(matrix, engine, BuildOptions(locked=locked, jobs=options.jobs))
    verdicts = {}
    with progress.following(c.name for c in cells), closing(builder.build_all(cells)) as results:
        for result in results:
            name = result.cell.name
            if result.image and result.status != "failed":
                in_cell = replace(options, origin=Origin.of(matrix, result.cell))
                verdicts[name] = _prove_and_show(engine, result.image, name, in_cell)
            else:
                verdicts[name] = replace(_failed_build(result), exit_code=exit_code([result]))
    return [replace(verdicts[cell.name], allow_failure=cell.allow_failure) for cell in cells]


def prove_image(
    reference: str, python: str | None, options: ProofOptions, engine_name: str
) -> Verdict:
    """Verify an image as root, since it may keep its Python where only root can read it."""
    command = (python,) if python else ("sh", "-c", _FIND_PYTHON, "sh")
    options = replace(options, python=command, root=True)
    # The host engine can run no image, and may be only the machine's default.
    engine = choose_engine("docker" if engine_name in ("auto", "host") else engine_name)
    with progress.following([reference]):
        return _prove_and_show(engine, reference, reference, options)


def prove_environment(python: str, options: ProofOptions) -> Verdict:
    """Verify an environment, given its folder or its interpreter's path or name."""
    interpreter = shutil.which(python) or shutil.which(f"{python}/bin/python")
    if not interpreter:
        raise BadInput(f"{python} is not a program", "Give the path of a Python interpreter.")
    # The engine moves the home folder, and packages from `pip install --user` must stay in view.
    options = replace(options, env={"PYTHONUSERBASE": site.getuserbase()})
    # Links are not followed: a virtual environment's interpreter is one.
    interpreter = os.path.abspath(interpreter)  # noqa: PTH100
    engine = choose_engine("host")
    with progress.following([python]):
        return _prove_and_show(engine, interpreter, python, options)


def _prove_and_show(engine: CommandRunner, image: str, name: str, options: ProofOptions) -> Verdict:
    progress.step(name, "verifying")
    verdict = prove(engine, image, name, options)
    passed = sum(check.ok for check in verdict.checks)
    progress.count(name, f"{passed}/{len(verdict.checks)} checks")
    progress.finish(name, not verdict.ok, "verified" if verdict.ok else "not verified")
    return verdict


def _failed_build(result: BuildResult) -> Verdict:
    detail = result.error.message if result.error else "the build failed"
    remedy = (result.error and result.error.remedy) or None
    where = f" (log: {result.log})" if result.log else ""
    return Verdict(result.cell.name, (Check("build", False, detail + where, result.cause, remedy),))
