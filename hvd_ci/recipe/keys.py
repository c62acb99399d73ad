"""Exactly what goes into the key of an extension and of an image.

Each input has a name, so that two keys that differ can say why.
"""

from collections.abc import Mapping

from hvd_ci.matrix.model import Cell, Controller, Release
from hvd_ci.recipe import compiling, digests, programs, requirements, variables
from hvd_ci.recipe.lockfile import Lock, LockedPackage
from hvd_ci.recipe.named import Named
from hvd_ci.recipe.steps import Step

Inputs = dict[str, str]
# These supply headers to a CUDA build.
_CUDA_HEADERS = ("nvidia-cublas", "nvidia-cusparse", "nvidia-cusolver")


def _wheel(package: LockedPackage) -> str:
    return f"{package.version} #{digests.of_json(package.sha256)}"


def _conda(lock: Lock, environment: str, only: str = "") -> str:
    """Named by the package of its first spec."""
    packages = [each for each in lock.conda[environment] if only in ("", each.name)]
    first = lock.inputs["conda"][environment][0].split()[0]
    leading = [f"{p.name} {p.version}" for p in packages if p.name == first]
    return f"{' '.join(leading)} #{digests.of_json([package.sha256 for package in packages])}"


def extension_inputs(
    cell: Cell, step: Step, lock: Lock, native_sources: str, files: Mapping[str, bytes]
) -> Inputs:
    """`files` is the cell's part of images/; `native_sources` digests what the compiler reads."""
    name = step.id.removeprefix("compile-")
    against = compiling.compiled_against(cell, name)
    named = {requirements.distribution_of(cell, axis, lock.inputs["platform"]) for axis in against}
    wheels = [
        package
        for package in lock.packages
        if package.layer in against
        or package.name in named
        or (cell.controller is Controller.ONECCL and package.name.startswith(("oneccl", "impi")))
        or (cell.cuda and package.name.startswith(_CUDA_HEADERS))
    ]
    patches = [digests.of_bytes(text) for path, text in files.items() if path.endswith(".patch")]
    used = ["build.source", "build.compile"]
    used += [] if isinstance(cell.horovod, Release) else ["build.sdist", "build.ask"]
    used += ["build.inputs"] if variables.staged_path(cell) else []
    builder = {path: text for program in used for path, text in programs.files_of(program).items()}
    return {
        "extension": name,
        "platform": lock.inputs["platform"],
        "Horovod's native sources": f"#{native_sources}",
        "patches": f"{' '.join(cell.all_patches) or 'none'} #{digests.of_json(patches)}",
        **{package.name: _wheel(package) for package in wheels},
        "python": _conda(lock, "python", only="python"),
        **{env: _conda(lock, env) for env in ("toolchain", "mpi", "cuda") if env in lock.conda},
        **({"CUDA's image": base} if cell.cuda and (base := requirements.base_of(cell)) else {}),
        "controller": cell.controller.value,
        "flags": f"#{digests.of_json(step.command)}",
        "hvd-ci's compile step": f"#{digests.of_files(builder)}",
    }


def named_inputs(cell: Cell, named: Named, base: str, template: str | None) -> Inputs:
    """For both kinds of key. `template` digests a project's own Dockerfile and its files."""
    inputs = {"files that `env` names": f"#{named.digest}"} if variables.staged_path(cell) else {}
    if named.of_system:
        # Such a path is whatever the image has there.
        inputs["the system that `env` names"] = f"#{digests.of_json([base, cell.apt, template])}"
    return inputs


def image_inputs(
    cell: Cell, lock: Lock, all_sources: str, files: Mapping[str, bytes], base: str
) -> Inputs:
    own = {name: text for name, text in files.items() if not name.startswith("_")}
    copied = {name: text for name, text in files.items() if name.startswith("_")}
    return {
        "platform": lock.inputs["platform"],
        "base": base,
        "horovod": lock.horovod.version,
        "Horovod's sources": f"#{all_sources}",
        "controller": cell.controller.value,
        "compiled after": " ".join(compiling.compiled_after(cell)),
        **{package.name: _wheel(package) for package in lock.packages},
        **{f"conda {env}": _conda(lock, env) for env in lock.conda},
        "the Dockerfile or lock": f"#{digests.of_files(own)}",
        "patches or hvd-ci's steps": f"#{digests.of_files(copied)}",
    }


def explain(before: Mapping[str, str], after: Mapping[str, str]) -> list[str]:
    """Such as "torch 2.0.0 -> 2.0.1"."""
    reasons = []
    for name in dict.fromkeys([*after, *before]):
        old, new = before.get(name, "none"), after.get(name, "none")
        if old != new:
            old, new = (value.partition("#")[0].strip() for value in (old, new))
            reasons.append(f"{name} {old} -> {new}" if old != new else f"{name} changed")
    return reasons
