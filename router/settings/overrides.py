"""Single keys changed from outside the file: `BREAKEVEN_SECTION__KEY` variables and `--set KEY=VALUE`."""

import os
import re
import tomllib
from collections.abc import Mapping
from typing import Any

from models.errors import InputError, suggest
from router.settings.settings import Settings

PREFIX = "BREAKEVEN_"
MAX_KEY_PARTS = 32
_KEY_PART = r"""(?:[\w-]++|"(?:[^"\\\n]|\\.){0,200}+"|'[^'\n]{0,200}+')"""
DEEP_KEY = re.compile(
    rf"(?:^|[\[{{,])[ \t]*+(?:{_KEY_PART}[ \t]*+\.[ \t]*+){{{MAX_KEY_PARTS}}}", re.MULTILINE
)


def from_environment(dotenv: Mapping[str, str]) -> dict[str, Any]:
    variables = {
        name.lower(): value
        for name, value in {**dotenv, **os.environ}.items()
        if name.upper().startswith(PREFIX)
    }
    for name in variables:
        section, nested, _ = name[len(PREFIX) :].partition("__")
        if nested and section not in Settings.model_fields:
            raise InputError(
                f"{name.upper()}: no section {section!r}. {suggest(section, Settings.model_fields)}"
            )
    return _nested(variables) if variables else {}


def _nested(variables: dict[str, str]) -> dict[str, Any]:
    # Most runs have no such variable, and this library is slow to import.
    from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsError

    source = EnvSettingsSource(BaseSettings, env_prefix=PREFIX, env_nested_delimiter="__")
    source.settings_cls, source.env_vars = Settings, variables  # type: ignore[assignment]
    try:
        return source()
    except SettingsError as error:
        raise InputError(f"A {PREFIX} variable: {error}. Write tables and lists as JSON.") from None


def from_assignment(assignment: str, document: Mapping[str, Any]) -> dict[str, Any]:
    """Turn `KEY=VALUE` into a table. A key of an experiment, such as `slo.ttft_ms`, is set on every
    experiment."""
    key, equals, value = (part.strip() for part in assignment.partition("="))
    if not (key and equals and value):
        raise InputError(f"--set {assignment}: write KEY=VALUE, such as demand.requests_per_day=2000000.")
    if DEEP_KEY.search(key) or DEEP_KEY.search(value):
        raise InputError(
            f"--set {key[:40]}: a key has over {MAX_KEY_PARTS} parts. Write it as in the config."
        )
    path = _key_path(key)
    table: Any = _toml_value(value)
    for part in reversed(path):
        table = {part: table}
    if path[0] in Settings.model_fields:
        return dict(table)
    return {"experiments": dict.fromkeys(document.get("experiments") or ["default"], table)}


def merge(document: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Merge the changes in, key by key. Case and hyphens are ignored, because environment variables cannot
    express them."""
    merged = dict(document)
    spelling = {_plain(key): key for key in document}
    for given, value in changes.items():
        key = given if given in document else spelling.get(_plain(given), given)
        both_tables = isinstance(value, dict) and isinstance(merged.get(key), dict)
        merged[key] = merge(merged[key], value) if both_tables else value
    return merged


def _plain(key: str) -> str:
    return key.lower().replace("-", "_").replace(".", "_")


def _key_path(key: str) -> list[str]:
    try:
        table: Any = tomllib.loads(f"{key} = 0")
    except tomllib.TOMLDecodeError:
        table = None
    if not table:
        raise InputError(f"--set {key}: write the key as in the config, with dots between its parts.")
    path = []
    while isinstance(table, dict):
        part, table = next(iter(table.items()))
        path.append(part)
    return path


def _toml_value(text: str) -> object:
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return text  # The shell has removed the quotes.
