"""What diagnosis knows is in the YAML files of this folder."""

from functools import cache
from pathlib import Path
from typing import Any

import yaml


@cache
def read_knowledge(name: str) -> Any:
    content = Path(__file__).with_name(f"{name}.yaml").read_bytes()
    return yaml.load(content, Loader=getattr(yaml, "CSafeLoader", yaml.SafeLoader))
