"""Download the results of a run of the workflow."""

import shutil
import stat
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from itertools import islice
from pathlib import Path, PurePosixPath
from urllib.parse import quote

from hvd_ci.ci.github import GitHub
from hvd_ci.ci.workflow import REPORT_ARTIFACT
from hvd_ci.report.json_report import read_saved
from hvd_ci.results.ownership import is_own_file
from hvd_ci.results.records import CELL_FILE, REPORT_JSON
from hvd_ci.support import progress
from hvd_ci.support.errors import BadInput, HvdCiError, Unavailable

_RUNS_TO_TRY = 10


def fetch_results(github: GitHub, run_id: int, folder: Path) -> bool:
    """Unpack a run's results as `folder`, whole or not at all. Return False if it has none."""
    listed = github.pages(f"/actions/runs/{run_id}/artifacts", "artifacts", name=REPORT_ARTIFACT)
    usable = [item for item in listed if item["name"] == REPORT_ARTIFACT and not item["expired"]]
    if not usable:
        return False
    artifact = max(usable, key=lambda item: int(item["id"]))
    folder = folder.resolve()
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".download-", dir=folder.parent) as scratch:
        archive, unpacked = Path(scratch, "results.zip"), Path(scratch, "results")
        digest = github.download(f"/actions/artifacts/{artifact['id']}/zip", archive)
        if artifact.get("digest") not in (None, digest):
            raise Unavailable(f"the results of run {run_id} arrived damaged", "Try again.")
        _unpack(archive, unpacked)
        unpacked.replace(folder)
    return True


def fetch_base(github: GitHub, workflow: str, wanted: str, folder: Path) -> None:
    """Fetch the results of a run id, which must exist, or of a branch's last whole run, if any."""
    if wanted.isdecimal():
        if not _fetch_cells(github, int(wanted), folder):
            raise BadInput(f"run {wanted} has no results to compare with: they may have expired")
        return
    try:
        for run_id in _finished_runs(github, workflow, wanted):
            if not _fetch_cells(github, run_id, folder):
                continue
            if _may_be_base(folder):
                progress.step("plan", f"comparing with run {run_id}")
                return
            shutil.rmtree(folder)
        reason = "it has no whole run with results"
    except HvdCiError as error:
        reason = error.message
    progress.warn(f"nothing to compare with on {wanted}: {reason}")


def _finished_runs(github: GitHub, workflow: str, branch: str) -> Iterator[int]:
    """Yield the ids of a branch's recent runs, newest first. Those on demand come last."""
    path = f"/actions/workflows/{quote(workflow, safe='')}/runs"
    # Never a pull request: a fork's branch can have any name.
    for events in (("schedule", "push"), ("workflow_dispatch",)):
        ids: list[int] = []
        for event in events:
            query = {"branch": branch, "event": event, "status": "completed"}
            runs = islice(github.pages(path, "workflow_runs", **query), _RUNS_TO_TRY)
            ids += [run["id"] for run in runs if run["conclusion"] in ("success", "failure")]
        yield from sorted(ids, reverse=True)


def _fetch_cells(github: GitHub, run_id: int, folder: Path) -> bool:
    """Fetch a run's results if they have a cell. A run whose jobs all died has only a report."""
    if not fetch_results(github, run_id, folder):
        return False
    if not any(folder.rglob(CELL_FILE)):
        shutil.rmtree(folder)
    return folder.exists()


def _may_be_base(folder: Path) -> bool:
    if not is_own_file(folder / REPORT_JSON):
        return True
    report = read_saved(folder / REPORT_JSON)
    return report.whole and not report.skip_gate_failed


def _unpack(archive: Path, folder: Path) -> None:
    folder.mkdir()
    try:
        with zipfile.ZipFile(archive) as contents:
            for entry in contents.infolist():
                path = PurePosixPath(entry.filename)
                is_link = stat.S_ISLNK(entry.external_attr >> 16)
                if path.is_absolute() or ".." in path.parts or is_link:
                    raise Unavailable(f"the results hold an unsafe entry, {entry.filename!r}")
            # A block a file at least, so that countless empty files count too.
            size = sum(entry.file_size + 4096 for entry in contents.infolist())
            if size > shutil.disk_usage(folder).free // 2:
                raise Unavailable(
                    f"the results take {size / 2**30:.1f} GiB, over half of the free disk"
                )
            contents.extractall(folder)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise Unavailable(f"the results cannot be unpacked: {error}") from None
