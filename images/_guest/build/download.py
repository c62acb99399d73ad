from __future__ import annotations
import hashlib
import os
import sys
from pathlib import Path
from typing import Sequence
import pypi_simple
import requests
from ..retry import retried
from .common import downloads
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
