"""Jinja for every generated file. A project's templates/ overrides a file or a block."""

from functools import cache
from pathlib import Path

import jinja2

from hvd_ci.support.files import TEMPLATES


@cache
def environment(project: Path | None = None) -> jinja2.Environment:
    """Return the Jinja environment. An override finds the file it replaces as `builtin/NAME`."""
    builtin = jinja2.FileSystemLoader(TEMPLATES)
    own = [jinja2.FileSystemLoader(project / "templates")] if project else []
    return jinja2.Environment(
        loader=jinja2.ChoiceLoader([*own, builtin, jinja2.PrefixLoader({"builtin": builtin})]),
        undefined=jinja2.StrictUndefined,
        autoescape=lambda name: name is not None and ".html" in name,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
