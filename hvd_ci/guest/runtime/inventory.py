"""`runtime.inventory ANSWER`: each package of pip, conda and dpkg that the image has now."""

from __future__ import annotations

import json
import platform
import subprocess
import sys
from pathlib import Path

from ..distributions import installed

_DPKG = "${db:Status-Status} ${Package} ${Version} ${Architecture}\n"


def _conda() -> list[dict[str, str]]:
    prefixes = {*Path(sys.prefix).parent.iterdir(), Path(sys.base_prefix)}
    notes = sorted(path for prefix in prefixes for path in prefix.glob("conda-meta/*.json"))
    records = (json.loads(path.read_text("utf-8")) for path in notes)
    return [{key: it.get(key) for key in ("name", "version", "build", "sha256")} for it in records]


def _system() -> list[dict[str, str]]:
    lines = Path("/etc/os-release").read_text("utf-8").splitlines()
    release = {name: value.strip('"') for name, _, value in (it.partition("=") for it in lines)}
    of_all = {"vendor": release.get("ID", platform.system()), "release": release.get("VERSION_ID")}
    listed = subprocess.check_output(["dpkg-query", "--show", f"--showformat={_DPKG}"], text=True)
    rows = (line.split()[1:] for line in listed.splitlines() if line.startswith("installed "))
    return [dict(zip(("name", "version", "architecture"), row), **of_all) for row in rows]


def main(arguments: list[str]) -> int:
    inventory = {"pypi": installed(sys.path), "conda": _conda(), "system": _system()}
    Path(arguments[0]).write_text(json.dumps(inventory))
    return 0
