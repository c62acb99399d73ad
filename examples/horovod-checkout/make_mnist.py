"""Make up a small data set of MNIST's shape, in each format that Horovod's examples read.

Usage: python make_mnist.py FOLDER
"""

import argparse
import bz2
import struct
import zipfile
from pathlib import Path

import numpy as np

SIZES = {"train": 4096, "t10k": 512}
SIDE = 28
SPARK_PARTS = 4


def make_up(rng: np.random.Generator, shapes: np.ndarray, count: int) -> tuple[np.ndarray, ...]:
    """Each image is its label's shape, moved a little and unevenly lit, so a model can learn it."""
    labels = rng.integers(len(shapes), size=count, dtype=np.uint8)
    moved = [np.roll(shapes[label], rng.integers(-1, 2, size=2), axis=(0, 1)) for label in labels]
    light = rng.integers(128, 256, size=(count, SIDE, SIDE), dtype=np.uint8)
    return np.stack(moved) * light, labels


def as_idx(array: np.ndarray) -> bytes:
    unsigned_bytes = 0x08
    header = struct.pack(f">xxBB{array.ndim}I", unsigned_bytes, array.ndim, *array.shape)
    return header + array.tobytes()


def as_libsvm(image: np.ndarray, label: int) -> str:
    pixels = (f"{place}:{value}" for place, value in enumerate(image.flat, start=1) if value)
    return f"{label} {' '.join(pixels)}\n"


def main() -> None:
    parser = argparse.ArgumentParser(description="Make up a small data set of MNIST's shape.")
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    raw = folder / "MNIST" / "raw"
    raw.mkdir(parents=True, exist_ok=True)

    rng = np.random.default_rng(0)
    shapes = (rng.random((10, SIDE // 4, SIDE // 4)) < 0.2).repeat(4, axis=1).repeat(4, axis=2)
    parts = {name: make_up(rng, shapes, count) for name, count in SIZES.items()}
    (x_train, y_train), (x_test, y_test) = parts.values()

    # Keras
    np.savez(folder / "mnist.npz", x_train=x_train, y_train=y_train, x_test=x_test, y_test=y_test)
    # torchvision reads the files, and MXNet an archive of them.
    with zipfile.ZipFile(folder / "mnist.zip", "w") as archive:
        for name, (images, labels) in parts.items():
            for kind, array in (("images", images), ("labels", labels)):
                file = raw / f"{name}-{kind}-idx{array.ndim}-ubyte"
                file.write_bytes(as_idx(array))
                archive.write(file, file.name)
    # Spark reads a folder as it does a file. One small file would be one partition, and each
    # rank needs its own.
    (folder / "mnist.bz2").mkdir(exist_ok=True)
    for part in range(SPARK_PARTS):
        rows = slice(part, None, SPARK_PARTS)
        with bz2.open(folder / "mnist.bz2" / f"part-{part}.bz2", "wt") as lines:
            lines.writelines(map(as_libsvm, x_train[rows], y_train[rows]))


if __name__ == "__main__":
    main()
