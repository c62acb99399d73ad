"""`indexes` and PyTorch's index, for packages that a cell does not name. Real uv, on loopback."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from uv import find_uv_bin

from hvd_ci.cli.main import run
from hvd_ci.lock.solvers.uv import UvCompile
from hvd_ci.matrix.model import Index
from hvd_ci.support.errors import Failed, Unavailable
from hvd_ci.support.files import GUEST, make_folder
from tests.index_server import PYTHON, serving


def matrix(url=None, packages="inner", more="", torch="2.3.0"):
    indexes = f"indexes: {{ours: {{url: '{url}', packages: [{packages}]}}}}" if url else ""
    return f"baseline: {{python: '{PYTHON}', torch: {torch}, {more}}}\n{indexes}"


@pytest.fixture
def ours(index):
    index.add("torch", "2.3.0", requires=["inner"])
    index.add("inner", "666")
    index.add("plain", "1.0")
    with serving() as served:
        served.add("inner", "1.0", "2030-01-01", requires=["plain"])
        served.add("inner", "2.0", "2030-01-01", requires=["plain", "deeper"])
        served.add("deeper", "1.0")
        served.add("plain", "666")
        served.add("unused", "1.0")
        yield served


def from_indexes(recipe):
    return {p.name: (p.version, p.index) for p in recipe.lock.packages if p.index}


def is_current(project, text):
    project.write("matrix.yaml", text)
    return run(["lock", "--check", "-f", str(project.path)]) == 0


def test_indirect_dependencies_are_locked_and_installed_from_their_index(
    bare_project, ours, tmp_path
):
    assert (
        run(
            [
                "render",
                "-f",
                str(bare_project.matrix(matrix(ours.url, "Inner, deeper, unused")).path),
            ]
        )
        == 0
    )
    (recipe,) = bare_project.recipes()
    assert from_indexes(recipe) == {"inner": ("2.0", "ours"), "deeper": ("1.0", "ours")}
    assert recipe.packages["plain"] == "1.0"
    assert "127.0.0.1" not in recipe.lock_path.read_text()
    assert run(["render", "--check", "-f", str(bare_project.path)]) == 0

    root = tmp_path / "root"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", root / "python"], check=True)
    (root / "build/layers").mkdir(parents=True)
    layer = {"packages": [p.model_dump() for p in recipe.lock.packages if p.index], "as_of": None}
    (root / "build/layers/dependencies.json").write_text(json.dumps(layer))
    command = [w for w in recipe.step("install-dependencies").command if "--import" not in w]
    env = {**os.environ, "UV": find_uv_bin(), "HVD_CI_DOWNLOADS": str(tmp_path / "downloads")}
    subprocess.run([sys.executable, GUEST / "run.py", *command], cwd=root, env=env, check=True)
    assert next(root.rglob("inner.py")).read_text() == "__version__ = '2.0'\n"


@pytest.mark.parametrize(
    "more",
    ["constraints: [inner<2]", "overrides: [inner==1.0]", "pip: [inner], overrides: [inner==1.0]"],
)
def test_a_limit_on_such_a_package_does_not_send_it_elsewhere(bare_project, ours, more):
    (recipe,) = bare_project.recipes(matrix(ours.url, more=more))
    assert from_indexes(recipe) == {"inner": ("1.0", "ours")}
    (locked,) = (p for p in recipe.lock.packages if p.name == "inner")
    assert locked.sha256 == [ours.pages["inner"][0]["hashes"]["sha256"]]


@pytest.mark.parametrize("key", [{"yanked": True}, {"requires-python": ">=4"}])
def test_what_its_index_says_of_a_file_holds(bare_project, ours, key):
    ours.pages["inner"][1].update(key)
    (recipe,) = bare_project.recipes(matrix(ours.url, "inner, deeper"))
    assert from_indexes(recipe) == {"inner": ("1.0", "ours")}


def test_an_index_may_be_a_folder(bare_project, ours, tmp_path):
    file = ours.pages["inner"][0]
    (tmp_path / "simple/inner").mkdir(parents=True)
    (tmp_path / file["filename"]).write_bytes(ours.files[file["filename"]])
    link = f"../../{file['filename']}#sha256={file['hashes']['sha256']}"
    (tmp_path / "simple/inner/index.html").write_text(f'<a href="{link}">{file["filename"]}</a>')
    (recipe,) = bare_project.recipes(matrix((tmp_path / "simple").as_uri()))
    assert from_indexes(recipe) == {"inner": ("1.0", "ours")}


def test_a_namesake_on_the_default_index_never_stands_in(bare_project, ours):
    ours.outage = 10**6
    with pytest.raises(Unavailable, match="does not answer for inner"):
        bare_project.recipes(matrix(ours.url))
    ours.outage = 0
    with pytest.raises(Failed, match="do not resolve"):
        bare_project.recipes(matrix(ours.url, more="constraints: [inner>5]"))
    with serving() as empty, pytest.raises(Failed, match="inner, which the index ours does not"):
        bare_project.recipes(matrix(empty.url))


def test_an_index_that_a_cell_does_not_need_is_not_asked_and_changes_nothing(bare_project, ours):
    (before,) = bare_project.recipes(matrix())
    assert is_current(bare_project, matrix(ours.url, "unused"))
    before.lock_path.unlink()
    ours.outage = 10
    (after,) = bare_project.recipes()
    assert (after.key, ours.outage) == (before.key, 10)


def test_a_lock_is_stale_once_a_package_in_it_is_sent_elsewhere(bare_project, ours):
    bare_project.recipes(matrix())
    assert not is_current(bare_project, matrix(ours.url, "inner, deeper"))
    bare_project.recipes()
    assert is_current(bare_project, matrix(ours.url, "inner, deeper"))
    assert not is_current(bare_project, matrix(f"{ours.url}/other", "inner, deeper"))
    assert not is_current(bare_project, matrix())


def test_what_uv_takes_from_pytorchs_index_is_installed_from_there(
    bare_project, index, monkeypatch
):
    """uv's address of that index is fixed, so an answer in uv's format stands in for it."""
    index.add("torch", "2.7.1", "2025-06-04")
    asked = []

    def answer(uv):
        asked.extend(uv.options)
        hosts = dict.fromkeys(("torch", "triton", "torchnew"), "example.pytorch.org")
        return [
            {
                "name": name,
                "version": "1.0",
                "wheels": [{"url": f"https://{host}/{name}.whl", "hashes": {"sha256": "0"}}],
            }
            for name, host in {**hosts, "sympy": "example.com"}.items()
        ] + [
            {
                "name": "horovod",
                "version": "0.28.1",
                "sdist": {"name": "h.tar.gz", "url": "", "hashes": {"sha256": "0"}},
            }
        ]

    monkeypatch.setattr(UvCompile, "run", answer)
    (recipe,) = bare_project.recipes(matrix(torch="2.7.1+cu118"))
    theirs = dict.fromkeys(("torch", "triton", "torchnew"), ("1.0", "pytorch:cu118"))
    assert from_indexes(recipe) == theirs
    # That index does not say when a file arrived.
    assert "--exclude-newer-package=triton=false" in asked


def test_a_named_index_wins_over_pytorchs(tmp_path, monkeypatch):
    """The first answer stands in for PyTorch's index, and real uv gives the second, offline."""
    with serving() as served:
        served.add("triton", "1.0")
    ((name, content),) = served.files.items()
    digest = served.pages["triton"][0]["hashes"]["sha256"]
    page = make_folder(tmp_path / "simple/triton")
    (page / name).write_bytes(content)
    (page / "index.html").write_text(f'<a href="{name}#sha256={digest}">{name}</a>')
    ours = Index("ours", page.parent.as_uri(), ("triton", "xformers"))
    uv = UvCompile(make_folder(tmp_path / "scratch"), Path(sys.executable), "x86_64", [ours])
    uv.options.append("--offline")
    uv.use_pytorch_index("cu118", ["torch", "triton", "xformers"])
    first, real = [[{"name": "triton"}]], uv._compile
    monkeypatch.setattr(uv, "_compile", lambda: first.pop() if first else real())

    (locked,) = (uv.locked(each, "") for each in uv.run())
    assert (locked.name, locked.index, locked.sha256) == ("triton", "ours", [digest])
