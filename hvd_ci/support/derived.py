"""Keep in the cache what every command would otherwise work out again from hvd-ci's own files."""

import hashlib
import pickle
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar, cast

from hvd_ci.support import sealed
from hvd_ci.support.errors import HvdCiError
from hvd_ci.support.files import cache_folder

T = TypeVar("T")


def derived(inputs: Iterable[Path | str], derive: Callable[[], T]) -> T:
    """Return what `derive` gives. `inputs` are all the files and texts that decide it, code too."""
    digest = hashlib.sha256(sys.version.encode())
    for each in inputs:
        content = each.read_bytes() if isinstance(each, Path) else ascii(each).encode()
        digest.update(b"%d %b" % (len(content), content))
    path = cache_folder() / "derived" / digest.hexdigest()
    if (stored := sealed.read(path)) is not None:
        return cast("T", pickle.loads(stored))
    value = derive()
    with suppress(OSError, HvdCiError):  # A command that only reads needs no cache.
        sealed.write(path, pickle.dumps(value))
    return value
