"""Let the cell's Python load and start its MPI, even in a child that is given no variables.

mpi4py's wheel looks in Python's lib/ first, and then takes whatever MPI the system has.
"""

from __future__ import annotations

from .common import ROOT
from .libraries import show_to_python


def main(settings: list[str]) -> int:
    """Each setting is a NAME=VALUE for Open MPI."""
    show_to_python("mpi")
    if settings:
        path = ROOT / "mpi/etc/openmpi-mca-params.conf"
        earlier = path.read_text() if path.exists() else ""
        # Other images may share the file through a hard link.
        fresh = path.with_suffix(".new")
        fresh.write_text("\n".join([earlier, *settings, ""]))
        fresh.replace(path)
    return 0
