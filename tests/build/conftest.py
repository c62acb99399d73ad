from tests.host_images import host  # noqa: F401
from tests.projects import bare_project, project  # noqa: F401
