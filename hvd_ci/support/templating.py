"""Jinja for every generated file. A project's templates/ overrides a file or a block."""

import hashlib
from contextlib import suppress
from functools import cache
from pathlib import Path

import jinja2
from jinja2.bccache import Bucket

from hvd_ci.support.errors import Unavailable
from hvd_ci.support.files import TEMPLATES, cache_folder, write_atomically


class _Compiled(jinja2.BytecodeCache):
    """Compiling the templates is a sixth of a report's time. A cache that fails is no error."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def load_bytecode(self, bucket: Bucket) -> None:
        path = self.folder / bucket.key
        with suppress(OSError):
            stored = path.read_bytes() if path.is_file() else b""
            seal, _, code = stored.partition(b"\n")
            # Damaged code may well load, and then crash Python or render something else.
            if seal == _seal(bucket, code):
                bucket.bytecode_from_string(code)

    def dump_bytecode(self, bucket: Bucket) -> None:
        path, code = self.folder / bucket.key, bucket.bytecode_to_string()
        with suppress(OSError, Unavailable):
            write_atomically(path, _seal(bucket, code) + b"\n" + code)


def _seal(bucket: Bucket, code: bytes) -> bytes:
    return hashlib.sha256(bucket.key.encode() + code).hexdigest().encode()


@cache
def environment(project: Path | None = None) -> jinja2.Environment:
    """An override reaches the file that it replaces as `builtin/NAME`."""
    builtin = jinja2.FileSystemLoader(TEMPLATES)
    own = [jinja2.FileSystemLoader(project / "templates")] if project else []
    return jinja2.Environment(
        loader=jinja2.ChoiceLoader([*own, builtin, jinja2.PrefixLoader({"builtin": builtin})]),
        bytecode_cache=_Compiled(cache_folder() / "compiled-templates" / jinja2.__version__),
        undefined=jinja2.StrictUndefined,
        autoescape=lambda name: name is not None and ".html" in name,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
