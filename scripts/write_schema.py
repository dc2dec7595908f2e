"""Write the JSON schema of the Decision to docs/. A test checks that it is current."""

import json
from pathlib import Path

from models.decision.results.decision import Decision

VERSION = Decision.model_fields["schema_version"].default
SCHEMA = Path(__file__).resolve().parents[1] / "docs" / f"decision-{VERSION}.schema.json"


def schema_text() -> str:
    schema = Decision.model_json_schema(mode="serialization")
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
