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

_ENTRY = b"import sys\nfrom checker.main import main\nsys.exit(main(sys.argv[1:]))\n"


def checker() -> bytes:
    """A zip file that Python runs."""
    sources = {path.name: path for path in (GUEST / "wheels/checker").glob("*.py")}
    sources |= {f"tensors_{path.parent.name}.py": path for path in PACKAGES.glob("*/tensors.py")}
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr(member("__main__.py"), _ENTRY)
        for name, path in sorted(sources.items()):
            archive.writestr(member(f"checker/{name}"), path.read_bytes())
    return CHECKER_MARK + packed.getvalue()


def fetch_small(
    matrix: Matrix, recipe: Recipe, names: Collection[str], wheel: Path, log: BuildLog
) -> list[str]:
    """Put the lock's own files of these, and of pip, where the checker looks. Returns notes."""
    folder = wheel.parent / OFFLINE / wheel.name.split("-")[2]
    folder.mkdir(parents=True)
    urls = {index.name: index.url for index in matrix.indexes}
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
