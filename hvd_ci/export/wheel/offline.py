"""What a machine with no network needs to check a wheel: the checker, and a few small packages."""

import io
import json
import sys
import zipfile
from collections.abc import Collection
from pathlib import Path

from hvd_ci.engines.log import BuildLog
from hvd_ci.export.wheel.packing import member
from hvd_ci.matrix.model import Matrix
from hvd_ci.recipe.recipe import Recipe
from hvd_ci.sources.exported import CHECKER_MARK, OFFLINE
from hvd_ci.support import processes, settings
from hvd_ci.support.files import GUEST, PACKAGES, cache_folder

# The zip file has hvd-ci's own layout under this name, so that relative imports work in it.
_TOP = "hvd_ci_checker"
_ENTRY = f"""\
import sys
from {_TOP}.guest.wheels.checker.main import main
sys.exit(main(sys.argv[1:]))
"""


def checker() -> bytes:
    """Return the checker as a zip file that Python runs."""
    sources = [GUEST / "allreduce.py", GUEST / "processes.py"]
    sources += [*GUEST.glob("wheels/checker/*.py"), *PACKAGES.glob("*/checks.py")]
    files = {Path("__main__.py"): _ENTRY.encode()}
    for source in sources:
        path = _TOP / source.relative_to(GUEST.parent)
        files[path] = source.read_bytes()
        for folder in path.parents[:-1]:
            files.setdefault(folder / "__init__.py", b"")
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for path, content in sorted(files.items()):
            archive.writestr(member(path.as_posix()), content)
    return CHECKER_MARK + packed.getvalue()


def fetch_small(
    matrix: Matrix, recipe: Recipe, names: Collection[str], wheel: Path, log: BuildLog
) -> list[str]:
    """Download the locked wheels of `names` and pip to where the checker looks. Return notes."""
    folder = wheel.parent / OFFLINE / wheel.name.split("-")[2]
    folder.mkdir(parents=True)
    urls = {index.name: index.url for index in matrix.indexes_for(recipe.cell)}
    locked = {
        each.name: json.dumps({**each.model_dump(), "url": urls.get(each.index, "")})
        for each in recipe.lock.packages
        if each.name in (*names, "pip") and each.file.endswith(".whl")
    }
    with processes.private_folders() as private:
        env = {**settings.network_environment(), **private}
        env["HVD_CI_DOWNLOADS"] = str(cache_folder() / "downloads")
        argv = [sys.executable, str(GUEST / "run.py"), "wheels.fetch", str(folder)]
        log.run([*argv, *locked.values()], env, folder)
    lacking = ", ".join(name for name in names if name not in locked)
    return [f"offline/ lacks {lacking}, of which the lock has no wheel"] if lacking else []
