from tests.export.runtime_images import shipper  # noqa: F401
from tests.registry_server import private_registry, registry  # noqa: F401
