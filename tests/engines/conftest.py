from tests.host_images import host  # noqa: F401
from tests.projects import bare_project, project  # noqa: F401
from tests.registry_server import private_registry, registry  # noqa: F401
