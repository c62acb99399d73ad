"""Translate one service's arguments and image into a cell's keys, and list what is left over."""

import re

from hvd_ci.importer.compose import Service
from hvd_ci.importer.image import Image
from hvd_ci.importer.omissions import NO_PLACE, Omission
from hvd_ci.matrix import cuda, values
from hvd_ci.matrix.axes import Device, Package
from hvd_ci.matrix.conditions import value_matches
from hvd_ci.matrix.expand.catalog import builtin_axis_of, builtin_catalog
from hvd_ci.matrix.pip.requested import applies
from hvd_ci.matrix.problems import quoted
from hvd_ci.matrix.schema.package_format import PackageKind

_INSTEAD = {
    "UBUNTU_VERSION": "CPU cells start from hvd-ci's base image; set `base` to change it",
    "GPP_VERSION": "the lock pins the compiler; a rule's `conda` changes it",
    "CUDNN_VERSION": "cuDNN comes with the frameworks, or from conda-forge",
    "NCCL_VERSION_OVERRIDE": "the lock or the base image gives NCCL",
    "SPARK_PACKAGE": "PySpark's own copy of Spark is used",
    "CCL_PACKAGE": "the lock pins oneCCL",
    "privileged": "no container is privileged",
    "runtime": "gpu and mixed cells get their GPUs by themselves",
    "shm_size": "set `shm` on the suites that need it",
}


class Translation:
    """A service as text for each axis. Raises ValueError for one that cannot be a cell."""

    def __init__(self, service: Service, pypi_torch: bool) -> None:
        self.service = service
        self.pypi_torch = pypi_torch
        self.axes: dict[str, str] = {}
        self.env: dict[str, str] = {}
        self.lists: dict[str, list[str]] = {"pip": [], "overrides": [], "conda": []}
        self.dropped: list[Omission] = []
        self._unread = {key: value.strip() for key, value in self.service.arguments.items()}
        self._flags = self._unread.pop("HOROVOD_BUILD_FLAGS", "").split()
        cuda_image = self._unread.pop("CUDA_DOCKER_VERSION", "")
        values.name(self.service.name)
        if "PYTHON_VERSION" not in self._unread:
            raise ValueError("it has no PYTHON_VERSION")
        self.axes["device"] = self._device(cuda_image)
        self.axes["controller"] = self._controller()
        self.axes["python"] = values.python(self._unread.pop("PYTHON_VERSION"))
        for axis, kind in builtin_catalog().kinds.items():
            if kind.compose_argument:
                self.axes[axis] = self._package(axis, kind)
        if all(self.axes[axis] == "none" for axis in builtin_catalog().frameworks):
            raise ValueError("it has no framework")
        self._image()
        self.axes.update(cuda="none", base="none")
        if cuda_image:
            self._base(cuda_image)
        self._environment()
        for key, value in (*self._unread.items(), *self.service.others.items()):
            self._drop(key, value, _INSTEAD.get(key, NO_PLACE))
        for flag in self._flags:
            self._drop("HOROVOD_BUILD_FLAGS", flag, NO_PLACE)

    def _drop(self, key: str, value: str, instead: str) -> None:
        given = value if key == "environment" else key.split()[-1]
        place = self.service.places.get(given, self.service.place)
        self.dropped.append(Omission(place, key, value, instead))

    def _base(self, given: str) -> None:
        self.axes["base"] = cuda.usable_image(values.image(f"nvidia/cuda:{given}"))
        tag = self.axes["base"].partition(":")[2]
        self.axes["cuda"] = values.cuda(".".join(re.split(r"[.-]", tag)[:2]))
        if tag != given:
            instead = f"NVIDIA has deleted that image, or its system is too old; {tag} is used"
            self._drop("CUDA_DOCKER_VERSION", given, instead)

    def _image(self) -> None:
        kinds = builtin_catalog().kinds
        self.axes.update({axis: "none" for axis in kinds if axis not in self.axes})
        extras = [kind.horovod_extra for axis, kind in kinds.items() if self.axes[axis] != "none"]
        image = Image(self.service, extras)
        for name, wanted in image.requirements.items():
            axis = builtin_axis_of(name)
            if axis is None and name in image.pinned_last:
                self.lists["pip"].append(name)
                self.lists["overrides"].append(str(wanted))
            elif axis is None:
                self.lists["pip"].append(str(wanted))
            elif self.axes[axis] == "none" and applies(wanted, self.axes["python"]):
                wanted.marker = None
                self.axes[axis] = self._version(axis, kinds[axis], str(wanted))
        if image.java:
            self.lists["conda"].append(f"openjdk {image.java}.*")
        self.dropped += image.omissions
        if self.service.instructions is None:
            instead = "it cannot be read, so Ray, mpi4py, Java and its pins are missing"
            self._drop("dockerfile", str(self.service.context / self.service.dockerfile), instead)

    def _take_flag(self, *spellings: str) -> bool:
        """Remove a build flag, and return whether it was there."""
        rest = [flag for flag in self._flags if flag not in spellings]
        present, self._flags = rest != self._flags, rest
        return present

    def _device(self, cuda_image: str) -> str:
        if self._unread.pop("HOROVOD_MIXED_INSTALL", "0") == "1":
            return "mixed"
        nccl = self._take_flag("HOROVOD_GPU_OPERATIONS=NCCL")
        return "gpu" if nccl or cuda_image or self.service.dockerfile.endswith(".gpu") else "cpu"

    def _controller(self) -> str:
        kind = self._unread.pop("MPI_KIND") or "none"
        mpi = values.keyword(kind, ("none", "openmpi", "mpich", "oneccl"))
        self._take_flag("HOROVOD_WITH_GLOO=1")
        if mpi == "none":
            self._take_flag("HOROVOD_WITHOUT_MPI=1")
            return "gloo"
        self._take_flag("HOROVOD_WITH_MPI=1")
        if self._take_flag("HOROVOD_WITHOUT_GLOO=1"):
            return mpi
        # Older files build Gloo everywhere, and say only in the name whether it is tested.
        if mpi == "openmpi" and not re.search(r"-openmpi-(?!gloo)", self.service.name):
            return "openmpi-gloo"
        self._drop("Gloo beside MPI_KIND", kind, "these cells are built with MPI only")
        return mpi

    def _package(self, axis: str, kind: PackageKind) -> str:
        argument = kind.compose_argument
        text = self._unread.pop(argument, "none")
        if nightly := re.fullmatch(r"\w+-nightly(-\w+)?", text):
            if nightly[1]:
                self._drop(argument, text, "the device and CUDA choose the nightly")
            return "nightly"
        if text == axis and kind.pytorch_index and self.axes.get(kind.moves_with) == "nightly":
            return "nightly"
        return self._version(axis, kind, text)

    def _version(self, axis: str, kind: PackageKind, text: str) -> str:
        package = values.package(builtin_catalog().spellings(axis), text)
        if package is None:
            return "none"
        name = (package.distribution or "").lower().replace("_", "-")
        if not (package.version and name in self._usual(axis, kind, package)):
            return package.text
        version, _, local = package.version.partition("+")
        if local and self.pypi_torch and kind.pytorch_index:
            self._drop(kind.compose_argument, f"+{local}", "--pypi-torch takes PyPI's build")
            return version
        return package.version

    def _usual(self, axis: str, kind: PackageKind, package: Package) -> list[str]:
        """Return the distributions that this bare version stands for, on this device."""
        device = Device(self.axes["device"])
        return [kind.distribution] + [
            variant.distribution
            for variant in kind.variants
            if value_matches("device", device, variant.when.device)
            and value_matches(axis, package, variant.when.by_package.get(axis, ("any",)))
        ]

    def _environment(self) -> None:
        for key, value in self.service.environment.items():
            if key.endswith("_VISIBLE_DEVICES"):
                self._drop("environment", key, "hvd-ci leases GPUs to each test")
            elif not value or "$" in value:
                self._drop("environment", key, "a cell takes nothing from outside")
            else:
                try:
                    self.env[values.variable(key)] = values.verbatim(value)
                except ValueError as error:
                    raise ValueError(f"its variable {quoted(key)} {error}") from None
