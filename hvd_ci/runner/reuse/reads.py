"""Ask the tracer what a launch reads, and check later whether that is still the same."""

import json
import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel

from hvd_ci.engines.protocol import Launch, Mount
from hvd_ci.guest.harness.protocol.job import Exchange
from hvd_ci.guest.tracing import ANSWER, REQUEST, states
from hvd_ci.runner.project.folders import ProjectFiles
from hvd_ci.support.files import GUEST

# Without the project on its path, and without the cell's own start-up code.
TRACER = ("python", "-I", "-S", str(GUEST / "run.py"), "tracing")
# By use, and then by path: see guest/tracing/states.py.
PathStates = dict[str, dict[str, str]]


class Reads(BaseModel):
    states: PathStates = {}
    # Why they are not all that was read.
    gap: str = ""
    # The launch was given up, and has to be started again with no tracer.
    untraceable: bool = False
    # Of a fork server's job: the next would find nothing of it outside the project.
    left_no_trace: bool = False

    def __or__(self, later: "Reads") -> "Reads":
        uses = {*self.states, *later.states}
        both = {use: later.states.get(use, {}) | self.states.get(use, {}) for use in uses}
        return Reads(states=both, gap=self.gap or later.gap)


def write_request(
    exchange: Exchange,
    launch: Launch,
    files: ProjectFiles,
    container: bool,
    named: Sequence[Path | str] = (),
    wheel_files: Iterable[str] = (),
) -> None:
    folders = [*files.folders, *(each for each in launch.writable if each != exchange.folder)]
    request = {
        "project": folders,
        "ours": files.ours.pattern,
        "container": container,
        "wheel_files": list(wheel_files),
        "named": [os.path.normpath(each) for each in named],
        "private": [exchange.folder, GUEST, *launch.readable],
        "private_variables": [name for name in ("HOME", "TMPDIR") if name not in launch.env],
    }
    (exchange.folder / REQUEST).write_text(json.dumps(request, default=str))


def read_answer(exchange: Exchange) -> Reads:
    with suppress(OSError, ValueError):
        return Reads(**json.loads((exchange.folder / ANSWER).read_bytes()))
    return Reads(gap="its launch was cut short")


def relative(by_use: PathStates, files: ProjectFiles, root: Path) -> PathStates:
    """Return the paths relative to the project, so that a pass holds in another clone too."""
    folders = [f"{folder}/" for folder in files.folders]

    def name(path: str) -> str:
        folder = next((each for each in folders if f"{path}/".startswith(each)), None)
        return f"{os.path.relpath(folder, root)}/{path[len(folder) :]}" if folder else path

    return {use: {name(path): it for path, it in paths.items()} for use, paths in by_use.items()}


class CurrentFiles:
    """The files as a launch would find them now. Each is hashed once, while it stays untouched."""

    def __init__(self, root: Path, files: ProjectFiles) -> None:
        self._folders = {os.path.relpath(each, root): str(each) for each in files.folders}
        self._ours = files.ours
        self._digests: dict[tuple[str, str], str | None] = {}

    def first_change(self, by_use: PathStates, data: Sequence[Mount]) -> str | None:
        """Return the first path that is no longer as it was read."""
        # A download's hash is in the key, and it may not have been fetched here.
        downloads = {str(each.target) for each in data if not each.source.is_dir()}
        for use in (states.CONTENT, states.KIND, states.LISTING):
            for name, before in by_use.get(use, {}).items():
                path, stamped = self._absolute(name), states.is_stamp(before)
                if path not in downloads and self.state(use, path, data, stamped) != before:
                    return name
        return None

    def state(self, use: str, path: str, data: Sequence[Mount] = (), stamped: bool = False) -> str:
        # A launch has a folder wherever one is needed on the way to its data.
        leading: dict[str, bool] = {}
        source = path
        for mount in data:
            if f"{path}/".startswith(f"{mount.target}/"):
                source = str(mount.source) + path[len(str(mount.target)) :]
            elif str(mount.target).startswith(f"{path}/"):
                name, *below = mount.target.relative_to(path).parts
                leading[name] = bool(below) or mount.source.is_dir()
        if use == states.LISTING:
            listing = states.listing_of(source, lambda name: False) | leading
            shown = {n: kind for n, kind in listing.items() if not self._ours.match(f"{path}/{n}")}
            return states.state_of_listing(shown)
        if leading and not os.path.lexists(source):
            return "folder"
        return states.state_of(use, source, (lambda *_: None) if stamped else self._digest)

    def _absolute(self, name: str) -> str:
        for relative, folder in self._folders.items():
            if name.startswith(f"{relative}/"):
                return f"{folder}/{name[len(relative) + 1 :]}".rstrip("/")
        return name

    def _digest(self, path: str, status: os.stat_result) -> str | None:
        key = path, f"{status.st_ino} {states.stamp(status)}"
        if key not in self._digests:
            self._digests[key] = states.digest_of(path)
        return self._digests[key]
