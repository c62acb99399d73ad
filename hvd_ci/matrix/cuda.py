"""The CUDA toolkit of a GPU cell: its default version, its image, and the gcc that it accepts."""

import re
from collections.abc import Iterable, Iterator

from packaging.version import Version

from hvd_ci.matrix.conditions import matches
from hvd_ci.matrix.model import DEFAULT_CUDA, Cell

# conda-forge has no CUDA compiler before this.
FIRST_ON_CONDA = 12
# NVIDIA deletes the images of an update six months after the next, and has deleted all before 11.
_LAST_UPDATES = {
    "11.0": ("11.0.3",),
    "11.1": ("11.1.1",),
    "11.2": ("11.2.2",),
    "11.3": ("11.3.1",),
    "11.4": ("11.4.3",),
    "11.5": ("11.5.2",),
    "11.6": ("11.6.2", "11.6.1"),
    "11.7": ("11.7.1",),
    "11.8": ("11.8.0",),
}
# A gcc that nvcc accepts, from each release on.
_GCC = {"12": 12, "11.4.1": 11, "11": 9, "10.1": 8, "0": 7}
_IMAGE = re.compile(r"(?:docker\.io/|nvcr\.io/)?nvidia/cuda:(\d+\.\d+(?:\.\d+)?)(-[^@]*)(@.*)?")
# Their glibc is older than the 2.28 that every cell needs.
_OLD_SYSTEM = re.compile(r"ubuntu1\d\.\d+|centos[67]|ubi7")


def minor_release(version: str) -> str:
    return ".".join(version.split(".")[:2])


def default_for(cell: Cell) -> str:
    """Return the CUDA of a GPU cell that names none: its base's, or what its packages ask for."""
    if image := _IMAGE.fullmatch(cell.base or ""):
        return minor_release(image[1])
    wishes = (wish for kind in cell.kinds.values() for wish in kind.default_cuda)
    return next((w.version for w in wishes if matches(cell, w.when.condition)), DEFAULT_CUDA)


def is_default(cell: Cell) -> bool:
    """Return whether the cell's `cuda` is a default, which follows its packages."""
    return "cuda" not in cell.lines and cell.cuda == default_for(cell)


def _kept_update(version: str) -> str:
    """Return the nearest version whose image NVIDIA still has."""
    if Version(version).major >= FIRST_ON_CONDA:
        return version
    nearest = min if Version(version).major < 11 else max
    kept = _LAST_UPDATES.get(minor_release(version)) or nearest(_LAST_UPDATES.values())
    return version if version in kept else kept[0]


def usable_image(base: str) -> str:
    """Return the nearest nvidia/cuda image that exists and is new enough. Others stay."""
    image = _IMAGE.fullmatch(base)
    if not image or image[3]:
        return base
    version, flavour = _kept_update(image[1]), _OLD_SYSTEM.sub("ubuntu20.04", image[2])
    if Version(image[1]).major < 11:
        flavour = re.sub(r"-cudnn\d", "", flavour)
    return f"{base.partition(':')[0]}:{version}{flavour}"


def base_of(cell: Cell) -> str | None:
    """Return the cell's own base image, or the one that its toolkit has to come from."""
    if cell.base or not cell.cuda or Version(cell.cuda).major >= FIRST_ON_CONDA:
        return cell.base
    return f"nvidia/cuda:{_kept_update(cell.cuda)}-devel-ubuntu20.04"


def may_have_cudnn(base: str | None) -> bool:
    """Return whether a base may hold cuDNN. Only an nvidia/cuda tag tells for certain."""
    image = _IMAGE.fullmatch(base or "")
    return "cudnn" in image[2] if image else bool(base)


def toolkit_of(cell: Cell) -> Version | None:
    """Return the version of the cell's nvcc. An image's tag knows it better than `cuda` does."""
    if not cell.cuda:
        return None
    image = _IMAGE.fullmatch(base_of(cell) or "")
    return Version(image[1] if image else cell.cuda)


def gcc_for(cell: Cell) -> int:
    toolkit = toolkit_of(cell)
    return next(gcc for least, gcc in _GCC.items() if not toolkit or toolkit >= Version(least))


def architectures(toolkit: Version) -> str:
    """Return the few GPU architectures to compile for. Later GPUs use the newest one's PTX."""
    if toolkit >= Version("11.8"):
        return "75,80,90"
    return "70,75,80" if toolkit.major >= 11 else "60,70,75"


def warnings(cells: Iterable[Cell]) -> Iterator[tuple[int, str]]:
    """Yield warnings with their lines. None is an error: a machine may still have an old image."""
    for cell in cells:
        lines, base = cell.lines, base_of(cell) or ""
        if cell.refused or not (image := _IMAGE.fullmatch(base)):
            continue
        if (usable := usable_image(base)) != base:
            if _OLD_SYSTEM.search(base):
                why = "is older than the glibc 2.28 that a cell needs"
            else:
                why = "has been deleted by NVIDIA"
            yield lines.get("base", 1), f"the image {base} {why}. Use {usable}"
        if cell.cuda and not f"{image[1]}.".startswith(f"{cell.cuda}."):
            if not cell.base:
                message = f"NVIDIA no longer has an image of CUDA {cell.cuda}, so {base} is used"
                yield lines.get("cuda", 1), message
            elif minor_release(cell.cuda) != minor_release(image[1]):
                yield lines.get("cuda", 1), f"`cuda: {cell.cuda}` has no effect on the base {base}"
