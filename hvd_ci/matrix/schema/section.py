"""The base of every section: it reads loosely spelt keys, and notes each mistake with its line."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar, Literal, TypeVar

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PlainValidator,
    ValidationError,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    field_validator,
    model_validator,
)
from pydantic_core import PydanticUseDefault

from hvd_ci.matrix import values
from hvd_ci.matrix.axes import PackageAxes
from hvd_ci.matrix.document import Node, Table, is_null
from hvd_ci.matrix.problems import Problems, quoted, suggest

SectionT = TypeVar("SectionT", bound="Section")
# What an editor sees: to its YAML reader an unquoted 3.10 is a number.
Scalar = str | float | None
_HIDDEN = ("line", "lines", "has_mistakes", "by_package")


@dataclass(frozen=True)
class ReadContext:
    """Where a file's mistakes go, and the packages that it may name."""

    problems: Problems
    catalog: PackageAxes


def key_of(field: str) -> str:
    return field.rstrip("_").replace("_", "-")


def read_by(reader: Callable[[object], object], shape: object = str) -> PlainValidator:
    """Read a field with one of `values`. `shape` is what the JSON Schema allows."""
    return PlainValidator(lambda value: reader(value), json_schema_input_type=shape)


def one_of(known: Iterable[str], convert: Callable[[str], object] = str) -> PlainValidator:
    """Read a field that takes one of these keywords."""
    words = tuple(known)
    return read_by(lambda value: convert(values.keyword(value, words)), Literal[words])


def as_list(value: object) -> object:
    if isinstance(value, list):
        return value
    return [] if is_null(value) else [value]


def as_choices(value: object) -> list[Any]:
    if value == []:
        raise ValueError("the list is empty. Give it a value, or remove the key.")
    return value if isinstance(value, list) else [value]


def described(description: str, default: object = ()) -> Any:
    """Return a field with its description for editors."""
    # Defaults are typed values, which the JSON Schema should not show.
    return Field(default_factory=lambda: default, description=description)


class Section(BaseModel):
    """A mapping of the matrix. Reading never raises: what is wrong goes to the `Problems`."""

    model_config = ConfigDict(
        frozen=True,
        alias_generator=key_of,
        defer_build=True,
    )
    required: ClassVar[tuple[str, ...]] = ()
    # Set where each package's axis is a key too. It reads one value of that axis.
    read_axis: ClassVar[Callable[[PackageAxes, str, object], object] | None] = None

    line: int = 1
    # The line of each key, and under "" the section's own.
    lines: dict[str, int] = {}
    # Such a section has defaults in place of its bad values, so no more is concluded from it.
    has_mistakes: bool = False
    by_package: dict[str, tuple[Any, ...]] = {}

    @classmethod
    def read(cls: type[SectionT], node: object, context: ReadContext) -> SectionT:
        return cls.model_validate(node, context=context)

    @classmethod
    @cache
    def known(cls) -> tuple[str, ...]:
        """Return the keys that the section takes."""
        return tuple(key_of(field) for field in cls.model_fields if field not in _HIDDEN)

    @property
    def given(self) -> dict[str, Any]:
        """The fields that the file sets, in the order in which they are declared."""
        wanted = self.model_fields_set.difference(_HIDDEN)
        return {field: value for field, value in vars(self).items() if field in wanted}

    @model_validator(mode="wrap")
    @classmethod
    def _read_keys(
        cls, node: Any, handler: ValidatorFunctionWrapHandler, info: ValidationInfo
    ) -> Any:
        context = context_of(info)
        problems = context.problems
        known = (*(context.catalog.kinds if cls.read_axis else ()), *cls.known())
        before = len(problems.mistakes)
        line = getattr(node, "line", 1)
        given: dict[str, Node] = {}
        if isinstance(node, Table):
            given = cls._known_keys(node, known, context)
        elif not is_null(node):
            problems.add(line, f"expected `key: value` with keys from: {', '.join(known)}.")
        # A misspelt key has been reported already, and is the likely reason for a missing one.
        if len(problems.mistakes) == before:
            for key in cls.required:
                if key not in given:
                    problems.add(line, f"`{key}` is missing. Add it.")
        lines = {"": line, **{key: value.line for key, value in given.items()}}
        axes = [key for key in given if cls.read_axis and key in context.catalog.kinds]
        by_package = {axis: cls._read_choices(axis, given.pop(axis), context) for axis in axes}
        section = handler({**given, "line": line, "lines": lines, "by-package": by_package})
        if len(problems.mistakes) == before:
            return section
        return section.model_copy(update={"has_mistakes": True})

    @classmethod
    def _known_keys(
        cls, table: Table, known: tuple[str, ...], context: ReadContext
    ) -> dict[str, Node]:
        given: dict[str, Node] = {}
        problems = context.problems
        for typed, value in table.items():
            key = values.canonical(typed)
            key = context.catalog.axis_named(key) if cls.read_axis else key
            if key in given:
                problems.add(typed.line, f"duplicate key: {quoted(typed)} is `{key}`. Keep one.")
            elif key in known:
                given[key] = value
            elif not key.startswith("x-"):
                hint = "Put a space after the colon." if ":" in key else suggest(key, known)
                problems.add(typed.line, f"unknown key {quoted(typed[:40])}. {hint}")
        return given

    @classmethod
    def _read_choices(cls, axis: str, node: Node, context: ReadContext) -> tuple[object, ...]:
        assert cls.read_axis
        item, choices = node, []
        try:
            for item in as_choices(node):
                choices.append(cls.read_axis(context.catalog, axis, item))
        except ValueError as error:
            context.problems.add(item.line, f"{axis}: {error}")
        return tuple(choices)

    @field_validator("*", mode="wrap")
    @classmethod
    def _read_value(
        cls, node: Any, handler: ValidatorFunctionWrapHandler, info: ValidationInfo
    ) -> Any:
        try:
            return handler(node)
        except ValidationError as failure:
            key = key_of(info.field_name or "")
            for error in failure.errors(include_url=False):
                line = getattr(error["input"], "line", getattr(node, "line", 1))
                reason = error.get("ctx", {}).get("error", "expected `key: value` entries.")
                context_of(info).problems.add(line, f"{key}: {reason}")
        raise PydanticUseDefault


def context_of(info: ValidationInfo) -> ReadContext:
    assert isinstance(info.context, ReadContext)
    return info.context
