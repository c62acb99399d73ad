from tests.runner.conftest import real_project  # noqa: F401

collect_ignore = ["first", "second"]
