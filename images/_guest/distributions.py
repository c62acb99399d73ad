from __future__ import annotations
import csv
import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Iterable, Iterator, NamedTuple
BUILT_FOR = "hvd-ci-built-for.json"
PREBUILT = "hvd-ci-prebuilt"
class Distribution(NamedTuple):
    name: str
    version: str
    metadata: Path
    head: str
def canonical(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()
def distributions(folders: Iterable[str]) -> Iterator[Distribution]:
    homes: dict[str, int] = {}
    patterns = ("*.dist-info/METADATA", "*.egg-info/PKG-INFO", "*.egg-info", "EGG-INFO/PKG-INFO")
    for at, folder in enumerate(folders):
        for pattern in patterns:
            for path in sorted(filter(Path.is_file, Path(folder).glob(pattern))):
                distribution = described(path, path.read_text("utf-8", "replace"))
                if distribution and homes.setdefault(distribution.name, at) == at:
                    yield distribution
def described(path: Path, metadata: str) -> Distribution | None:
    head = metadata.split("\n\n")[0]
    fields = dict(re.findall(r"^(Name|Version): *(\S+)", head, re.MULTILINE))
    if len(fields) < 2:
        return None
    return Distribution(canonical(fields["Name"]), fields["Version"], path, head)
def installed(folders: Iterable[str]) -> dict[str, list[str]]:
    versions: dict[str, list[str]] = {}
    for each in distributions(folders):
        versions.setdefault(each.name, []).append(each.version)
    return versions
def recorded_files(record: Path) -> list[str]:
    return [row[0] for row in csv.reader(record.read_text("utf-8").splitlines()) if row]
def info_folder(name: str, folders: Iterable[str]) -> Path | None:
    return next((it.metadata.parent for it in distributions(folders) if it.name == name), None)
def built_for(name: str, folders: Iterable[str]) -> dict[str, str] | None:
    info = info_folder(name, folders)
    with suppress(OSError, ValueError):
        return dict(json.loads((info / BUILT_FOR).read_text())) if info else None
    return None
