"""The public ids that `diagnose` and `verify` name, each with a remedy."""

from collections.abc import Mapping
from dataclasses import dataclass
from types import MappingProxyType

from hvd_ci.diagnosis.knowledge import read_knowledge


@dataclass(frozen=True)
class Cause:
    id: str
    meaning: str
    remedy: str


CAUSES: Mapping[str, Cause] = MappingProxyType(
    {name: Cause(name, **texts) for name, texts in read_knowledge("causes").items()}
)
