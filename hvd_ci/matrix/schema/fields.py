"""The kinds of value that keys of several sections take."""

from typing import Annotated, Any, TypeVar

from pydantic import BeforeValidator

from hvd_ci.matrix import values
from hvd_ci.matrix.document import is_null
from hvd_ci.matrix.schema.section import Scalar, as_choices, as_list, one_of, read_by

T = TypeVar("T")
# In both, one value stands for a list of one. `none` is an empty setting, but a value of an axis.
OneOrMany = Annotated[tuple[T, ...], BeforeValidator(as_list)]
Choices = Annotated[tuple[T, ...], BeforeValidator(as_choices)]


def or_none(reader: Any) -> Any:
    return lambda value: None if is_null(value) else reader(value)


def as_mapping(value: object) -> object:
    return {} if is_null(value) else value


def _env(value: object) -> object:
    """Read a mapping, or Compose's list of NAME=VALUE."""
    items = value if isinstance(value, list) else [value]
    if all(isinstance(item, str) and "=" in item for item in items):
        return dict(str(item).split("=", 1) for item in items)
    return as_mapping(value)


Name = Annotated[str, read_by(values.name, str | float)]
Flag = Annotated[bool, read_by(values.boolean, bool)]
Prose = Annotated[str, read_by(values.prose)]
Path = Annotated[str, read_by(values.path)]
Script = Annotated[str | None, read_by(values.script)]
Size = Annotated[int | None, read_by(values.size, str | int)]
Gpus = Annotated[int | None, read_by(values.whole_number(0, 1024), int)]
Label = Annotated[str, read_by(values.label)]
Requirements = OneOrMany[Annotated[str, read_by(values.requirement)]]
Entries = OneOrMany[Annotated[str, read_by(values.entry)]]
Env = Annotated[
    dict[
        Annotated[str, read_by(values.variable)],
        Annotated[str, read_by(values.verbatim, Scalar | bool)],
    ],
    BeforeValidator(_env),
]
Platforms = OneOrMany[Annotated[Any, one_of(("x86_64", "aarch64"))]]
