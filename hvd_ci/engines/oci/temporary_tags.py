"""Names for images that last for one block.

The name says which process it belongs to. A label would stay with the image under any later name.
"""

import uuid

from hvd_ci.support import digests, processes

REPOSITORY = "hvd-ci-draft"


def _short(machine: str) -> str:
    return digests.of_json(machine)[:12]


def new_name() -> str:
    machine, *process = processes.owner().split("/")
    return f"{REPOSITORY}:" + "-".join([_short(machine), *process, uuid.uuid4().hex[:12]])


def is_orphaned(name: str) -> bool:
    """Return whether the process that made this name has ended."""
    machine = processes.owner().split("/")[0]
    made_on, *process = name.rpartition(":")[2].split("-")
    return made_on == _short(machine) and processes.is_orphaned("/".join([machine, *process]))
