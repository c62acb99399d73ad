"""Which cells get the keras-3 patch. tests/real/keras_3 tests what it does."""

import pytest

from tests.projects import Project


@pytest.mark.parametrize(
    ("cell", "patched"),
    [
        ("horovod: 0.28.0, tensorflow: 2.16.1", True),
        ("horovod: 0.28.1, tensorflow: 2.22.1", True),
        ("horovod: 0.28.1, tensorflow: nightly", True),
        ("horovod: 0.28.1, tensorflow: 2.18.1, device: gpu", True),
        ("horovod: 0.28.1, tensorflow: 2.15.1", False),
        ("horovod: 0.28.1, torch: 2.5.1", False),
        ("horovod: 0.28.1, tensorflow: 2.16.2, ignore-rules: keras-3", False),
        ("horovod: {path: horovod-src}, tensorflow: 2.16.2", False),
    ],
)
def test_releases_get_it_from_tensorflow_2_16(tmp_path, cell, patched):
    project = Project(tmp_path)
    project.checkout()
    (found,) = project.matrix(f"baseline: {{python: '3.11', {cell}}}").cells
    assert ("keras-3" in found.all_patches) is patched
