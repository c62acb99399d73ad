"""What a cell must contain, in the form that the probe reads."""

from typing import Any

from hvd_ci.matrix.model import Cell, Controller, Device
from hvd_ci.recipe.requirements import CONDA_SUBDIRS, distribution_of


def expectation_for(cell: Cell) -> dict[str, Any]:
    """Plain JSON that is the same on every machine, and for equal cells of different names."""
    return {
        "version": 1,
        "frameworks": list(cell.frameworks),
        "launchers": list(cell.controller.launchers),
        "boxes": {
            "MPI": cell.controller.has_mpi,
            "Gloo": cell.controller.has_gloo,
            "NCCL": cell.device is Device.GPU,
            "DDL": False,
            "CCL": cell.controller is Controller.ONECCL,
        },
        "nightly": [axis for axis, package in cell.packages.items() if package.nightly],
        "patches": list(cell.all_patches),
        "distributions": {
            platform: {axis: distribution_of(cell, axis, platform) for axis in cell.packages}
            for platform in CONDA_SUBDIRS
        },
        # A script for each package that is checked; an empty one stands for importing it.
        "checks": {axis: kind.check for axis, kind in cell.kinds.items() if kind.check is not None},
    }


def checks_for(cell: Cell) -> tuple[str, ...]:
    """The names of the checks that the probe makes of this cell, in order."""
    return (
        "packages",
        *(f"nightly:{axis}" for axis, package in cell.packages.items() if package.nightly),
        *(
            f"{check}:{framework}"
            for framework in cell.frameworks
            for check in ("extension", "compiled-for", "abi", "load")
        ),
        "check-build",
        *(
            f"allreduce:{framework}:{launcher}"
            for framework in cell.frameworks
            for launcher in cell.controller.launchers
        ),
        *(f"package:{axis}" for axis, kind in cell.kinds.items() if kind.check is not None),
    )
