"""`build --rebuild` uses nothing stored, replaces it, and loses nothing when it fails."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import pytest

from hvd_ci.build.store import Store
from hvd_ci.cli.main import run
from hvd_ci.engines import ccache
from hvd_ci.engines.log import StepFailed
from hvd_ci.support.files import cache_folder, write_atomically
from tests.host_images import CELL, SITE, root_of

TWO = CELL + "\ncells: [{}, {name: other, pip: [six==1.16.0]}]"


def command(host, capsys, *arguments):
    capsys.readouterr()
    assert run(["build", "--engine=host", "--json", "-f", str(host.project.path), *arguments]) == 0
    return json.loads(capsys.readouterr().out)


def inode(image):
    return (root_of(image) / SITE / "torch/__init__.py").stat().st_ino


def test_cells_are_built_again_and_share_one_compile(host, capsys):
    host.project.matrix(TWO)
    before = command(host, capsys)
    host.steps.ran.clear()
    planned = command(host, capsys, "--rebuild", "--dry-run")
    assert [(p["status"], p["compiled"]) for p in planned] == [
        ("would-build", ["torch"]),
        ("would-build", []),
    ]
    assert not host.steps.ran
    after = command(host, capsys, "--rebuild")
    assert [(r["status"], r["compiled"]) for r in after] == [("built", ["torch"]), ("built", [])]
    assert [r["image"] for r in after] == [r["image"] for r in before]
    assert [r["status"] for r in command(host, capsys)] == ["cached", "cached"]


def test_it_sees_nothing_stored_and_replaces_it(host):
    old = inode(host.build().image)
    write_atomically(ccache.folder() / "ab/object", "old")
    seen = []

    def hook(program, env, root, log):
        if program == "builders.horovod.guest.compile":
            seen.append(list(Path(env["HVD_CI_CCACHE"]).iterdir()))
            write_atomically(Path(env["HVD_CI_CCACHE"], "ab/object"), "new")
            (root / "build/extensions/torch/library.so").write_text("new")

    host.steps.hook = hook
    new = inode(host.build(rebuild=True).image)
    assert seen == [[]]
    assert new != old
    assert (ccache.folder() / "ab/object").read_text() == "new"
    assert [path.read_text() for path in Store().folder.glob("*/content/library.so")] == ["new"]
    assert inode(host.build(CELL.replace("}", ", pip: [six==1.16.0]}")).image) == new
    assert len(list(cache_folder().glob("downloads/uv/archive-v0/*"))) == 1
    assert not list(cache_folder().glob("rebuilds/*"))


@pytest.mark.parametrize("at", ["build.install", "builders.horovod.guest.compile", "probe"])
def test_a_failure_keeps_the_image_the_extension_and_the_downloads(host, at):
    def hook(program, env, root, log):
        if program == at:
            raise StepFailed(log.path, log.step, 1)

    first = host.build()
    old = inode(first.image)
    host.steps.hook = hook
    failed = host.build(rebuild=True)
    assert (failed.status, failed.image) == ("failed", None)
    host.steps.hook = lambda *_: None
    assert (host.build().status, inode(first.image)) == ("cached", old)
    other = host.build(CELL.replace("}", ", pip: [six==1.16.0]}"))
    assert (other.compiled, inode(other.image)) == ((), old)


def test_the_old_image_comes_back_after_kill_9(host):
    image = host.build().image
    script = f"""
import os, pathlib
from hvd_ci.engines.host import images
root = pathlib.Path({str(root_of(image))!r})
with images.set_aside(root, print):
    (root / "half-built").mkdir(parents=True)
    os.kill(os.getpid(), 9)
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == -9
    assert not Path(image).exists()
    assert host.build().status == "cached"
    assert host.run(image, "value") == "1"


def test_it_waits_for_a_launch_in_the_image(host):
    process, _ = host.start(host.build().image, "sleep 600")
    with ThreadPoolExecutor() as pool:
        try:
            rebuilding = pool.submit(host.build, rebuild=True)
            assert not wait([rebuilding], timeout=2).done
        finally:
            process.close()
    assert rebuilding.result().status == "built"


def test_it_cannot_go_with_handed_over_digests(host, monkeypatch, capsys):
    host.project.matrix(CELL)
    monkeypatch.setenv("HVD_CI_DIGESTS", "built.json")
    assert run(["build", "--rebuild", "--engine=host", "-f", str(host.project.path)]) == 2
    assert "Unset HVD_CI_DIGESTS" in capsys.readouterr().err
