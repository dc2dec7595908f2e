"""Write the JSON schema of the Decision to docs/. A test checks that it is current."""

import json
from pathlib import Path

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core.core_schema import ModelSchema

from models.decision.results.decision import Decision
from scripts.field_notes import field_notes

VERSION = Decision.model_fields["schema_version"].default
SCHEMA = Path(__file__).resolve().parents[1] / "docs" / f"decision-{VERSION}.schema.json"


class _WithFieldNotes(GenerateJsonSchema):
    def model_schema(self, schema: ModelSchema) -> JsonSchemaValue:
        shape, model = super().model_schema(schema), schema["cls"]
        for name, note in field_notes(model).items():
            field = model.model_fields.get(name)
            shape["properties"].get((field and field.serialization_alias) or name, {})["description"] = note
        return shape


def schema_text() -> str:
    schema = Decision.model_json_schema(mode="serialization", schema_generator=_WithFieldNotes)
    # A version may gain keys, so a consumer's copy of its schema must let new ones through.
    for shape in (schema, *schema["$defs"].values()):
        shape.pop("additionalProperties", None)
    head = {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "$id": f"urn:breakeven:decision:{VERSION}",
        "description": "What `breakeven verdict --json` prints. Null is unknown or undefined, never zero.",
    }
    return json.dumps(head | schema, indent=1) + "\n"


if __name__ == "__main__":
    SCHEMA.write_text(schema_text())
