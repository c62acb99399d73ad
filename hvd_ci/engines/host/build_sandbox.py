"""Show a build step only what it would see in a container: a bare system and its own files.

Whatever else it could read would be in no key.
"""

from __future__ import annotations

import json
import os
import platform
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from hvd_ci.engines.host import machine_cuda
from hvd_ci.engines.host.launches import isolation
from hvd_ci.support import processes
from hvd_ci.support.errors import Unavailable

if TYPE_CHECKING:
    from hvd_ci.builders.step import Step
    from hvd_ci.recipe.recipe import Recipe

# Nix keeps the shell and the C library in its store.
_SYSTEM = ("bin", "sbin", "lib", "lib32", "lib64", "usr", "etc", "dev", "proc", "sys", "run", "nix")
_NOT_IN_A_BARE_SYSTEM = ("/usr/local", "/usr/include", "/usr/src")


def _folders_to_hide(recipe: Recipe, step: Step) -> tuple[list[Path], list[Path]]:
    """Return the folders that the step must not see, and the paths in them that it needs."""
    if step.downloads:
        # It needs the user's certificates and passwords, and installs only what has a hash.
        return [], []
    if existing := recipe.lock.existing:
        # Its libraries may be anywhere. A virtual environment may lie in the project.
        own = [Path(existing.program).parent.parent, *map(Path, existing.sites)]
        project = recipe.project.resolve() if recipe.project else None
        inside = [path for path in own if project and path.is_relative_to(project)]
        hidden = [project] if project and project.name not in ("", *_SYSTEM) else []
        return hidden, inside
    tops = (path for path in Path("/").iterdir() if path.name not in _SYSTEM)
    folders = (*tops, *map(Path, _NOT_IN_A_BARE_SYSTEM))
    return [path for path in folders if os.path.isdir(path) and not path.is_symlink()], []  # noqa: PTH112


def _entries(folder: Path, shown: Sequence[Path]) -> Iterator[Path]:
    """List all that is in the folder now, except `shown` and the folders above those."""
    with suppress(OSError):
        for path in () if folder in shown else folder.iterdir():
            if any(each.is_relative_to(path) for each in shown):
                yield from _entries(path, shown)
            else:
                yield path


def _confined(plan: dict[str, object], argv: Sequence[str], scratch: Path) -> list[str]:
    """Wrap a command so that mounts hide the folders."""
    (scratch / "plan.json").write_text(json.dumps(plan, default=str))
    program = str(Path(__file__).with_name("enter_sandbox.py"))
    return [sys.executable, "-I", "-S", program, str(scratch / "plan.json"), *argv]


def _preloaded(hidden: Sequence[Path], argv: Sequence[str], gcc: Path, scratch: Path) -> list[str]:
    """Wrap a command so that a preloaded library hides the paths, where nothing can be mounted."""
    literals = ("".join(f"\\{byte:03o}" for byte in os.fsencode(path)) for path in hidden)
    (scratch / "hidden.h").write_text("".join(f'"{each}",\n' for each in literals))
    source, library = Path(__file__).with_name("hide.c"), scratch / "hide.so"
    command = [gcc, "-O1", "-shared", "-fPIC", "-I", scratch, "-o", library, source, "-ldl"]
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False)
    if done.returncode:
        raise Unavailable(
            f"cannot hide the machine's files from a compile: {done.stderr.strip()}",
            "Use --engine docker, or a machine that allows mount namespaces.",
        )
    return ["/usr/bin/env", f"LD_PRELOAD={library}", *argv]


class BuildSandbox:
    """Keeps build steps from the machine's files, by the best means that the machine allows."""

    @cached_property
    def _can_mount(self) -> bool:
        with processes.scratch() as scratch:
            plan: dict[str, object] = {"covered": [scratch], "shown": [], "bound": []}
            argv = _confined(plan, ["/bin/sh", "-c", ":"], scratch)
            return not subprocess.run(argv, capture_output=True, check=False).returncode

    def command(
        self,
        argv: list[str],
        recipe: Recipe,
        step: Step,
        root: Path,
        needed: Sequence[Path],
        scratch: Path,
    ) -> list[str]:
        """Wrap `argv` so that it sees only `needed`. `scratch` must last while it runs."""
        covered, more = _folders_to_hide(recipe, step)
        wanted = (path for path in (*needed, *more) if path.exists())
        shown = sorted({each for path in wanted for each in (path.absolute(), path.resolve())})
        cuda = machine_cuda.paths(libraries=not recipe.cell.existing)
        if not (covered or cuda):
            return argv
        if isolation() != "copy" and self._can_mount:
            cuda = [path for path in cuda if not any(map(path.is_relative_to, covered))]
            bound = [(m.source, m.target) for m in machine_cuda.hiding(cuda, scratch, ())]
            return _confined({"covered": covered, "shown": shown, "bound": bound}, argv, scratch)
        if step.phase != "compile":
            return argv
        hidden = [path for folder in covered for path in _entries(folder, [*shown, scratch])]
        gcc = root / f"build/toolchain/bin/{platform.machine()}-conda-linux-gnu-gcc"
        return _preloaded([*hidden, *cuda], argv, gcc, scratch)
