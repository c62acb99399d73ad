"""Horovod and each compiled package as wheels for plain pip, in a folder with an index."""

from pathlib import Path

from hvd_ci.engines.protocol import Engine
from hvd_ci.export.exporter import Exporter
from hvd_ci.export.wheel.destination import Destination
from hvd_ci.export.wheel.wheels import WheelExporter
from hvd_ci.matrix.model import Matrix


def exporter(matrix: Matrix, engine: Engine, destination: str) -> Exporter:
    return WheelExporter(matrix, engine, Destination(Path(destination)))
