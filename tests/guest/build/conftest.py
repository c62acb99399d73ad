from tests.projects import bare_project  # noqa: F401
