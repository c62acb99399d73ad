"""Describe the container for a launch, in a form that Docker and Podman both take."""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from hvd_ci.engines.protocol import Launch, Mount
from hvd_ci.support.errors import BadInput
from hvd_ci.support.files import GUEST, PACKAGES, cache_folder, write_atomically

OWNER_LABEL = "hvd-ci.started-by"
# For the /tmp of a container with a read-only root.
TMPFS_OPTIONS = "exec,mode=1777"


@dataclass(frozen=True)
class ContainerSpec:
    """The settings of one container."""

    argv: tuple[str, ...]
    binds: tuple[Mount, ...]
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    workdir: str | None = None
    # None is the image's own.
    user: str | None = None
    groups: tuple[str, ...] = ()
    # With an empty /tmp to write in.
    read_only: bool = False
    gpus: tuple[str, ...] = ()
    shm_bytes: int = 2**26
    network: str = "none"
    address: str | None = None
    hostname: str | None = None
    # The other hosts' addresses, by name.
    extra_hosts: Mapping[str, str] = field(default_factory=dict)


def passwd() -> Path:
    """Return an /etc/passwd that names this user, since Spark and ssh refuse an id with no name."""
    path = cache_folder() / f"passwd-{os.getuid()}"
    user = f"user:x:{os.getuid()}:{os.getgid()}::/tmp:/bin/bash"
    content = f"root:x:0:0::/root:/bin/bash\n{user}\n".encode()
    with suppress(OSError):
        if path.read_bytes() == content:
            return path
    write_atomically(path, content)
    return path


def spec_for(launch: Launch, rootless: bool) -> ContainerSpec:
    """Describe a launch's container. On a rootless engine, its root is the calling user."""
    writable = dict.fromkeys((GUEST, PACKAGES, *launch.readable), False)
    writable.update(dict.fromkeys(launch.writable, True))
    binds = [Mount(path.absolute(), path.absolute(), flag) for path, flag in writable.items()]
    user = "0:0"
    groups: tuple[str, ...] = ()
    if launch.arbitrary_uid is not None:
        user = f"{launch.arbitrary_uid}:{launch.arbitrary_uid}"
    elif not (launch.root or rootless or os.getuid() == 0):
        # An image's files are open to group 0, so that `pip install` works as any user.
        user, groups = f"{os.getuid()}:{os.getgid()}", ("0",)
        binds.append(Mount(passwd(), Path("/etc/passwd")))
    binds += launch.mounts
    # An nvidia/cuda image asks for every GPU unless it is told otherwise.
    hidden = {} if launch.gpus else {"NVIDIA_VISIBLE_DEVICES": "void"}
    # Gloo aborts when the machine's own name does not resolve.
    alone = "localhost" if launch.network == "none" else None
    host = launch.host
    addresses = dict(host.network.addresses) if host else {}
    return ContainerSpec(
        launch.argv,
        tuple({bind.target: bind for bind in binds}.values()),
        env={**hidden, **launch.env},
        workdir=str(launch.workdir.absolute()) if launch.workdir else None,
        user=user,
        groups=groups,
        read_only=launch.arbitrary_uid is not None,
        gpus=launch.gpus,
        shm_bytes=launch.shm_bytes,
        network=host.network.id if host else launch.network,
        address=addresses.pop(host.name) if host else None,
        hostname=host.name if host else alone,
        extra_hosts=addresses,
    )


def no_such_image(image: str) -> BadInput:
    return BadInput(f"there is no image {image} here", "Build or pull it first.")
