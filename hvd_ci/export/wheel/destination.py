"""The folder that gets the wheels, and its index in the form of PEP 503."""

import os
import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from html import escape
from pathlib import Path
from urllib.parse import quote

from packaging.utils import InvalidWheelFilename, parse_wheel_filename
from packaging.version import InvalidVersion

from hvd_ci.sources.exported import CHECKER, OFFLINE, PAGE_MARK, is_exported
from hvd_ci.support import digests, progress
from hvd_ci.support.errors import BadInput
from hvd_ci.support.files import key_lock, write_atomically

INDEX = "simple"
_ELSEWHERE = "Give --to another folder."
# What `write_atomically` leaves when it is killed.
_PARTIAL = re.compile(rf"\.(.+\.whl|index\.html|{re.escape(CHECKER)})\.[0-9a-f]{{8}}\.partial")


def _page(title: str, links: dict[str, str]) -> bytes:
    rows = (f'<a href="{escape(url)}">{escape(text)}</a><br>\n' for text, url in links.items())
    page = f'<meta charset="utf-8">\n<title>{escape(title)}</title>\n{"".join(rows)}'
    return PAGE_MARK + page.encode()


def _update(path: Path, content: bytes) -> None:
    if not path.is_file() or path.read_bytes() != content:
        write_atomically(path, content)


def _content(wheel: Path) -> dict[str, bytes] | None:
    try:
        with zipfile.ZipFile(wheel) as packed:
            return {name: packed.read(name) for name in packed.namelist()}
    except Exception:  # Each kind of damage has its own, from zipfile or from zlib.
        return None


class Destination:
    def __init__(self, folder: Path) -> None:
        """Refuse a folder that cannot serve, and write nothing yet."""
        if re.match(r"\w+:/", str(folder)):
            raise BadInput(f"wheels go to a folder, and {folder} is an address", _ELSEWHERE)
        self.folder = folder = folder.expanduser().resolve()
        for wanted in (folder, folder / INDEX):
            nearest = next(each for each in (wanted, *wanted.parents) if os.path.lexists(each))
            if not nearest.is_dir():
                raise BadInput(f"{nearest} is not a folder", _ELSEWHERE)
            if not os.access(nearest, os.W_OK | os.X_OK):
                raise BadInput(f"this user cannot write to {nearest}", _ELSEWHERE)
        for path in (folder / CHECKER, *self._pages()):
            if os.path.lexists(path) and not is_exported(path):
                raise BadInput(f"{path} is not hvd-ci's, and would be replaced", _ELSEWHERE)

    def _pages(self) -> list[Path]:
        return [
            *self.folder.glob(f"{INDEX}/index.html"),
            *self.folder.glob(f"{INDEX}/*/index.html"),
        ]

    @contextmanager
    def _alone(self) -> Iterator[None]:
        with key_lock(f"wheels-in-{digests.of_json(str(self.folder))[:16]}"):
            for glob in (".*", f"{INDEX}/**/.*", f"{OFFLINE}/*/.*"):
                for path in self.folder.glob(glob):
                    if _PARTIAL.fullmatch(path.name):
                        path.unlink()
            yield

    def add(self, made: Path, checker: bytes | None) -> None:
        """Copy in the wheels under `made`. An index names a file only once it is there."""
        with self._alone():
            for wheel in sorted(made.rglob("*.whl")):
                target = self.folder / wheel.relative_to(made)
                # Another zlib packs the same files otherwise, and users may have pinned the hash.
                if _content(target) != _content(wheel):
                    write_atomically(target, wheel.read_bytes())
            if checker:
                _update(self.folder / CHECKER, checker)
            self._write_index()

    def index(self) -> list[Path]:
        """Index the wheels that lie here, whoever brought them, and return them."""
        with self._alone():
            return self._write_index()

    def _write_index(self) -> list[Path]:
        projects: defaultdict[str, dict[str, str]] = defaultdict(dict)
        for wheel in sorted(filter(Path.is_file, self.folder.glob("*.whl"))):
            try:
                project = parse_wheel_filename(wheel.name)[0]
            except (InvalidWheelFilename, InvalidVersion):
                progress.warn(f"{wheel} has no name that pip takes, and is not in the index")
                continue
            digest = digests.of_bytes(wheel.read_bytes())
            projects[project][wheel.name] = f"../../{quote(wheel.name)}#sha256={digest}"
        top = self.folder / INDEX
        pages = {top / name / "index.html": _page(name, links) for name, links in projects.items()}
        pages[top / "index.html"] = _page("Wheels", {n: f"{quote(n)}/" for n in sorted(projects)})
        for path, page in pages.items():
            _update(path, page)
        for path in set(self._pages()) - set(pages):
            path.unlink()
        return [self.folder / name for links in projects.values() for name in links]
