"""What hvd-ci assumes of uv's cache, held to the real uv. Run these after an upgrade of uv."""

import json
import shutil
import subprocess
import sys
import tarfile
import zipfile

import pytest
from uv import find_uv_bin

from hvd_ci.guest.build import uv_cache
from tests.index_server import index  # noqa: F401

BACKEND = """
import shutil
def build_wheel(folder, *_, **__):
    shutil.copy("large-1.0-py3-none-any.whl", folder)
    return "large-1.0-py3-none-any.whl"
"""


@pytest.fixture
def cache(index, tmp_path):  # noqa: F811
    """An empty cache, and an index with the wheel `small` and the source package `large`."""
    index.add("small", "1.0")
    index.add("large", "1.0")
    (source := tmp_path / "large-1.0").mkdir()
    wheel = source / "large-1.0-py3-none-any.whl"
    wheel.write_bytes(index.files[wheel.name])
    with zipfile.ZipFile(wheel, "a") as packed:
        packed.writestr("ballast", bytes(10**6))
    (source / "backend.py").write_text(BACKEND)
    system = {"requires": [], "build-backend": "backend", "backend-path": ["."]}
    lines = (f"{key} = {json.dumps(value)}" for key, value in system.items())
    (source / "pyproject.toml").write_text("\n".join(["[build-system]", *lines]))
    with tarfile.open(archive := tmp_path / "large-1.0.tar.gz", "w:gz") as packed:
        packed.add(source, source.name)
    del index.pages["large"]
    index._put("large", archive.name, archive.read_bytes(), "2020-01-01")
    return tmp_path / "downloads/uv"


def install(cache, target, *arguments):
    argv = [find_uv_bin(), "pip", "install", "--no-config", f"--python={sys.executable}"]
    subprocess.run([*argv, f"--cache-dir={cache}", f"--target={target}", *arguments], check=True)


def releases(cache):
    return {info.stem for w in uv_cache.unpacked_wheels(cache) for info in w.glob("*.dist-info")}


def test_each_kind_of_entry_is_found(cache, tmp_path):
    install(cache, tmp_path / "target", "small", "large")

    assert {*uv_cache.buckets(cache)} == {path for path in cache.iterdir() if path.is_dir()}
    assert releases(cache) == {"small-1.0", "large-1.0"}
    (build,) = uv_cache.builds_of(cache, "large", "1.0")
    assert uv_cache.all_builds(cache) == [build] and any(build.rglob("*.whl"))
    (pages,) = uv_cache.index_pages(cache)
    assert any(pages.rglob("small*"))

    install(cache, tmp_path / "other", str(tmp_path / "large-1.0.tar.gz"))
    assert len(uv_cache.all_builds(cache)) == 2


@pytest.mark.parametrize(
    "entries", [uv_cache.unpacked_wheels, uv_cache.all_builds, uv_cache.index_pages]
)
def test_uv_fetches_again_what_was_evicted(cache, tmp_path, entries):
    install(cache, tmp_path / "first", "small", "large")
    for entry in entries(cache):
        shutil.rmtree(entry)

    install(cache, tmp_path / "second", "small", "large")

    assert (tmp_path / "second/small.py").exists() and (tmp_path / "second/ballast").exists()
    assert entries(cache)


def test_wheels_that_move_with_their_pointers_are_not_fetched_again(cache, tmp_path):
    fresh = tmp_path / "fresh"
    install(fresh, tmp_path / "first", "small")
    files = [path for path in uv_cache.pointers(fresh) if path.is_symlink() or path.is_file()]
    for path in (*uv_cache.unpacked_wheels(fresh), *files, *uv_cache.index_pages(fresh)):
        (target := cache / path.relative_to(fresh)).parent.mkdir(parents=True, exist_ok=True)
        path.rename(target)
    shutil.rmtree(fresh)

    install(cache, tmp_path / "second", "--offline", "small")

    assert (tmp_path / "second/small.py").exists()


def test_a_source_package_is_built_once_and_only_its_wheel_stays(cache, index, tmp_path):  # noqa: F811
    package = {"name": "large", "version": "1.0", "file": "large-1.0.tar.gz"}
    for target in (tmp_path / "first", tmp_path / "second"):
        with uv_cache.keeping_only_wheels(cache, [package]):
            install(cache, target, "--no-deps", "large==1.0")
        assert (target / "ballast").exists()
        large = [p for p in cache.rglob("*") if p.is_file() and p.stat().st_size >= 10**6]
        assert len({path.stat().st_ino for path in large}) == 1
        index.files[package["file"]] = b"this would not build"


def test_a_later_build_of_a_source_package_replaces_the_earlier_one(cache, tmp_path):
    package = {"name": "large", "version": "1.0", "file": "large-1.0.tar.gz"}
    for target in (tmp_path / "first", tmp_path / "second"):
        with uv_cache.keeping_only_wheels(cache, [package]):
            install(cache, target, "--refresh", "--no-deps", "large==1.0")
    assert len(uv_cache.unpacked_wheels(cache)) == 1


def test_a_source_package_is_built_again_once_its_wheel_is_evicted(cache, tmp_path):
    package = {"name": "large", "version": "1.0", "file": "large-1.0.tar.gz"}
    for target in (tmp_path / "first", tmp_path / "second"):
        with uv_cache.keeping_only_wheels(cache, [package]):
            install(cache, target, "--no-deps", "large==1.0")
        assert (target / "ballast").exists()
        (wheel,) = uv_cache.unpacked_wheels(cache)
        shutil.rmtree(wheel)
