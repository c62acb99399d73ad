from tests.results.conftest import base, eventful, junit, now, report  # noqa: F401
