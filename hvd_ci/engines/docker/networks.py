"""A private network for the hosts of one launch."""

import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

import docker
from docker.errors import APIError
from docker.types import IPAMConfig, IPAMPool

from hvd_ci.engines import subnets
from hvd_ci.engines.docker.containers import ENGINE_FAULTS, OWNER_LABEL, engine_errors
from hvd_ci.engines.protocol import Network
from hvd_ci.support import processes
from hvd_ci.support.errors import Unavailable


@contextmanager
def private(client: docker.DockerClient, hosts: Sequence[str], internal: bool) -> Iterator[Network]:
    name = f"hvd-ci-{uuid.uuid4().hex[:12]}"
    try:
        with engine_errors():
            addresses = _create(client, name, hosts, internal)
        yield Network(name, addresses)
    finally:
        with suppress(*ENGINE_FAULTS):
            client.api.remove_network(name)


def _create(
    client: docker.DockerClient, name: str, hosts: Sequence[str], internal: bool
) -> dict[str, str]:
    for subnet, addresses in subnets.candidates(hosts):
        try:
            client.api.create_network(
                name,
                internal=internal,
                ipam=IPAMConfig(pool_configs=[IPAMPool(subnet=subnet)]),
                labels={OWNER_LABEL: processes.owner()},
            )
        except APIError as error:
            if "overlap" not in str(error):
                raise
        else:
            return addresses
    raise Unavailable("Docker has no free subnet", "Remove unused networks: `docker network ls`.")
