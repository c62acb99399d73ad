"""Put the source of a package that the cell compiles into build/fetched/NAME."""

from __future__ import annotations

import argparse
import shutil

from .common import BUILD, index_url, load_secrets, read_layer, say, unpack
from .download import download


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser()
    parser.add_argument("name")
    parser.add_argument("--staged", action="store_true", help="a folder or git ref")
    parser.add_argument("--index", nargs=2, action="append", default=[], metavar=("NAME", "URL"))
    options = parser.parse_args(arguments)
    load_secrets()
    say(f"unpacking the source of {options.name}")
    if options.staged:
        archive = BUILD / f"context/source-{options.name}.tar"
    else:
        locked = read_layer(f"source-{options.name}")
        index = index_url(dict(options.index).get(locked.get("index"), ""))
        archive = download(locked["name"], locked["file"], locked["sha256"], index)
    folder = BUILD / "fetched" / options.name
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    if archive.suffix == ".whl":
        # A lock from before this package was an axis may hold one.
        shutil.copy(archive, folder)
    elif archive.suffix == ".zip":
        shutil.unpack_archive(archive, folder)
    else:
        unpack(archive, folder)
    return 0
