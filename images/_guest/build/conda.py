from __future__ import annotations
import asyncio
import os
import shutil
import sys
from pathlib import Path
from typing import Any
import rattler
from .common import ROOT, downloads, load_secrets, open_to_group, read_layer, say
def client() -> rattler.Client:
    return rattler.Client([rattler.networking.RetryMiddleware()])
def install(packages: list[dict[str, Any]], prefix: Path, channel: str | None, cache: Path) -> None:
    base = rattler.Channel(channel or "conda-forge").base_url.rstrip("/")
    records = [
        rattler.RepoDataRecord(
            rattler.PackageRecord(
                package["name"],
                package["version"],
                rattler.BuildString(package["build"]),
                build_number=0,
                subdir=package["subdir"],
                sha256=bytes.fromhex(package["sha256"]),
            ),
            package["file"],
            f"{base}/{package['subdir']}/{package['file']}",
            base,
        )
        for package in packages
    ]
    asyncio.run(
        rattler.install(
            records, prefix, cache, execute_link_scripts=False, show_progress=False, client=client()
        )
    )
def remove(prefix: Path, patterns: list[str]) -> None:
    for path in [path for pattern in patterns for path in prefix.glob(pattern)]:
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink()
def main(arguments: list[str]) -> int:
    name, folder, *left_out = arguments
    load_secrets()
    packages = read_layer(f"conda-{name}")
    say(f"installing {len(packages)} conda-forge packages into {folder}")
    try:
        install(packages, ROOT / folder, os.environ.get("HVD_CI_CONDA_CHANNEL"), downloads("conda"))
    except Exception as error:
        print(f"error: {error}", file=sys.stderr, flush=True)
        os._exit(1)
    remove(ROOT / folder, left_out)
    open_to_group(ROOT / folder)
    os._exit(0)
