"""Name an experiment's checks and read their files, without starting or calling anything."""

import json
from hashlib import sha256
from pathlib import Path

from models.errors import InputError
from router.checks.judge import rubric_of
from router.checks.structured import UnusableSchemaError, schema_fault
from router.files.small_files import read_json_file
from router.settings.checks import AnyCheck, Finished, JsonSchema, Judge, Program
from router.settings.settings import Settings

MAX_HASHED_FILE_BYTES = 2**20
# These settings change what grading costs, not what it finds.
OPERATING_KEYS = {
    "budget_usd",
    "max_calls",
    "timeout_s",
    "concurrency",
    "processes",
    "pass_env",
    "folder",
    "rubric_file",
}


def named_checks(settings: Settings, experiment: str) -> dict[str, AnyCheck]:
    """Return the checks by name, in the config's order. A repeated name gets a number."""
    named: dict[str, AnyCheck] = {}
    for position, check in enumerate(settings.experiments[experiment].checks, 1):
        name = stem = check.name or check.kind
        copies = 1
        while name in named:
            name = f"{stem}_{(copies := copies + 1)}"
        try:
            named[name] = _with_files(check)
        except (InputError, UnusableSchemaError) as error:
            raise InputError(
                f"{settings.path}: experiments.{experiment}.checks[{position}]: {error}"
            ) from None
    return named


def _with_files(check: AnyCheck) -> AnyCheck:
    if isinstance(check, Judge):
        return check.model_copy(update={"rubric": rubric_of(check), "rubric_file": None})
    if not isinstance(check, JsonSchema) or check.schema_ is None:
        return check
    schema = _read_schema(check.schema_) if isinstance(check.schema_, Path) else check.schema_
    schema_fault(schema, None)
    return check.model_copy(update={"schema_": schema})


def _read_schema(path: Path) -> dict[str, object]:
    schema = read_json_file(path)
    if not isinstance(schema, dict):
        raise InputError(f'{path} is not a schema. It should start like {{"type": "object", ...')
    return schema


def checks_hash(settings: Settings, checks: dict[str, AnyCheck]) -> str:
    """Hash whatever can change a grade: a setting, a rubric, a schema, the judge's model or a script."""
    described = [
        [name, check.model_dump(mode="json", exclude=OPERATING_KEYS), _behind(settings, check)]
        for name, check in checks.items()
        if check != Finished(kind="finished")
    ]
    return sha256(json.dumps(described, sort_keys=True).encode()).hexdigest()[:16]


def check_hash(settings: Settings, check: AnyCheck) -> str:
    """Hash what can change one check's result, which its name and the tags that it covers cannot."""
    return checks_hash(settings, {"": check.model_copy(update={"name": None, "tags": ()})})


def _behind(settings: Settings, check: AnyCheck) -> object:
    """Return what a check depends on outside its own settings."""
    if isinstance(check, Judge):
        return settings.endpoints[check.endpoint].model
    if isinstance(check, Program):
        return [_digest(check.folder / word) for word in check.command]
    return None


def _digest(path: Path) -> str | None:
    try:
        small = path.is_file() and path.stat().st_size <= MAX_HASHED_FILE_BYTES
        return sha256(path.read_bytes()).hexdigest() if small else None
    except (OSError, ValueError):  # an argument that is no path
        return None
