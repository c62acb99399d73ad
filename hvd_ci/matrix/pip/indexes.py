"""Tell the indexes that a project names, and that a cell can use without being told more."""

import re
from urllib.parse import urlsplit


def same_index(one: str, other: str) -> bool:
    return one.rstrip("/") == other.rstrip("/")


def is_pypi(url: str) -> bool:
    from pypi_simple import PYPI_SIMPLE_ENDPOINT

    return same_index(url, PYPI_SIMPLE_ENDPOINT)


def pytorch_build(url: str) -> str | None:
    """Return the build, such as cpu, of an address on PyTorch's index of releases.

    The page that lists every build gives an empty name, and any other address None.
    """
    parts = urlsplit(url)
    page = re.fullmatch(
        r"/whl(?:/(cpu|cu\d+|rocm[\d.]+|xpu))?(/torch(_stable\.html)?)?/?", parts.path
    )
    return page[1] or "" if page and (parts.hostname or "").endswith(".pytorch.org") else None
