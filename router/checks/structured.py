"""Checks on answers that are JSON."""

import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from router.checks.check_input import NO_EXPECTED, CheckFinding, CheckInput, found, quoted
from router.checks.text import bare
from router.settings.checks import JsonField, JsonSchema

MAX_FAULT_CHARS = 160
_MISSING = object()


class UnusableSchemaError(Exception):
    """The schema itself is at fault, so nothing is known about the answer."""


def _refuse_constant(name: str) -> None:
    raise ValueError(f"{name} is not a JSON value")


def parse_json(text: str) -> Any:
    """Parse JSON as strictly as an application would. Raises ValueError."""
    if text.lstrip().startswith("```"):
        raise ValueError("it is wrapped in a code fence")
    try:
        return json.loads(text, parse_constant=_refuse_constant)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def same_json(one: Any, other: Any, reduced: Callable[[str], str] = str) -> bool:
    """Compare two JSON values, and their texts once `reduced`. 1 equals 1.0, but does not equal true."""
    if isinstance(one, str) and isinstance(other, str):
        return reduced(one) == reduced(other)
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(same_json(one[key], other[key], reduced) for key in one)
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(
            same_json(mine, theirs, reduced) for mine, theirs in zip(one, other, strict=True)
        )
    return isinstance(one, bool) == isinstance(other, bool) and bool(one == other)


def schema_fault(schema: Any, document: Any) -> str | None:
    """Say where and how the document breaks the schema, or return None if it conforms."""
    import jsonschema
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    from router.checks.schema_patterns import PatternError, with_ecma_patterns

    try:
        dialect: Any = jsonschema.validators.validator_for(schema, default=jsonschema.Draft202012Validator)
        dialect.check_schema(schema, format_checker=None)
        # Without `$schema`, a `$ref` to the root keeps this validator and its patterns.
        dialect, schema = with_ecma_patterns(dialect), _without(schema, "$schema")
        # Without a registry of its own, jsonschema fetches any URL that a `$ref` names.
        error = next(dialect(schema, registry=Registry()).iter_errors(document), None)
    except jsonschema.SchemaError as invalid:
        raise UnusableSchemaError(f"the schema is invalid: {invalid.message[:MAX_FAULT_CHARS]}") from None
    except PatternError as invalid:
        raise UnusableSchemaError(f"the schema is invalid: {invalid!s:.{MAX_FAULT_CHARS}}") from None
    except Unresolvable as missing:
        raise UnusableSchemaError(f"a $ref leads outside the schema: {quoted(missing.ref)}") from None
    except (TypeError, AttributeError, RecursionError):
        raise UnusableSchemaError("the schema is malformed, or refers to itself without end") from None
    return None if error is None else f"{error.json_path}: {error.message}"[:MAX_FAULT_CHARS]


def _without(schema: Any, key: str) -> Any:
    return (
        {name: value for name, value in schema.items() if name != key} if isinstance(schema, dict) else schema
    )


def json_schema(check: JsonSchema, case: CheckInput) -> CheckFinding:
    schema = case.request.json_schema if check.schema_ is None else check.schema_
    if schema is None:
        return CheckFinding("irrelevant", "neither the check nor the request has a schema")
    if case.reply.tool_calls and case.request.tools and not case.reply.answer.strip():
        return CheckFinding("irrelevant", "the answer is a tool call")
    try:
        document = parse_json(case.reply.answer)
    except ValueError as error:
        return CheckFinding("rejected", f"not JSON: {error}")
    fault = schema_fault(schema, document)
    return found(fault is None, f"breaks the schema: {fault}")


def _field(document: Any, path: str) -> Any:
    for step in path.removeprefix("$.").split("."):
        if isinstance(document, dict) and step in document:
            document = document[step]
        elif isinstance(document, list) and step.isdecimal() and int(step) < len(document):
            document = document[int(step)]
        else:
            return _MISSING
    return document


def _expected_values(expected: Any, path: str) -> list[Any]:
    """Return the readings of the expected value: a CSV cell "7" may be a number, or JSON may hold the
    field."""
    if expected is None or expected == "":
        return []
    readings = [expected]
    if isinstance(expected, str):
        with suppress(ValueError):
            # Spreadsheets write TRUE, and Python writes True.
            readings.insert(
                0, parse_json(word if (word := bare(expected)) in ("true", "false") else expected)
            )
    inner = _field(readings[0], path)
    return readings if inner is _MISSING else [inner]


def json_field(check: JsonField, case: CheckInput) -> CheckFinding:
    content = check.value is None
    if not (wanted := _expected_values(case.expected, check.field) if content else [check.value]):
        return NO_EXPECTED
    try:
        given = _field(parse_json(case.reply.answer), check.field)
    except ValueError as error:
        return CheckFinding("rejected", f"not JSON: {error}", content)
    if given is _MISSING:
        return CheckFinding("rejected", f"a field is missing: {check.field}", content)
    equal = any(same_json(given, value, bare if content else str) for value in wanted)
    reason = f"wrong value: {check.field} is {given!r:.60}, expected {wanted[0]!r:.60}"
    return found(equal, reason, content=content)
