"""Running one command in a container, and leaving nothing behind."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import docker
import requests
import urllib3
from docker.errors import APIError, DockerException, ImageNotFound
from docker.models.containers import Container
from docker.types import DeviceRequest, Mount

from hvd_ci.engines import mount_points
from hvd_ci.engines.protocol import Launch
from hvd_ci.support import processes
from hvd_ci.support.errors import BadInput, Unavailable
from hvd_ci.support.files import GUEST, PACKAGES, cache_folder, write_atomically

OWNER_LABEL = "hvd-ci.started-by"
ENGINE_FAULTS = (DockerException, requests.RequestException, urllib3.exceptions.HTTPError)


@contextmanager
def engine_errors() -> Iterator[None]:
    try:
        yield
    except APIError as error:
        raise Unavailable(f"Docker refused: {error.explanation or error}") from error
    except ENGINE_FAULTS as error:
        if "Permission denied" in str(error):
            raise Unavailable(
                "this user may not use the Docker engine's socket",
                "Join the group that owns it, usually `docker`, or use --engine host.",
            ) from error
        raise Unavailable(
            "no Docker engine answers",
            "Start it and run again, or use --engine host; `hvd-ci doctor` says more.",
        ) from error


def remove_orphans(client: docker.DockerClient) -> None:
    """Remove the containers, networks and temporary images of an hvd-ci that was killed."""
    for found in client.api.containers(all=True, filters={"label": OWNER_LABEL}):
        if processes.is_orphaned(found["Labels"][OWNER_LABEL]):
            with suppress(APIError):
                client.api.remove_container(found["Id"], force=True, v=True)
    for found in client.api.networks(filters={"label": OWNER_LABEL}):
        if processes.is_orphaned(found["Labels"][OWNER_LABEL]):
            with suppress(APIError):
                client.api.remove_network(found["Id"])
    for found in client.api.images(filters={"label": OWNER_LABEL}):
        if processes.is_orphaned(found["Labels"][OWNER_LABEL]):
            with suppress(APIError):
                client.api.remove_image(found["Id"])


@cache
def _is_rootless(client: docker.DockerClient) -> bool:
    """There, root in a container is the calling user outside it."""
    with engine_errors():
        return "name=rootless" in (client.info().get("SecurityOptions") or ())


def _passwd() -> Path:
    """Spark and ssh refuse a user id that has no name."""
    path = cache_folder() / f"passwd-{os.getuid()}"
    user = f"user:x:{os.getuid()}:{os.getgid()}::/tmp:/bin/bash"
    content = f"root:x:0:0::/root:/bin/bash\n{user}\n".encode()
    with suppress(OSError):
        if path.read_bytes() == content:
            return path
    write_atomically(path, content)
    return path


def _whereabouts(client: docker.DockerClient, launch: Launch) -> dict[str, Any]:
    if not (host := launch.host):
        # Gloo aborts when the machine's own name does not resolve.
        name = "localhost" if launch.network == "none" else None
        return {"network_mode": launch.network, "hostname": name}
    addresses = dict(host.network.addresses)
    endpoint = client.api.create_endpoint_config(ipv4_address=addresses.pop(host.name))
    return {
        "network": host.network.id,
        "networking_config": {host.network.id: endpoint},
        "hostname": host.name,
        "extra_hosts": addresses,
    }


def create(client: docker.DockerClient, image: str, launch: Launch, **streams: bool) -> Container:
    read_only = dict.fromkeys((GUEST, PACKAGES, *launch.readable), True)
    read_only.update(dict.fromkeys(launch.writable, False))
    binds = {path.absolute(): (path.absolute(), flag) for path, flag in read_only.items()}
    binds.update({mount.target: (mount.source, True) for mount in launch.mounts})
    mounts = [
        Mount(str(target), str(source), type="bind", read_only=flag)
        for target, (source, flag) in binds.items()
    ]
    as_root = launch.root or os.getuid() == 0 or _is_rootless(client)
    who: dict[str, Any] = {"user": "0:0"}
    if launch.stranger is not None:
        who = {"user": f"{launch.stranger}:{launch.stranger}", "read_only": True}
        who["tmpfs"] = {"/tmp": "exec,mode=1777"}
    elif not as_root:
        mounts.append(Mount("/etc/passwd", str(_passwd()), type="bind", read_only=True))
        # An image's files are open to group 0, so that `pip install` works as any user.
        who = {"user": f"{os.getuid()}:{os.getgid()}", "group_add": ["0"]}
    gpus = [DeviceRequest(device_ids=list(launch.gpus), capabilities=[["gpu"]])]
    # An nvidia/cuda image asks for every GPU unless it is told otherwise.
    hidden = {} if launch.gpus else {"NVIDIA_VISIBLE_DEVICES": "void"}
    with engine_errors():
        try:
            return client.containers.create(
                image,
                list(launch.argv[1:]),
                entrypoint=[launch.argv[0]],
                environment={**hidden, **launch.env},
                working_dir=str(launch.workdir.absolute()) if launch.workdir else None,
                mounts=mounts,
                shm_size=launch.shm_bytes,
                device_requests=gpus if launch.gpus else None,
                labels={OWNER_LABEL: processes.owner()},
                **who,
                **_whereabouts(client, launch),
                **streams,  # type: ignore[arg-type]
            )
        except ImageNotFound as error:
            raise BadInput(f"there is no image {image} here", "Build or pull it first.") from error


def remove(container: Container) -> None:
    with suppress(*ENGINE_FAULTS):
        container.remove(force=True, v=True)


def start(client: docker.DockerClient, image: str, launch: Launch, log: Path) -> ContainerProcess:
    with ExitStack() as held:
        # Docker would make them itself, as root, and leave them.
        held.enter_context(mount_points.held(launch.mounts))
        process = ContainerProcess(create(client, image, launch), log)
        process.held.push(held.pop_all())
        return process


class ContainerProcess:
    def __init__(self, container: Container, log: Path) -> None:
        # Let go once the container is gone.
        self.held = ExitStack()
        self._container = container
        self._code: int | None = None
        self._fault: Unavailable | None = None
        self._closed = False
        self._following = threading.Thread(target=self._follow, args=(log,), daemon=True)
        try:
            with engine_errors():
                # Following the log instead can miss the last words, if they end in no newline.
                self._output = container.attach(stream=True)
                container.start()
            self._following.start()
        except BaseException:
            remove(container)
            raise

    def _follow(self, log: Path) -> None:
        try:
            with engine_errors(), log.open("ab", buffering=0) as output:
                for chunk in self._output:
                    output.write(chunk)
                self._code = self._container.wait()["StatusCode"]
        except Unavailable as error:
            self._fault = error
        except OSError as error:
            self._fault = Unavailable(f"cannot write {log}: {error}")

    def wait(self, timeout: float | None = None) -> int | None:
        self._following.join(timeout)
        if self._following.is_alive():
            return None
        if self._fault and not self._closed:
            raise self._fault
        return 137 if self._code is None else self._code

    def close(self) -> None:
        self._closed = True
        remove(self._container)
        self._following.join(10)
        with suppress(OSError, AttributeError, *ENGINE_FAULTS):  # It may be closed already.
            self._output.close()
        self.held.pop_all().close()
