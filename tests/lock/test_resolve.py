"""Real uv against an index on loopback."""

import json
import os
import subprocess
import sys

import pytest
from uv import find_uv_bin

from hvd_ci.cli.main import run
from hvd_ci.lock.locker import Locker
from hvd_ci.recipe.images import images_dir
from hvd_ci.support import settings
from hvd_ci.support.errors import Failed, Unavailable
from hvd_ci.support.files import GUEST
from hvd_ci.support.redaction import redact
from tests.index_server import PYTHON, serving


def cell(extra="", torch="2.3.0"):
    return f"baseline: {{python: '{PYTHON}', torch: {torch}, {extra}}}"


@pytest.fixture
def torch(index):
    index.add("torch", "2.3.0", "2024-04-24", requires=["sympy", "nvidia_cublas"])
    index.add("nvidia_cublas", "1.0")
    index.add("sympy", "1.0", "2024-04-30")
    index.add("sympy", "2.0", "2025-01-01")
    return index


@pytest.mark.parametrize(
    ("setting", "sympy"), [("", "1.0"), ("as-of: none", "2.0"), ("as-of: 2025-01-01", "2.0")]
)
def test_a_cell_gets_the_dependencies_of_its_day(bare_project, torch, setting, sympy):
    (recipe,) = bare_project.recipes(cell(setting))
    assert recipe.packages["sympy"] == sympy


def test_a_lock_has_hashes_and_layers_but_no_url_or_password(bare_project, torch, monkeypatch):
    monkeypatch.setenv("UV_DEFAULT_INDEX", torch.url.replace("//", "//user:hunter2@"))
    (recipe,) = bare_project.recipes(cell())
    layers = {package.name: package.layer for package in recipe.lock.packages}
    assert (layers["torch"], layers["nvidia-cublas"]) == ("torch", "torch-math")
    assert (
        json.loads(recipe.lock_path.read_text())["horovod"]["sha256"]
        == torch.pages["horovod"][1]["hashes"]["sha256"]
    )
    images_dir.update(bare_project.matrix())
    text = "".join(p.read_text() for p in (bare_project.images / recipe.cell.name).iterdir())
    assert torch.pages["torch"][0]["hashes"]["sha256"] in text
    assert not any(secret in text for secret in ("127.0.0.1", "hunter2", "://"))


def test_a_package_goes_to_its_named_index(bare_project, torch):
    with serving() as other:
        other.add("torch", "2.9.0.dev1", requires=["sympy"])
        other.add("sympy", "666")
        indexes = f"\nindexes: {{nightlies: {{url: '{other.url}', packages: [torch]}}}}"
        (recipe,) = bare_project.recipes(cell(torch="nightly") + indexes)
    assert (recipe.packages["torch"], recipe.packages["sympy"]) == ("2.9.0.dev1", "2.0")
    assert [(p.name, p.index) for p in recipe.lock.packages if p.index] == [("torch", "nightlies")]
    assert recipe.lock_path.name in recipe.lock_path.with_name(".gitignore").read_text()


def test_a_nightly_is_resolved_afresh_and_must_be_one(bare_project, torch):
    with pytest.raises(Unavailable, match="no nightly of torch"):
        bare_project.recipes(cell(torch="nightly"))
    for version in ("2.9.0.dev1", "2.9.0.dev2"):
        torch.add("torch", version)
        assert bare_project.recipes()[0].packages["torch"] == version


def test_a_conflict_is_explained_and_the_old_lock_stays(bare_project, torch):
    (recipe,) = bare_project.recipes(cell())
    before = recipe.lock_path.read_bytes()
    with pytest.raises(Failed, match=r"(?s)do not resolve.*sympy"):
        bare_project.recipes(cell("constraints: [sympy>5]"))
    assert recipe.lock_path.read_bytes() == before


def test_a_passing_fault_is_retried_and_a_lasting_one_exits_3(bare_project, torch, capsys):
    torch.outage = 1
    assert bare_project.recipes(cell())
    torch.outage = 10**6
    bare_project.write("matrix.yaml", cell("pip: [more]"))
    assert run(["lock", "-f", str(bare_project.path)]) == 3
    assert "does not answer" in capsys.readouterr().out


def test_a_download_with_another_hash_is_not_installed(bare_project, torch, tmp_path):
    (recipe,) = bare_project.recipes(cell())
    root = tmp_path / "root"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", root / "python"], check=True)
    (root / "build/layers").mkdir(parents=True)

    def install(name):
        packages = [p.model_dump() for p in recipe.lock.packages if p.name == name]
        (root / "build/layers/x.json").write_text(json.dumps({"packages": packages, "as_of": None}))
        env = {**os.environ, "UV": find_uv_bin(), "HVD_CI_DOWNLOADS": str(tmp_path / "downloads")}
        argv = [sys.executable, GUEST / "run.py", "build.install", "x", f"--import={name}"]
        return subprocess.run(argv, cwd=root, env=env, capture_output=True, text=True)

    assert install("sympy").returncode == 0
    torch.add("torch", "2.3.0", requires=["tampered"])
    del torch.pages["torch"][1:]
    assert "Hash mismatch" in install("torch").stderr
    assert not list(root.rglob("torch.py"))


def test_two_builds_of_one_framework_are_refused(bare_project, torch):
    torch.add("tensorflow_cpu", "2.18.0")
    torch.add("tensorflow", "2.18.0")
    torch.add("tensorflow_text", "1.0", requires=["tensorflow"])
    with pytest.raises(Failed, match="tensorflow: tensorflow==VERSION"):
        bare_project.recipes(cell("tensorflow: tensorflow-cpu==2.18.0, pip: [tensorflow-text]"))


def test_an_index_that_answers_nonsense_exits_3(bare_project, torch):
    torch.pages["horovod"] = [{"no": "filename"}]
    bare_project.write("matrix.yaml", cell())
    assert run(["lock", "-f", str(bare_project.path)]) == 3
    assert run(["build", "--dry-run", "--engine=host", "-f", str(bare_project.path)]) == 3


@pytest.mark.parametrize(
    "said", ["https://me@example.com:s3cretT0ken@example.com/x", "url: /s3cretT0ken/simple/torch/"]
)
def test_a_mirrors_secrets_are_hidden(said, monkeypatch):
    monkeypatch.setenv("UV_DEFAULT_INDEX", "https://example.com/s3cretT0ken/simple")
    settings.package_index()
    assert "s3cret" not in redact(said)


@pytest.mark.parametrize(("released", "sympy"), [("2025-02-01", "1.0"), ("2025-06-01", "2.0")])
def test_only_a_much_newer_spark_moves_the_date(bare_project, torch, released, sympy):
    for name in ("numpy", "petastorm", "pyarrow", "fsspec"):
        torch.add(name, "1.0")
    torch.add("pyspark", "3.5.1", released, requires=["py4j"])
    torch.add("py4j", "0.10", released)
    (recipe,) = bare_project.recipes(cell("spark: 3.5.1"))
    assert (recipe.packages["sympy"], recipe.packages["py4j"]) == (sympy, "0.10")


def test_a_lock_for_the_other_architecture_has_its_wheels_and_markers(bare_project, index):
    machines = ("x86_64", "aarch64")
    needs = [f"for_{machine}; platform_machine == '{machine}'" for machine in machines]
    for machine in machines:
        index.add(f"for_{machine}", "1.0")
        index.add("native", "1.0", requires=needs, tag=f"py3-none-manylinux2014_{machine}")
    baseline = f"baseline: {{horovod: none, python: '{PYTHON}', pip: [native]}}"
    matrix = bare_project.matrix(f"{baseline}\nplatforms: [x86_64, aarch64]")
    assert run(["lock", "-f", str(matrix.path)]) == 0
    for machine in machines:
        lock = Locker(matrix).current(matrix.cells[0], machine)
        files = {
            package.file for package in lock.packages if package.name.startswith(("for", "na"))
        }
        assert files == {
            f"for_{machine}-1.0-py3-none-any.whl",
            f"native-1.0-py3-none-manylinux2014_{machine}.whl",
        }
