from __future__ import annotations
import argparse
import hashlib
import os
import shutil
import sys
from pathlib import Path
from typing import Sequence
import pypi_simple
import requests
from ..retry import retried
from .common import (
    BUILD,
    ROOT,
    downloads,
    fetched_source,
    index_url,
    load_secrets,
    read_layer,
    run,
    say,
    unpack,
)
_INDEX_FAULTS = (requests.RequestException, pypi_simple.NoSuchProjectError)
def download(distribution: str, name: str, hashes: Sequence[str], index: str = "") -> Path:
    archive = downloads("horovod") / hashes[0] / name
    if archive.exists() and hashlib.sha256(archive.read_bytes()).hexdigest() in hashes:
        return archive
    partial = archive.with_name(f"{os.urandom(8).hex()}.partial")
    index = index or os.environ.get("UV_DEFAULT_INDEX") or pypi_simple.PYPI_SIMPLE_ENDPOINT
    def fetch() -> None:
        with pypi_simple.PyPISimple(index) as client:
            files = client.get_project_page(distribution, timeout=60).packages
            found = [file for file in files if file.filename == name]
            if not found:
                sys.exit(f"error: the index has no {name}")
            client.download_package(found[0], partial, verify=False, timeout=60)
    try:
        retried(fetch, lambda error: isinstance(error, _INDEX_FAULTS))
    except _INDEX_FAULTS as error:
        sys.exit(f"error: Failed to fetch {name}: {error}")
    if hashlib.sha256(partial.read_bytes()).hexdigest() not in hashes:
        partial.unlink()
        sys.exit(f"error: Hash mismatch for {name}")
    partial.replace(archive)
    return archive
def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser()
    parser.add_argument("name")
    parser.add_argument("--staged", action="store_true", help="a folder or git ref")
    parser.add_argument("--index", nargs=2, action="append", default=[], metavar=("NAME", "URL"))
    parser.add_argument("--patch", action="append", default=[])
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
        shutil.copy(archive, folder)
    elif archive.suffix == ".zip":
        shutil.unpack_archive(archive, folder)
    else:
        unpack(archive, folder)
    for patch in options.patch:
        say(f"applying {patch}")
        strictly = ["--strip=1", "--batch", "--forward", "--no-backup-if-mismatch"]
        path = BUILD / "context/patches" / patch
        run([ROOT / "python/bin/patch", *strictly, "--input", path], fetched_source(options.name))
    return 0
