"""The JSON Schema for editors: `python -m hvd_ci.matrix.json_schema [MATRIX]` prints it."""

import json
import sys
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from hvd_ci.matrix.expand.catalog import builtin_catalog
from hvd_ci.matrix.model import Catalog
from hvd_ci.matrix.schema.matrix_format import CellSection, MatrixSection
from hvd_ci.matrix.schema.rule_format import ConditionSection, ExclusionSection
from hvd_ci.matrix.schema.section import as_choices
from hvd_ci.support.errors import BadInput

_PATTERN = "A version, a range, nightly, any or none."
_AXIS_VALUES = {
    CellSection: "A release, nightly, none, existing, a whole requirement, or a path or git ref.",
    ConditionSection: _PATTERN,
    ExclusionSection: _PATTERN,
}


class _EditorSchema(GenerateJsonSchema):
    """Generates a schema that allows what the reader does, such as one value for a list."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def get_union_of_schemas(self, schemas: list[JsonSchemaValue]) -> JsonSchemaValue:
        if all(list(each) == ["type"] for each in schemas):
            names = [name for each in schemas for name in as_choices(each["type"])]
            return {"type": names}
        return super().get_union_of_schemas(schemas)

    def tuple_schema(self, schema: core_schema.TupleSchema) -> JsonSchemaValue:
        several = super().tuple_schema(schema)
        return {"anyOf": [several["items"], several]}

    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        section = schema["cls"]
        generated = super().model_schema(schema)
        return {
            "type": "object",
            "description": generated["description"],
            "properties": {key: generated["properties"][key] for key in section.known()},
            "patternProperties": {"^x-": {}},
            "additionalProperties": False,
            **({"required": list(section.required)} if section.required else {}),
        }


def _within(**keys: JsonSchemaValue) -> JsonSchemaValue:
    """Apply a schema to each of these keys, whether it has one section or a list of them."""
    return {"properties": {key: {**each, "items": each} for key, each in keys.items()}}


def json_schema(catalog: Catalog | None = None) -> dict[str, Any]:
    """Return the schema of any matrix, or with a `catalog` of one with just those packages."""
    schema = MatrixSection.model_json_schema(schema_generator=_EditorSchema)
    one = {"type": ["string", "number", "object", "null"]}
    value = {"anyOf": [one, {"type": "array", "items": one}]}
    closed = {}
    for section, description in _AXIS_VALUES.items():
        definition = schema["$defs"][section.__name__]
        axes = {**value, "description": description}
        definition["properties"].update(dict.fromkeys((catalog or builtin_catalog()).kinds, axes))
        if not catalog:
            definition["additionalProperties"] = value
            known = {"anyOf": [{"enum": list(definition["properties"])}, {"pattern": "^x-"}]}
            schema["$defs"][f"{section.__name__}Keys"] = {"propertyNames": known}
            closed[section] = {"$ref": f"#/$defs/{section.__name__}Keys"}
    if closed:
        # A schema cannot know the names under `packages`, so then any key may be one.
        cell, condition = closed[CellSection], closed[ConditionSection]
        schema["if"] = {"required": ["packages"]}
        schema["else"] = _within(
            baseline=cell,
            cells=cell,
            exclude=closed[ExclusionSection],
            suites=_within(when=condition, unless=condition),
            rules=_within(when=condition, unless=condition),
        )
    return {"$schema": _EditorSchema.schema_dialect, "title": "hvd-ci matrix", **schema}


if __name__ == "__main__":
    from hvd_ci.matrix.load import load_matrix

    try:
        own = load_matrix(sys.argv[1]).catalog if sys.argv[1:] else None
    except BadInput as error:
        sys.exit(f"error: {error}")
    print(json.dumps(json_schema(own), indent=2))
