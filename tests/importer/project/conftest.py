from dataclasses import dataclass

import pytest

from hvd_ci.cli.main import run
from hvd_ci.lock.solvers import conda
from hvd_ci.lock.solvers.uv import UvCompile
from hvd_ci.matrix.load import load_matrix
from tests.index_server import index  # noqa: F401


@pytest.fixture
def write(tmp_path):
    def write(files):
        for name, text in files.items():
            (path := tmp_path / "project" / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / "project"

    return write


@dataclass
class Initialised:
    matrix: object
    said: str
    locks: bool

    @property
    def cell(self):
        return self.matrix.baseline


@pytest.fixture
def init(write, index, capsys, monkeypatch, tmp_path):  # noqa: F811
    """Run `init` with real uv, on an index that also stands in for PyTorch's."""
    monkeypatch.setenv("HVD_CI_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(UvCompile, "use_pytorch_index", lambda *_: None)
    monkeypatch.setattr(conda, "needs_python", lambda names: {"six": True, "ffmpeg": False})
    index.add("six", "1.0")

    def init(files):
        folder = write(files)
        assert run(["init", str(folder), "--ci", "none"]) == 0
        said = capsys.readouterr().out
        matrix = load_matrix(folder)
        assert not matrix.warnings
        assert str(folder) not in matrix.path.read_text()
        return Initialised(matrix, said, run(["lock", "--check", "-f", str(folder)]) == 0)

    return init
