"""Tell setuptools which files git tracks, as setuptools-scm would if a build had git."""

from __future__ import annotations

from pathlib import Path

# At the top of a staged source, where that uses setuptools-scm: names that end in a null byte.
LISTING = ".hvd-ci-tracked"
_FINDER = """\
import os
def find(folder=""):
    start = os.path.join(os.path.realpath(folder), "")
    paths = (os.path.join({source!r}, name) for name in {names!r})
    return [os.path.join(folder, p[len(start):]) for p in paths if p.startswith(start)]
"""


def add_file_finder(source: Path, site: Path, wanted: bool) -> None:
    """Turn the listing into a setuptools plugin in `site`, a new folder on PYTHONPATH."""
    listing = source / LISTING
    if not listing.exists():
        return
    names = listing.read_text("utf-8", "surrogateescape").split("\0")[:-1]
    listing.unlink()
    if wanted:
        info = site / "hvd_ci_tracked-0.dist-info"
        info.mkdir(parents=True)
        (info / "METADATA").write_text("Metadata-Version: 2.1\nName: hvd-ci-tracked\nVersion: 0\n")
        entry = "[setuptools.file_finders]\nhvd_ci_tracked = hvd_ci_tracked:find\n"
        (info / "entry_points.txt").write_text(entry)
        code = _FINDER.format(source=str(source.resolve()), names=names)
        (site / "hvd_ci_tracked.py").write_text(code, "utf-8")
