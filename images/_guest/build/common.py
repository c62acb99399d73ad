from __future__ import annotations
import json
import os
import subprocess
import sys
import tarfile
from pathlib import Path
from typing import Any, Iterator, Mapping, Sequence
ROOT = Path.cwd()
PYTHON = ROOT / "python/bin/python"
BUILD = ROOT / "build"
SECRETS = Path("/run/secrets")
UV = os.environ.get("UV", "/usr/local/bin/uv")
ON_HOST = "HVD_CI_DOWNLOADS" in os.environ
def read_layer(name: str) -> Any:
    return json.loads((BUILD / "layers" / f"{name}.json").read_text())
def fetched_source(name: str) -> Path:
    return next(Path(BUILD, "fetched", name).iterdir())
def downloads(client: str) -> Path:
    return Path(os.environ.get("HVD_CI_DOWNLOADS", "/hvd-ci-downloads")) / client
def load_secrets() -> None:
    def given(name: str) -> Path | None:
        path = SECRETS / f"hvd-ci-{name}"
        return path if path.is_file() and path.stat().st_size else None
    bundle, netrc, mirrors = given("ca"), given("netrc"), given("mirrors")
    if bundle:
        os.environ.update(SSL_CERT_FILE=str(bundle), REQUESTS_CA_BUNDLE=str(bundle))
    if netrc:
        os.environ["NETRC"] = str(netrc)
    for line in mirrors.read_text().splitlines() if mirrors else ():
        name, equals, value = line.partition("=")
        if equals:
            os.environ[name] = value
def index_url(given: str) -> str:
    if given.startswith("HVD_CI_INDEX_") and given not in os.environ:
        sys.exit(f"error: give the index's URL as {given}=URL in the file HVD_CI_MIRRORS")
    return os.environ.get(given, given)
def run(argv: Sequence[str | Path], cwd: Path = ROOT, env: Mapping[str, str] | None = None) -> None:
    end_unless_zero(subprocess.call([str(word) for word in argv], cwd=str(cwd), env=env))
def end_unless_zero(code: int) -> None:
    if code:
        sys.exit(code if code > 0 else 128 - code)
def paths_under(folder: Path) -> Iterator[str]:
    for parent, folders, files in os.walk(folder):
        yield from (f"{parent}/{name}" for name in (*folders, *files))
def open_to_group(folder: Path) -> None:
    if ON_HOST:
        return
    for path in (str(folder), *paths_under(folder)):
        mode = os.lstat(path).st_mode
        if not mode & 0o020:
            Path(path).chmod(mode | 0o060 | (mode & 0o100) >> 3)
def unpack(archive: Path, folder: Path) -> None:
    with tarfile.open(archive) as packed:
        packed.extraction_filter = getattr(tarfile, "data_filter", None)
        packed.extractall(folder)
def say(text: str) -> None:
    print(text, flush=True)
