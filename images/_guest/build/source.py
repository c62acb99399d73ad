from __future__ import annotations
import argparse
import hashlib
import os
import shutil
import sys
from pathlib import Path, PurePosixPath
import pypi_simple
import requests
from . import parts
from .common import BUILD, ROOT, SOURCE, downloads, load_secrets, read_layer, run, say, unpack
from .retry import retried
_INDEX_FAULTS = (requests.RequestException, pypi_simple.NoSuchProjectError)
def _download(name: str, sha256: str) -> Path:
    archive = downloads("horovod") / sha256 / name
    if archive.exists() and hashlib.sha256(archive.read_bytes()).hexdigest() == sha256:
        return archive
    partial = archive.with_name(f"{os.urandom(8).hex()}.partial")
    index = os.environ.get("UV_DEFAULT_INDEX") or pypi_simple.PYPI_SIMPLE_ENDPOINT
    def fetch() -> None:
        with pypi_simple.PyPISimple(index) as client:
            files = client.get_project_page("horovod", timeout=60).packages
            found = [file for file in files if file.filename == name]
            if not found:
                sys.exit(f"error: the index has no {name}")
            client.download_package(found[0], partial, verify=False, timeout=60)
    try:
        retried(fetch, lambda error: isinstance(error, _INDEX_FAULTS))
    except _INDEX_FAULTS as error:
        sys.exit(f"error: Failed to fetch {name}: {error}")
    if hashlib.sha256(partial.read_bytes()).hexdigest() != sha256:
        partial.unlink()
        sys.exit(f"error: Hash mismatch for {name}")
    partial.replace(archive)
    return archive
def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser()
    parser.add_argument("--staged", action="store_true", help="a checkout, not a release")
    parser.add_argument("--patch", action="append", default=[])
    options = parser.parse_args(arguments)
    load_secrets()
    say("unpacking Horovod's source")
    if options.staged:
        archive = BUILD / "context/source.tar"
    else:
        locked = read_layer("horovod")
        archive = _download(locked["file"], locked["sha256"])
    shutil.rmtree(SOURCE, ignore_errors=True)
    unpack(archive, SOURCE / "whole")
    (tree,) = (SOURCE / "whole").iterdir()
    for patch in options.patch:
        say(f"applying {patch}")
        strictly = ["--strip=1", "--batch", "--forward", "--no-backup-if-mismatch"]
        path = BUILD / "context/patches" / patch
        run([ROOT / "python/bin/patch", *strictly, "--input", path], cwd=tree)
    if options.staged:
        tree.rename(SOURCE / "checkout")
        return 0
    for path in sorted(path for path in tree.rglob("*") if path.is_file()):
        relative = PurePosixPath(path.relative_to(tree))
        for part, wanted in (("native", parts.is_native), ("package", parts.is_packaged)):
            if wanted(relative):
                (SOURCE / part / relative).parent.mkdir(parents=True, exist_ok=True)
                os.link(path, SOURCE / part / relative)
    shutil.rmtree(SOURCE / "whole")
    return 0
