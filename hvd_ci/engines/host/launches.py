"""Run a launch on the host. Like a container, it has its own folders and leaves nothing behind."""

import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from hvd_ci.engines import mount_points
from hvd_ci.engines.host import copies, images, machine_cuda
from hvd_ci.engines.host.overlay import Overlay, OverlayRefused
from hvd_ci.engines.protocol import CannotMount, Launch, Mount, Process, ProcessWithCleanup
from hvd_ci.support import nvidia_smi, processes, progress
from hvd_ci.support.cache_layout import Policy, folders_with
from hvd_ci.support.errors import BadInput, Unavailable
from hvd_ci.support.files import cache_folder

ISOLATION = "HVD_CI_ISOLATION"
# A stray nvcc or MPI on the user's PATH must not reach a build.
SYSTEM_PATH = "/usr/bin:/bin:/usr/sbin:/sbin"
# Nor may the user's own programs reach a launch, which would not have them in a container.
_LAUNCH_PATH = f"/usr/local/bin:{SYSTEM_PATH}"


def isolation() -> str:
    """Return the user's choice: auto, overlay or copy."""
    chosen = os.environ.get(ISOLATION) or "auto"
    if chosen not in ("auto", "overlay", "copy"):
        raise BadInput(f"{ISOLATION} is {chosen!r}", "Set it to auto, overlay or copy.")
    return chosen


class HostRunner:
    """Starts each launch on an overlay of its image, or in a copy where there can be none."""

    def __init__(self) -> None:
        self._refused: set[Path] = set()

    def can_mount(self) -> bool:
        return self._can_mount

    @cached_property
    def _can_mount(self) -> bool:
        return isolation() != "copy" and Overlay(None, None).refusal() is None

    def start(self, image: str, launch: Launch, log: Path) -> Process:
        with log.open("ab") as output:
            return self._start(image, launch, output.fileno())

    def interact(self, image: str, launch: Launch) -> int:
        process = self._start(image, launch, None)
        with closing(process), processes.terminal_handed_over():
            return process.wait() or 0

    def _start(self, image: str, launch: Launch, output: int | None) -> Process:
        with ExitStack() as held:
            try:
                child = self._child(Path(image).absolute(), launch, output, held)
            except FileNotFoundError as error:
                raise BadInput(f"{error.filename} is not there for this cell") from error
            return ProcessWithCleanup(child, held.pop_all())

    def _child(
        self, python: Path, launch: Launch, output: int | None, held: ExitStack
    ) -> processes.Child:
        if root := images.root_of(python):
            held.enter_context(images.in_use(root))
        if not os.access(python, os.X_OK) or python.is_dir():
            raise BadInput(f"{python} is not a program", "Give the path of a Python interpreter.")
        private = held.enter_context(processes.private_folders())
        overrides = dict(launch.env)
        if "CUDA_VISIBLE_DEVICES" not in overrides:
            overrides |= nvidia_smi.showing_only(launch.gpus)
        if launch.compiles and self._can_mount:
            cuda = machine_cuda.paths(libraries=False)
            scratch = held.enter_context(processes.scratch())
            hiding = machine_cuda.hiding(cuda, scratch, launch.writable)
            launch = replace(launch, mounts=(*hiding, *launch.mounts))
        if not root:
            # Someone else's environment may rely on anything that the caller has set.
            path = f"{python.parent}:{os.environ.get('PATH', SYSTEM_PATH)}"
            env = {**os.environ, **private, "PATH": path, **overrides}
            return self._without_overlay(python, launch, env, output, held)

        tag = images.require_tag(root)
        if isolation() != "copy" and root not in self._refused:
            mounts = [*launch.mounts, *protected_mounts(launch)]
            overlay = Overlay(root, held.enter_context(processes.scratch()), mounts)
            env = {**environment_for(launch, private, tag.env, root), **overrides}
            try:
                return _enter(overlay, python, launch, env, output, held)
            except OverlayRefused as refusal:
                self._fall_back(root, refusal)
        copy, lock = held.enter_context(copies.leased(root, tag))
        env = {**environment_for(launch, private, tag.env_of_copy(root, copy), root), **overrides}
        # With the lock, a launch that outlives hvd-ci still keeps others out of its copy.
        return self._without_overlay(copy / images.PYTHON, launch, env, output, held, (lock,))

    def _without_overlay(
        self,
        python: Path,
        launch: Launch,
        env: Mapping[str, str],
        output: int | None,
        held: ExitStack,
        pass_fds: Sequence[int] = (),
    ) -> processes.Child:
        if launch.mounts and self._can_mount:
            # A machine that allows no overlay may still allow a plain mount.
            mounts = Overlay(None, None, launch.mounts)
            try:
                return _enter(mounts, python, launch, env, output, held, pass_fds)
            except OverlayRefused as refusal:
                raise CannotMount(f"a launch cannot get its folders: {refusal}") from None
        held.enter_context(mount_points.held(launch.mounts, as_links=True))
        return processes.Child(argv_for(launch, python), env, launch.workdir, output, pass_fds)

    def _fall_back(self, root: Path, refusal: OverlayRefused) -> None:
        if isolation() == "overlay":
            raise Unavailable(
                f"this machine allows no overlay ({refusal})",
                f"Unset {ISOLATION}, and launches will use copies of their images.",
            )
        if not self._refused:
            progress.say(f"launches use copies of their images, for want of an overlay ({refusal})")
        self._refused.add(root)


def _enter(
    overlay: Overlay,
    python: Path,
    launch: Launch,
    env: Mapping[str, str],
    output: int | None,
    held: ExitStack,
    pass_fds: Sequence[int] = (),
) -> processes.Child:
    with ExitStack() as points:
        points.enter_context(mount_points.held(launch.mounts))
        child = overlay.start(argv_for(launch, python), env, launch.workdir, output, pass_fds)
        held.push(points.pop_all())
        return child


def argv_for(launch: Launch, python: Path) -> list[str]:
    program, *arguments = launch.argv
    return [str(python) if program == "python" else program, *arguments]


def environment_for(
    launch: Launch, private: Mapping[str, str], own: Mapping[str, str], root: Path
) -> dict[str, str]:
    env = {**private, **own, "PATH": f"{own.get('PATH', '').rstrip(':')}:{_LAUNCH_PATH}"}
    machines = os.environ.get("LD_LIBRARY_PATH", "").split(":")
    # A cluster's own Python, and its GPU driver, often find their libraries no other way.
    if not (root / "python/pyvenv.cfg").exists():
        machines = [each for each in machines if launch.gpus and _has_driver(each)]
    if folders := list(filter(None, [own.get("LD_LIBRARY_PATH"), *machines])):
        env["LD_LIBRARY_PATH"] = ":".join(folders)
    return env


def _has_driver(folder: str) -> bool:
    return os.path.exists(f"{folder}/libcuda.so.1")  # noqa: PTH110 - Path's raises if forbidden


def protected_mounts(launch: Launch) -> list[Mount]:
    """Return read-only mounts for the cache's folders that images are made from."""
    folders = (cache_folder() / name for name in folders_with(Policy.READ_ONLY))
    wanted = [path.resolve() for path in launch.writable]
    unwanted = (f for f in folders if f.is_dir() and not any(w.is_relative_to(f) for w in wanted))
    return [Mount(folder, folder) for folder in unwanted]
