"""What a step leaves in the download cache, with real uv."""

import json
import subprocess
import sys
import tarfile
import zipfile

import pytest
from uv import find_uv_bin

from hvd_ci.guest.build import keeping, uv_cache
from tests.index_server import index  # noqa: F401

BACKEND = """
import shutil
def build_wheel(folder, *_, **__):
    shutil.copy("large-1.0-py3-none-any.whl", folder)
    return "large-1.0-py3-none-any.whl"
"""


def test_in_a_container_a_download_is_kept_from_its_second_use(tmp_path, monkeypatch):
    monkeypatch.setattr(keeping, "ON_HOST", False)
    monkeypatch.setattr(keeping, "ROOT", tmp_path)
    monkeypatch.setattr(keeping, "downloads", lambda name: tmp_path / "kept" / name)
    lasted = []
    for _ in range(3):
        with keeping.cache_for("uv", keeping.is_worth_keeping({"file": "a.whl"})) as cache:
            cache.mkdir(exist_ok=True)
        lasted.append(cache.exists())
    assert lasted == [False, True, True]


@pytest.mark.parametrize(("unpacked", "copies"), [(True, 2), (False, 1)])
def test_of_a_source_package_only_its_wheel_stays(index, tmp_path, unpacked, copies):  # noqa: F811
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

    cache = tmp_path / "downloads/uv"
    for target in (tmp_path / "first", tmp_path / "second"):
        argv = [find_uv_bin(), "pip", "install", f"--python={sys.executable}", "large==1.0"]
        package = {"name": "large", "version": "1.0", "file": archive.name}
        with uv_cache.keeping_only_wheels(cache, [package], unpacked):
            subprocess.run([*argv, f"--cache-dir={cache}", f"--target={target}"], check=True)
        assert (target / "ballast").exists()
        large = [p for p in cache.rglob("*") if p.is_file() and p.stat().st_size >= 10**6]
        assert len({path.stat().st_ino for path in large}) == copies
