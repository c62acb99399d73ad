import pytest

from hvd_ci.support.errors import Unavailable
from tests.index_server import PYTHON


def test_a_full_disk_is_not_blamed_on_the_requirements(bare_project, index):
    system = 'build-system = {requires = [], build-backend = "backend", backend-path = ["."]}'
    bare_project.write("pyproject.toml", system)
    bare_project.write("backend.py", "open('/dev/full', 'wb', buffering=0).write(b'x')")

    with pytest.raises(Unavailable, match="the disk is full"):
        bare_project.recipes(f"baseline: {{horovod: none, python: '{PYTHON}', pip: [.]}}")
