"""Read a conda environment, and find its Python packages on the package index."""

import re
from contextlib import suppress
from pathlib import Path

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from rattler import MatchSpec
from rattler.exceptions import InvalidMatchSpecError

from hvd_ci.importer.project.commands import add_requirement
from hvd_ci.importer.project.documents import items, read_yaml, table, texts
from hvd_ci.importer.project.model import Account, Setup, Variant
from hvd_ci.lock.solvers import conda
from hvd_ci.lock.solvers.releases import releases
from hvd_ci.matrix.expand.catalog import builtin_axis_of
from hvd_ci.support.errors import Unavailable

_FILES = re.compile(r"(conda[-_]?)?(env(ironment)?|conda)([-_.](cpu|test|dev))?\.ya?ml")
# conda's names that differ from those on the index.
_ON_THE_INDEX = {
    "pytorch": "torch",
    "pytorch-cpu": "torch",
    "pytorch-gpu": "torch",
    "tensorflow-gpu": "tensorflow",
    "matplotlib-base": "matplotlib",
    "msgpack-python": "msgpack",
    "opencv": "opencv-python-headless",
    "py-opencv": "opencv-python-headless",
    "pytables": "tables",
    "python-graphviz": "graphviz",
}
_MPIS = {"openmpi": "openmpi", "mpich": "mpich", "impi-rt": "intelmpi", "impi-devel": "intelmpi"}
_USUAL_CHANNELS = (" conda-forge", " defaults", " nodefaults")
# A cell gets these in its own way, or the wheels hold them.
_PROVIDED = re.compile(
    r"pip|setuptools|wheel|cmake|make|ninja|ccache|mpi|openmpi-.*|.*compilers?|(gcc|gxx|gfortran).*"
    r"|cpuonly|cuda.*|cudnn|nccl|nvcc.*|pytorch-(cuda|mutex)|mkl.*|nomkl|.*blas|intel-.*|-.*"
)


def read_environment(folder: Path, account: Account) -> Setup | None:
    paths = sorted(
        (path for path in folder.glob("*.y*ml") if _FILES.fullmatch(path.name.lower())),
        key=lambda path: ("cpu" not in path.name, len(path.name), path.name),
    )
    account.unused += [f"{path.name}: init follows one environment" for path in paths[1:]]
    if not paths:
        return None
    setup = Setup(paths[0].name)
    try:
        document = read_yaml(paths[0])
    except ValueError as error:
        account.unused.append(str(error))
        return None
    listed, specs = items(document.get("dependencies")), []
    for text in texts(listed):
        try:
            specs.append(MatchSpec(text))
        except InvalidMatchSpecError:
            account.unused.append(f"{setup.origin}: {text!r} is no conda package")
    if left := _sort(specs, setup):
        account.unused.append(
            f"{setup.origin}: {', '.join(left)}. The package index has no match for these. "
            "Add any that the tests need under `conda` or `pip`"
        )
    unheeded = [f"the channel {name}" for name in texts(document.get("channels"))]
    unheeded = [each for each in unheeded if not each.endswith(_USUAL_CHANNELS)]
    unheeded += [f"the version of {_name(s)}" for s in specs if _name(s) in _MPIS and s.version]
    if unheeded:
        account.unused.append(
            f"{setup.origin}: {', '.join(unheeded)}. Cells take theirs from the package index and "
            "conda-forge, and `conda` in the matrix sets an MPI's version"
        )
    pip = texts(*(table(each).get("pip") for each in listed))
    for text in pip:
        if re.match(r"(-e +)?\.(/?$|\[)", text):
            add_requirement(text.removeprefix("-e").strip(), setup)
        else:
            setup.pip.append(re.sub(r"^-r\s*(file:)?", "-r ", text))
    account.read.append(setup.origin)
    return setup


def _sort(specs: list[MatchSpec], setup: Setup) -> list[str]:
    """Put each package where a cell gets it, and return those that have no place."""
    named = {_name(spec): spec for spec in specs}
    python = _python(str(named["python"].version)) if "python" in named else ""
    mpi = next((_MPIS[name] for name in named if name in _MPIS), "")
    setup.variants = [Variant(python, mpi)]
    # An exported environment also lists every library that its packages brought.
    exported = all(spec.build for spec in specs) or "libgcc-ng" in named or "libgcc" in named
    names = [n for n in named if not (n in ("python", *_MPIS) or _PROVIDED.fullmatch(n))]
    is_module: dict[str, bool] = {}
    with suppress(Unavailable):
        is_module = conda.needs_python([named[name].name.normalized for name in names])
    left = []
    for name in names:
        spec = named[name]
        on_conda = is_module.get(spec.name.normalized)
        name = _ON_THE_INDEX.get(name, name)
        # A name alone proves nothing: the index may have a stranger's package of that name.
        known = name in _ON_THE_INDEX.values() or name == "horovod" or builtin_axis_of(name)
        if (known or on_conda) and (requirement := _requirement(name, spec, bool(known))):
            setup.pip.append(requirement)
        elif on_conda is False and not exported:
            setup.conda.append(f"{spec.name.normalized} {spec.version or ''}".strip())
        elif on_conda is not False:
            left.append(name)
    return left


def _python(version: str) -> str:
    """Return the release or bound that a spec names, or the nearest that the bound lets in."""
    if not (named := re.search(r"(?<![\d.])([<>!]=?)?3\.(\d{1,2})(\.[1-9])?", version)):
        return ""
    step = 0 if named[3] else {"<": -1, ">": 1, "!=": 1}.get(named[1], 0)
    return f"3.{int(named[2]) + step}"


def _name(spec: MatchSpec) -> str:
    return str(spec.name.normalized).replace("_", "-")


def _requirement(name: str, spec: MatchSpec, known: bool) -> str | None:
    """Spell a spec for pip, if the index has a release that meets it."""
    version = str(spec.version or "").rpartition("|")[2].removeprefix("*")
    version = re.sub(r"(^|,)(?=\d)", r"\1==", version)
    with suppress(InvalidSpecifier, Unavailable):
        wanted = SpecifierSet(version)
        if name == _ON_THE_INDEX["opencv"] or (known and not wanted):
            return name
        if known or any(each.version in wanted for each in releases(name)):
            return f"{name}{wanted}"
    return None
