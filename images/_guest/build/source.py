from __future__ import annotations
import argparse
import os
import shutil
from pathlib import PurePosixPath
from . import parts
from .common import BUILD, ROOT, SOURCE, load_secrets, read_layer, run, say, unpack
from .download import download
def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser()
    parser.add_argument("--staged", action="store_true", help="a checkout, not a release")
    parser.add_argument("--patch", action="append", default=[])
    options = parser.parse_args(arguments)
    load_secrets()
    say("unpacking Horovod's source")
    if options.staged:
        archive = BUILD / "context/source.tar"
    else:
        locked = read_layer("horovod")
        archive = download("horovod", locked["file"], [locked["sha256"]])
    shutil.rmtree(SOURCE, ignore_errors=True)
    unpack(archive, SOURCE / "whole")
    (tree,) = (SOURCE / "whole").iterdir()
    for patch in options.patch:
        say(f"applying {patch}")
        strictly = ["--strip=1", "--batch", "--forward", "--no-backup-if-mismatch"]
        path = BUILD / "context/patches" / patch
        run([ROOT / "python/bin/patch", *strictly, "--input", path], cwd=tree)
    if options.staged:
        tree.rename(SOURCE / "checkout")
        return 0
    for path in sorted(path for path in tree.rglob("*") if path.is_file()):
        relative = PurePosixPath(path.relative_to(tree))
        for part, wanted in (("native", parts.is_native), ("package", parts.is_packaged)):
            if wanted(relative):
                (SOURCE / part / relative).parent.mkdir(parents=True, exist_ok=True)
                os.link(path, SOURCE / part / relative)
    shutil.rmtree(SOURCE / "whole")
    return 0
