"""Jinja for every generated file. A project's templates/ overrides a file or a block."""

import inspect
import marshal
from functools import cache
from pathlib import Path
from typing import Any

import jinja2

from hvd_ci.support.derived import derived
from hvd_ci.support.files import TEMPLATES


class _Environment(jinja2.Environment):
    """Compiles each template once, since that takes longer than all that a warm run renders."""

    def compile(self, source: Any, *place: Any, **options: Any) -> Any:
        compile_now = super().compile
        # Jinja applies a filter to a constant as it compiles.
        ours = (each for each in self.filters.values() if each.__module__.startswith("hvd_ci."))
        code = sorted({Path(__file__), *(Path(inspect.getfile(each)) for each in ours)})
        given = repr((jinja2.__version__, source, place, options, *self.filters))
        return marshal.loads(
            derived([*code, given], lambda: marshal.dumps(compile_now(source, *place, **options)))
        )


@cache
def environment(project: Path | None = None) -> jinja2.Environment:
    """Return the Jinja environment. An override finds the file it replaces as `builtin/NAME`."""
    builtin = jinja2.FileSystemLoader(TEMPLATES)
    own = [jinja2.FileSystemLoader(project / "templates")] if project else []
    return _Environment(
        loader=jinja2.ChoiceLoader([*own, builtin, jinja2.PrefixLoader({"builtin": builtin})]),
        undefined=jinja2.StrictUndefined,
        autoescape=lambda name: name is not None and ".html" in name,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
