from tests.ci.conftest import serve, slept  # noqa: F401
from tests.registry_server import private_registry, registry  # noqa: F401
