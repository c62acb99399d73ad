from __future__ import annotations
import argparse
import os
import sysconfig
import tempfile
from pathlib import Path
from typing import Any
from . import bytecode
from .common import (
    PYTHON,
    ROOT,
    UV,
    index_url,
    load_secrets,
    open_to_group,
    paths_under,
    read_layer,
    run,
    say,
)
from .cuda_links import link_cuda_libraries, link_driver_stub
from .download_cache import cache_for, is_worth_keeping
from .intel_mpi import link_libfabric
from .uv_cache import keeping_only_wheels
_SETTLED = 1_000_000_000
def settle_dates(folder: Path) -> None:
    for path in paths_under(folder):
        if (
            path.endswith(".h")
            and os.lstat(path).st_mtime != _SETTLED
            and not Path(path).is_symlink()
        ):
            os.utime(path, (_SETTLED, _SETTLED))
def _install(
    packages: list[Any], index: str, layer: Any, options: argparse.Namespace, cache: Path
) -> None:
    command = [UV, "pip", "install", "--no-config", "--python", str(PYTHON)]
    command += ["--no-deps", "--require-hashes", "--cache-dir", str(cache)]
    command += ["--target", str(ROOT / options.target)] if options.target else []
    if index.startswith("pytorch:"):
        command += ["--torch-backend", index.partition(":")[2]]
    elif index:
        command += ["--index", f"{index}={index_url(dict(options.index)[index])}"]
    elif layer["as_of"]:
        command += ["--exclude-newer", layer["as_of"]]
        newer = packages if options.large else []
        command += [f"--exclude-newer-package={each['name']}=false" for each in newer]
    with tempfile.TemporaryDirectory() as scratch:
        lines = (
            f"{each['name']}=={each['version']} "
            + " ".join(f"--hash=sha256:{digest}" for digest in each["sha256"])
            for each in packages
        )
        Path(scratch, "locked.txt").write_text("\n".join(lines))
        command += ["--requirement", f"{scratch}/locked.txt"]
        if layer.get("build_constraints"):
            Path(scratch, "limits.txt").write_text("\n".join(layer["build_constraints"]))
            command += ["--build-constraints", f"{scratch}/limits.txt"]
        env = dict(os.environ)
        if options.large:
            Path(scratch, "setup.cfg").write_text("[bdist_wheel]\ncompression = stored\n")
            env["DIST_EXTRA_CONFIG"] = f"{scratch}/setup.cfg"
        run(command, env=env)
def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser()
    parser.add_argument("layer")
    parser.add_argument("--index", nargs=2, action="append", default=[], metavar=("NAME", "URL"))
    parser.add_argument("--import", dest="imports", action="append", default=[])
    parser.add_argument("--bytecode", action="store_true", help="for all that the layer adds")
    parser.add_argument("--pip", action="store_true", help="bytecode for `pip install`")
    parser.add_argument("--cuda-folder", action="append", default=[], help="from site-packages")
    parser.add_argument("--large", action="store_true", help="a package's own layer")
    parser.add_argument("--driver-stub", action="store_true")
    parser.add_argument("--intel-mpi", action="store_true")
    parser.add_argument("--target", help="a folder of its own, not the cell's Python")
    options = parser.parse_args(arguments)
    load_secrets()
    layer = read_layer(options.layer)
    say(f"installing {len(layer['packages'])} packages")
    folder = ROOT / options.target if options.target else PYTHON.parent.parent
    folder.mkdir(parents=True, exist_ok=True)
    site = Path(sysconfig.get_paths()["platlib"])
    below = set(site.glob("*"))
    groups: dict[tuple[str, bool], list[Any]] = {}
    for package in layer["packages"]:
        built = not package["file"].endswith(".whl")
        keep = built or is_worth_keeping(package)
        groups.setdefault((package.get("index", ""), keep), []).append(package)
    for (index, keep), packages in sorted(groups.items(), key=lambda group: group[0]):
        large = packages if options.large else []
        with cache_for("uv", keep) as cache, keeping_only_wheels(cache, large):
            _install(packages, index, layer, options, cache)
    settle_dates(site)
    for name in options.cuda_folder:
        link_cuda_libraries(ROOT, site, (site / name).resolve())
    if options.driver_stub:
        link_driver_stub(Path("/usr"))
    if options.intel_mpi:
        link_libfabric(folder / "lib")
    bytecode.warm_up(options.imports, options.pip)
    if options.bytecode:
        bytecode.write_all(sorted(set(site.glob("*")) - below))
    open_to_group(folder)
    return 0
