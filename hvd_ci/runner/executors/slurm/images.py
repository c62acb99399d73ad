"""Turn a launch into the command that a node runs: in a host image, or in a SIF file."""

import os
import shutil
import threading
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from hvd_ci.engines import apptainer, mount_points
from hvd_ci.engines.host import copies, images, launches
from hvd_ci.engines.log import BuildLog, Cancellation
from hvd_ci.engines.protocol import ContainerEngine, Engine, Launch, Mount
from hvd_ci.guest.hosts import HOSTS_VARIABLE, MEETING_VARIABLE
from hvd_ci.runner.executors.slurm.allocation import Node
from hvd_ci.runner.executors.slurm.mirror import MEETING, Message
from hvd_ci.runner.launch import hosts
from hvd_ci.runner.project.views import scratch_for_copies
from hvd_ci.support import digests, progress
from hvd_ci.support.cache_use import mark_used
from hvd_ci.support.errors import Unavailable
from hvd_ci.support.files import cache_folder, key_lock, make_folder


def on_nodes(launch: Launch, nodes: Sequence[Node], folder: Path) -> Launch:
    """Return the launch with the nodes' names, and with its own folders inside `folder`."""
    exchange, names = folder / "exchange", [node.hostname for node in nodes]
    env = {"HOME": str(folder / "home"), "TMPDIR": str(folder / "tmp"), **launch.env}
    argv = launch.argv
    if launch.exchange:
        argv = tuple(word.replace(str(launch.exchange), str(exchange)) for word in argv)
    if len(nodes) > 1:
        argv = hosts.between_nodes(argv, names)
        env |= {HOSTS_VARIABLE: ",".join(names), MEETING_VARIABLE: str(exchange / MEETING)}
    return replace(
        launch,
        argv=argv,
        env=env,
        workdir=exchange if launch.workdir in (None, launch.exchange) else launch.workdir,
        writable=(folder, *(each for each in launch.writable if each != launch.exchange)),
    )


def _command(
    launch: Launch,
    argv: Sequence[str],
    env: Mapping[str, str],
    mounts: Sequence[Mount] = (),
    image: Path | None = None,
) -> Message:
    return {
        "argv": list(argv),
        "workdir": str(launch.workdir),
        "gpus": bool(launch.gpus),
        # The variables of `env`, and Slurm's of the GPUs, get this before their names.
        "prefix": "",
        "env": dict(env),
        "outside": {},
        "mounts": [[str(it.source), str(it.target), it.writable] for it in mounts],
        # A folder to lay an overlay on.
        "image": str(image or ""),
    }


class HostImages:
    """All locks are taken here, since a node may not see those of another."""

    def for_nodes(self, image: str) -> str:
        return image

    def commands(
        self, image: str, launch: Launch, nodes: Sequence[Node], held: ExitStack
    ) -> list[Message]:
        """Return one command for all nodes, or one for each."""
        root = images.root_of(Path(image)) or Path(image)
        tag = images.require_tag(root)
        held.enter_context(images.in_use(root))
        as_links = not can_mount(nodes)
        held.enter_context(mount_points.held(launch.mounts, as_links))
        mounts = () if as_links else launch.mounts

        def command(copy: Path, mounts: Sequence[Mount], under: Path | None) -> Message:
            own = tag.env_of_copy(root, copy)
            env = launches.environment_for(launch, {}, own, root) | dict(launch.env)
            return _command(
                launch, launches.argv_for(launch, copy / images.PYTHON), env, mounts, under
            )

        if launches.isolation() != "copy" and all(node.overlays for node in nodes):
            return [command(root, [*mounts, *launches.protected_mounts(launch)], root)]
        leased = (held.enter_context(copies.leased(root, tag))[0] for _ in nodes)
        return [command(copy, mounts, None) for copy in leased]


def can_mount(nodes: Sequence[Node]) -> bool:
    return launches.isolation() != "copy" and all(node.mounts for node in nodes)


class SifImages:
    def __init__(self, engine: ContainerEngine, cancellation: Cancellation) -> None:
        self._cancellation = cancellation
        self._engine = engine
        self._program = shutil.which("apptainer") or ""
        if not self._program:
            raise Unavailable(
                f"the nodes run {engine.name}'s images with Apptainer, and it is not on PATH",
                "Load Apptainer 1.4 or later, or use --engine host.",
            )
        self._making: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)
        self._files: dict[str, Path] = {}

    def commands(
        self, image: str, launch: Launch, nodes: Sequence[Node], held: ExitStack
    ) -> list[Message]:
        held.enter_context(mount_points.held(launch.mounts))
        folder, env = launch.writable[0], dict(launch.env)
        # The node's network, GPUs and shared memory stay, and its folders and variables do not.
        argv = [self._program, "--quiet", "exec", "--cleanenv", "--no-eval", "--no-privs", "--pid"]
        argv += ["--no-mount=home,cwd,tmp,hostfs", f"--overlay={folder / 'layer'}"]
        argv += [f"--pwd={launch.workdir}", *(["--nv"] if launch.gpus else [])]
        argv += apptainer.mount_options(launch)
        # Apptainer takes no HOME from outside.
        argv += [image, "env", f"HOME={env.pop('HOME')}", *launch.argv]
        outside = {name: os.environ[name] for name in ("PATH", "USER") if name in os.environ}
        outside |= {"HOME": str(folder / "home"), "APPTAINER_TMPDIR": str(folder / "tmp")}
        return [_command(launch, argv, env) | {"prefix": "APPTAINERENV_", "outside": outside}]

    def for_nodes(self, image: str) -> str:
        """Return the image's SIF file, which is made once and kept in the cache."""
        with self._making[image]:
            if image not in self._files:
                self._files[image] = self._stored(image)
        return str(self._files[image])

    def _stored(self, image: str) -> Path:
        folder = make_folder(cache_folder() / "sif")
        file = folder / digests.of_json([image, self._engine.base_layers_of(image, None)])
        with key_lock(file.name):
            if not file.is_file():
                progress.step("slurm", f"writing {image} as a SIF file")
                with scratch_for_copies() as work:
                    log = BuildLog(work / "log", "slurm", self._cancellation, set())
                    apptainer.convert(self._engine, image, work, log).replace(file)
        mark_used(file)
        return file


def images_of(engine: Engine, cancellation: Cancellation) -> HostImages | SifImages:
    return SifImages(engine, cancellation) if isinstance(engine, ContainerEngine) else HostImages()
