from tests.index_server import index  # noqa: F401
from tests.projects import bare_project, project  # noqa: F401
