"""Exactly what goes into the key of an extension and of an image.

Each input has a name, so that two keys that differ can say why.
"""

from collections.abc import Collection, Mapping

from hvd_ci.lock.lockfile import Lock, LockedPackage
from hvd_ci.matrix.model import Cell, Controller, Release
from hvd_ci.recipe.steps import guest_files
from hvd_ci.recipe.steps.step import Step
from hvd_ci.sources.env_files import Named
from hvd_ci.spec import compile_options, env_paths, requirements
from hvd_ci.spec.compiled_packages import FromSource
from hvd_ci.support import digests

Inputs = dict[str, str]
# A compile with one of these inputs reads the base image, whose name alone is in a key.
OF_THE_BASE = ("the system", "CUDA's image", "the system that `env` names")
# These pack what was compiled, and change none of it.
_PACKERS = ("pip", "setuptools", "wheel", "packaging")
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


def _against(
    cell: Cell, lock: Lock, axes: Collection[str], earlier: Mapping[str, str], more: Collection[str]
) -> Inputs:
    """The packages whose headers and libraries a compile may read."""
    platform = lock.inputs["platform"]
    named = {*more, *(requirements.distribution_of(cell, axis, platform) for axis in axes)}

    def counts(name: str) -> bool:
        oneccl = cell.controller is Controller.ONECCL and name.startswith(("oneccl", "impi"))
        return name in named or oneccl or bool(cell.cuda and name.startswith(_CUDA_HEADERS))

    found = lock.existing.packages if lock.existing else ()
    return {
        **{p.name: f"{p.version} #{p.digest}" for p in found if counts(p.name)},
        **{p.name: _wheel(p) for p in lock.packages if p.layer in axes or counts(p.name)},
        **{f"the build of {axis}": f"#{earlier[axis]}" for axis in axes if axis in earlier},
    }


def _tools(cell: Cell, lock: Lock, environments: Collection[str]) -> Inputs:
    python = _conda(lock, "python", only="python")
    if found := lock.existing:
        where = [found.program, found.sites, requirements.base_of(cell)]
        python = f"python {found.python} #{digests.of_json(where)}"
    return {
        "python": python,
        **{env: _conda(lock, env) for env in environments if env in lock.conda},
        **({"CUDA's image": base} if cell.cuda and (base := requirements.base_of(cell)) else {}),
    }


def _how(cell: Cell, step: Step, used: list[str]) -> Inputs:
    used = [*used, "build.inputs"] if env_paths.staged_path(cell) else used
    builder = {
        path: text for program in used for path, text in guest_files.files_of(program).items()
    }
    return {
        "flags": f"#{digests.of_json(step.command)}",
        "hvd-ci's compile step": f"#{digests.of_files(builder)}",
    }


def extension_inputs(
    cell: Cell,
    step: Step,
    lock: Lock,
    native_sources: str,
    files: Mapping[str, bytes],
    earlier: Mapping[str, str],
) -> Inputs:
    """`files` is the cell's part of images/; `native_sources` digests what the compiler reads.

    `earlier` has the keys of the packages that the cell compiles before this.
    """
    name = step.id.removeprefix("compile-")
    patches = [digests.of_bytes(text) for path, text in files.items() if path.endswith(".patch")]
    used = ["build.source", "build.compile"]
    used += [] if isinstance(cell.horovod, Release) else ["build.sdist", "build.ask"]
    return {
        "extension": name,
        "platform": lock.inputs["platform"],
        "Horovod's native sources": f"#{native_sources}",
        "patches": f"{' '.join(cell.all_patches) or 'none'} #{digests.of_json(patches)}",
        **_against(cell, lock, compile_options.compiled_against(cell, name), earlier, ()),
        **_tools(cell, lock, ("toolchain", "mpi", "cuda")),
        "controller": cell.controller.value,
        **_how(cell, step, used),
    }


def package_inputs(
    cell: Cell, package: FromSource, step: Step, lock: Lock, source: str, earlier: Mapping[str, str]
) -> Inputs:
    """`source` digests a folder or git ref, and is empty for a release."""
    (locked,) = (each for each in lock.packages if each.name == package.distribution)
    about = lock.sources.get(package.name)
    lent = {*(about.built_with if about else ())} - {*_PACKERS}
    backend = [p for p in lock.backends.get(package.name, ()) if p.name not in _PACKERS]
    environments = ("toolchain", "cuda", requirements.OWN_CONDA, *["mpi"] * package.uses_mpi)
    system = [requirements.base_of(cell), cell.apt]
    return {
        "extension": package.name,
        "platform": lock.inputs["platform"],
        "its source": f"#{source}" if source else _wheel(locked),
        **_against(cell, lock, package.against, {}, lent),
        **{f"the build of {name}": f"#{earlier[name]}" for name in package.built_after},
        **{f"{each.name} for its build": _wheel(each) for each in backend},
        **_tools(cell, lock, environments),
        **({"the system": f"#{digests.of_json(system)}"} if any(system) else {}),
        "build-constraints": " ".join(lock.inputs.get("build_constraints", ())) or "none",
        **_how(cell, step, ["build.fetch", "build.native"]),
    }


def named_inputs(cell: Cell, named: Named, base: str, template: str | None) -> Inputs:
    """For both kinds of key. `template` digests a project's own Dockerfile and its files."""
    inputs = {"files that `env` names": f"#{named.digest}"} if env_paths.staged_path(cell) else {}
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
        "horovod": lock.horovod.version if lock.horovod else "none",
        "Horovod's sources": f"#{all_sources}",
        "controller": cell.controller.value,
        "compiled after": " ".join(compile_options.compiled_after(cell)),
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
            told = old != new and old and new
            reasons.append(f"{name} {old} -> {new}" if told else f"{name} changed")
    return reasons
