"""Whatever is damaged in the cache is made again."""

import base64
import hashlib
import json
import subprocess

import pytest

from hvd_ci.build import history
from hvd_ci.cli.main import run
from hvd_ci.engines.oci import containers
from hvd_ci.lock.download_cache import DownloadCache
from hvd_ci.support.files import cache_folder, remove_tree, write_atomically
from hvd_ci.upgrade.search import Trial
from hvd_ci.upgrade.trials import Judge
from tests.host_images import CELL, SITE, root_of
from tests.projects import horovod_files


def become_folder(path):
    remove_tree(path)
    (path / "inner").mkdir(parents=True)


def become(content):
    def damage(path):
        if path.is_dir():
            remove_tree(path)
        path.write_bytes(content)

    return damage


DAMAGES = {
    "empty": become(b""),
    "garbage": become(b"\xff\0{"),
    "a list": become(b"[1]"),
    "other keys": become(b'{"env": 3, "inputs": []}'),
    "a folder": become_folder,
}
damages = pytest.mark.parametrize("damage", DAMAGES.values(), ids=DAMAGES)


def rewrite_tag(image, change):
    path = root_of(image) / "tag.json"
    path.write_text(json.dumps(change(json.loads(path.read_text()))))


@damages
def test_a_damaged_tag(host, damage):
    damage(root_of(host.build().image) / "tag.json")
    result = host.build()
    assert (result.status, result.compiled) == ("built", ())
    assert host.run(result.image, "value") == "1"


def test_a_tag_of_the_right_shape_with_other_values(host):
    rewrite_tag(host.build().image, lambda tag: {**tag, "env": {}})
    assert host.run(host.build().image, "value") == "1"


@pytest.mark.parametrize("released", [False, True])
def test_an_edit_that_reached_an_image_and_its_download(host, released):
    image = host.build().image
    if released:
        rewrite_tag(image, lambda tag: {"cell": tag["cell"], "env": tag["env"]})
        remove_tree(cache_folder() / "downloads/stamps")
    with (root_of(image) / SITE / "torch/__init__.py").open("a") as file:
        file.write("VALUE = 22\n")
    assert host.build().status == "built"
    assert host.run(image, "value") == "1"


def test_running_an_images_python_directly_does_not_spoil_it(host):
    image = host.build().image
    subprocess.run([image, "-c", "import torch"], env={}, check=True)
    (bytecode,) = (root_of(image) / SITE).glob("torch/__pycache__/*")
    bytecode.write_bytes(bytecode.read_bytes()[:20])
    assert host.build().status == "cached"
    assert host.run(image, "value") == "1"


@pytest.mark.parametrize(
    "damage", [DAMAGES["garbage"], DAMAGES["a folder"]], ids=["file", "folder"]
)
@pytest.mark.parametrize("depth", [1, 2, 3])
def test_everything_at_one_depth_of_the_cache(host, damage, depth, monkeypatch):
    monkeypatch.setenv("HVD_CI_ISOLATION", "copy")
    host.run(host.build().image, "value")
    options = ["--engine=host", "-f", str(host.project.path)]
    for words in (["build", "--dry-run"], ["clean"], ["build"], ["build", "--rebuild"]):
        for path in list(cache_folder().glob("/".join("*" * depth))):
            if ".damaged-" not in str(path):
                damage(path)
        assert run([*words, *options]) == 0
        assert host.run(host.build().image, "value") == "1"
        assert [note.image for note in history.notes()] == [host.build().image]


def test_a_cache_that_is_a_file_gets_a_remedy(host, capsys):
    host.project.matrix(CELL)
    cache_folder().write_text("mine")
    assert run(["build", "--engine=host", "-f", str(host.project.path)]) == 3
    assert "Set HVD_CI_CACHE" in capsys.readouterr().err


@pytest.mark.parametrize("changed", [False, True])
def test_a_download_with_no_stamp_is_held_to_its_own_hashes(project, changed):
    (recipe,) = project.recipes(CELL)
    folder, digest = cache_folder() / "downloads", hashlib.sha256(b"good").digest()
    python = recipe.lock.conda["python"][0]
    conda = folder / "conda" / f"{python.name}-{python.version}-{python.build}"
    paths = [{"_path": "a.py", "path_type": "hardlink", "sha256": digest.hex()}]
    write_atomically(conda / "info/paths.json", json.dumps({"paths": paths}))
    wheel, record = folder / "uv/archive-v0/x", "torch-2.0.0.dist-info/RECORD"
    listed = base64.urlsafe_b64encode(digest).decode().rstrip("=")
    write_atomically(wheel / record, f"a.py,sha256={listed},4\n{record},,\n")
    for entry in (conda, wheel):
        (entry / "a.py").write_text("evil" if changed else "good")
    DownloadCache(folder).check(recipe.lock)
    assert (conda.exists(), wheel.exists()) == (not changed, not changed)


@damages
def test_a_damaged_passwd(project, damage):
    good = containers.passwd().read_text()
    damage(containers.passwd())
    assert containers.passwd().read_text() == good


@pytest.mark.parametrize("text", ["", "3", "[]", "{}", '["fine", ""]', '["bad", 3]', '"go"'])
def test_a_damaged_verdict_is_not_recalled(project, text, tmp_path):
    judge, path = Judge(project.matrix(CELL), None, (), None), tmp_path / "verdict"
    path.write_text(text)
    assert judge._recall(path) is None
    path.write_text('["bad", "why"]')
    assert judge._recall(path) == Trial("bad", "why")


@pytest.mark.parametrize("name", ["horovod/__init__.py", ".git/HEAD", ".git/hvd-ci-commit", ""])
def test_a_damaged_clone(project, name):
    source = project.checkout()
    for words in ("init -qb main", "add .", "-c user.name=a -c user.email=a@b commit -qm first"):
        subprocess.run(["git", *words.split()], cwd=source, check=True)
    text = CELL.replace("}", ", horovod: {git: ./horovod-src, ref: main}}")
    good = horovod_files(project.recipes(text)[0])
    (clone,) = cache_folder().glob("git/*")
    DAMAGES["garbage"](clone / name)
    assert horovod_files(project.recipes(text)[0]) == good
    DAMAGES["garbage"](clone / name)
    assert run(["lock", "--upgrade", "-f", str(project.path)]) == 0
