from textwrap import dedent

import pytest

from hvd_ci.matrix.load import load_matrix
from hvd_ci.support.errors import BadInput


@pytest.fixture(autouse=True)
def _no_image_override(monkeypatch):
    monkeypatch.delenv("HVD_CI_IMAGE", raising=False)


@pytest.fixture(scope="session")
def load(tmp_path_factory):
    """Load a matrix from text. One with no baseline gets a small one at its end."""
    path = tmp_path_factory.mktemp("my prøject") / "matrix.yaml"

    def load(text):
        if isinstance(text, str):
            text = dedent(text).lstrip("\n")
            if "baseline" not in text.lower():
                text += "\nbaseline: {python: 3.8, torch: 2.0.0}\n"
            text = text.encode()
        path.write_bytes(text)
        return load_matrix(path)

    load.path = path
    return load


@pytest.fixture(scope="session")
def mistakes(load):
    def mistakes(text):
        with pytest.raises(BadInput) as raised:
            load(text)
        return str(raised.value).replace(str(load.path), "matrix.yaml")

    return mistakes
