from tests.matrix.conftest import _no_image_override, load  # noqa: F401
