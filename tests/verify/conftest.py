from tests.guest.probe.conftest import compile_library  # noqa: F401
