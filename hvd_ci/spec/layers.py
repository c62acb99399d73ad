"""Which layer of an image each Python package goes into."""

import re

from hvd_ci.matrix.conditions import matches
from hvd_ci.matrix.model import Cell, Platform
from hvd_ci.matrix.schema.package_format import COMMON_LAYER, COMMON_ORDER
from hvd_ci.spec.requirements import base_of, distribution_of


def layers_of(cell: Cell) -> list[str]:
    """List the layers from the bottom. Cells share a layer only if they share all below it."""
    kinds = [kind for axis, kind in cell.kinds.items() if axis not in cell.existing]
    own = [(layer.order, layer.name) for kind in kinds for layer in kind.layers]
    return [name for _, name in sorted([*own, (COMMON_ORDER, COMMON_LAYER)])]


def own_layer(cell: Cell, axis: str) -> str:
    return axis if cell.kinds[axis].layers and axis in layers_of(cell) else COMMON_LAYER


def layer_of(distribution: str, cell: Cell, platform: Platform) -> str:
    for axis in cell.packages:
        if distribution == distribution_of(cell, axis, platform):
            return own_layer(cell, axis)
    layers = (layer for kind in cell.kinds.values() for layer in kind.layers)
    holding = (layer.name for layer in layers if re.fullmatch(layer.holds, distribution))
    return next((name for name in holding if name in layers_of(cell)), COMMON_LAYER)


def warm_ups(cell: Cell, layer: str) -> list[str]:
    """List what each process imports once this layer is there, and the common layer too."""
    order = layers_of(cell).index
    processes: dict[str, list[str]] = {}
    for axis, kind in cell.kinds.items():
        if (
            kind.warm_up
            # What is compiled for --no-binary is installed later, and the module may need it.
            and not (kind.compile or axis in cell.existing or cell.from_source)
            and layer == max(own_layer(cell, axis), COMMON_LAYER, key=order)
            and (not kind.warm_up.when or matches(cell, kind.warm_up.when.condition))
        ):
            # Keras would import all of TensorFlow a second time.
            processes.setdefault(kind.moves_with or axis, []).append(kind.warm_up.import_)
    pytest = ["pytest"] if layer == COMMON_LAYER and not cell.from_source else []
    return [*map(",".join, processes.values()), *pytest]


def cuda_options(cell: Cell, layer: str) -> list[str]:
    """Return the install options that let packages find CUDA. No later layer has its wheels."""
    if not cell.cuda or layer != COMMON_LAYER:
        return []
    kinds = [kind for axis, kind in cell.kinds.items() if axis not in cell.existing]
    stub = ["--driver-stub"] if base_of(cell) and any(kind.links_driver for kind in kinds) else []
    return [*(f"--cuda-folder={folder}" for kind in kinds for folder in kind.cuda_folders), *stub]
