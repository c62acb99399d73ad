"""Addresses for a private network. They are fixed beforehand, so that it needs no name server."""

import random
from collections.abc import Iterator, Sequence
from ipaddress import IPv4Network

# From the block that is set aside for tests of networks, so no real one is hidden.
_POOL = IPv4Network("198.19.0.0/16")
_TRIES = 20


def candidates(hosts: Sequence[str]) -> Iterator[tuple[str, dict[str, str]]]:
    """Subnets to try until one is free, each with the hosts' addresses in it."""
    for subnet in random.sample(list(_POOL.subnets(new_prefix=24)), _TRIES):
        # The first address is the gateway's.
        yield str(subnet), {name: str(subnet[2 + at]) for at, name in enumerate(hosts)}
