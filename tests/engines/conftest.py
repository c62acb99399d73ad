import pytest

from tests.container_engines import engine, log, tiny  # noqa: F401
from tests.host_images import host  # noqa: F401
from tests.projects import bare_project, project  # noqa: F401
from tests.registry_server import private_registry, registry  # noqa: F401


@pytest.fixture
def sparing(engine, tmp_path):  # noqa: F811
    """An engine whose rebuilds leave the layers of real cells in use."""
    if engine.name == "podman":
        engine._builder._folder = tmp_path / "buildah"
    return engine
