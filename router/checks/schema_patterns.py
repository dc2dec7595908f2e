"""Make jsonschema read patterns as ECMA-262, which is what JSON Schema specifies, and not as Python."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache, lru_cache
from typing import Any

import regress
from jsonschema import ValidationError, validators


class PatternError(Exception):
    """A schema holds a pattern that is not a regular expression."""


@lru_cache(256)
def _compiled(pattern: str) -> regress.Regex:
    # Unicode mode knows classes such as \p{L}, but refuses harmless escapes that many schemas have.
    for flags in ("u", ""):
        with suppress(regress.RegressError):
            return regress.Regex(pattern, flags)
    raise PatternError(f"{pattern!r} is not an ECMA-262 regular expression")


def _matches(pattern: str, text: str) -> bool:
    return _compiled(pattern).find(text.encode(errors="replace").decode()) is not None


def _pattern(validator: Any, pattern: str, instance: Any, _schema: Any) -> Iterator[ValidationError]:
    if validator.is_type(instance, "string") and not _matches(pattern, instance):
        yield ValidationError(f"{instance!r} does not match {pattern!r}")


def _pattern_properties(
    validator: Any, patterns: Any, instance: Any, _schema: Any
) -> Iterator[ValidationError]:
    for pattern, subschema in patterns.items() if validator.is_type(instance, "object") else ():
        for key in (key for key in instance if _matches(pattern, key)):
            yield from validator.descend(instance[key], subschema, path=key, schema_path=pattern)


@cache
def with_ecma_patterns(dialect: Any) -> Any:
    def additional(validator: Any, allowed: Any, instance: Any, schema: Any) -> Any:
        # The library's own keyword would match the patterns again, so it is given their matches by name.
        keys, patterns = instance if isinstance(instance, dict) else (), schema.get("patternProperties", ())
        matched = {key: True for key in keys if any(_matches(each, key) for each in patterns)}
        named = {"properties": matched | schema.get("properties", {})}
        return dialect.VALIDATORS["additionalProperties"](validator, allowed, instance, named)

    keywords = {
        "pattern": _pattern,
        "patternProperties": _pattern_properties,
        "additionalProperties": additional,
    }
    return validators.extend(dialect, keywords)  # type: ignore[no-untyped-call]
