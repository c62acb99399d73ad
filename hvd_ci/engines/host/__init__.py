"""The engine for machines with no containers: each image is a folder in the cache."""

from hvd_ci.engines.host.engine import HostEngine

__all__ = ["HostEngine"]
