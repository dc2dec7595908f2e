"""Turn pydantic's validation errors into messages about the config file."""

from collections.abc import Iterator, Sequence
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from models.errors import suggest
from router.settings.checks import KINDS

MOST_PROBLEMS = 8
_NAMED_TABLES = ("endpoints", "deployments", "experiments")
_REMEDY_BY_TYPE = {
    "dict_type": "must be a table, such as { key = value }",
    "model_type": "must be a table, such as { key = value }",
    "model_attributes_type": "must be a table, such as { key = value }",
    "tuple_type": "must be a list, in square brackets",
    "list_type": "must be a list, in square brackets",
}


def explain(error: ValidationError, root: type[BaseModel], document: object) -> list[str]:
    """Describe each problem in a sentence. A misspelt key comes first, since it also causes a missing one."""
    problems = sorted(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
    # Under a wrong heading every key looks wrong.
    problems = [problem for problem in problems if _lacks_heading(problem)] or problems
    return list(dict.fromkeys(_sentence(problem, root, document) for problem in problems))[:MOST_PROBLEMS]


def _lacks_heading(problem: ErrorDetails) -> bool:
    location = problem["loc"]
    return problem["type"] in _REMEDY_BY_TYPE and 1 <= len(location) <= 2 and location[0] in _NAMED_TABLES


def _sentence(problem: ErrorDetails, root: type[BaseModel], document: object) -> str:
    kind, location, value = problem["type"], problem["loc"], problem["input"]
    place = _place(location, document)
    if kind == "extra_forbidden":
        return _unknown_key(place, location, value, root)
    if kind == "missing":
        return f"{place} is missing. Add it."
    if location and location[-1] == "[key]":
        return f"{place}: a name has up to 64 letters, digits, '-', '_' and '.'. Rename it."
    if _lacks_heading(problem):
        return f"{location[0]}: give each one a table with its name, headed [{location[0]}.NAME]."
    if kind in _REMEDY_BY_TYPE:
        return f"{place} {_REMEDY_BY_TYPE[kind]}."
    message = problem["msg"].removeprefix("Value error, ").replace("Input should", "it must").rstrip(".")
    # Text is not repeated, in case it is a key that was pasted in the wrong place.
    shown = f" = {value}" if isinstance(value, int | float) and not isinstance(value, bool) else ""
    sentence = message if message.endswith("?") else f"{message}."
    return f"{place}{shown}: {sentence}{_share_hint(problem)}" if place else sentence


def _unknown_key(place: str, location: Sequence[int | str], value: object, root: type[BaseModel]) -> str:
    key = str(location[-1])
    if key == "api_key":
        return f'{place}: keys stay out of the config. Put it in .env and set api_key_env = "ITS_NAME".'
    if len(location) > 1 and key == "ledger":
        return f"{place} belongs to no table. Move it above the first line in square brackets."
    if len(location) == 3 and location[0] in _NAMED_TABLES and isinstance(value, dict) and key[:1].isdigit():
        return f'{place}: a name with a dot needs quotes. Write [{location[0]}."{location[1]}.{key}"].'
    return f"{place} is not a known key. {suggest(key, _keys_at(root, location[:-1]))}"


def _share_hint(problem: ErrorDetails) -> str:
    bounds, value = problem.get("ctx", {}), problem["input"]
    over_one = bounds.get("le", bounds.get("lt")) == 1 and isinstance(value, int | float) and value <= 100
    percentage = problem["type"] == "float_parsing" and str(value).endswith("%")
    return " Write a share, such as 0.05 for 5%." if over_one or percentage else ""


def _place(location: Sequence[int | str], document: Any) -> str:
    """Write a location as a dotted key, without the names that pydantic gives to the members of a union."""
    place = ""
    for depth, part in enumerate(location):
        if isinstance(part, int) and isinstance(document, list):
            # A check may be written as its kind alone, and still lack a key.
            item = document[part]
            place, document = f"{place}[{part + 1}]", {} if item in KINDS else item
        elif (
            isinstance(document, dict)
            and (part in document or depth == len(location) - 1)
            and part != "[key]"
        ):
            place, document = f"{place}.{part}", document.get(part)
    return place.lstrip(".")


def _keys_at(root: type[BaseModel], location: Sequence[int | str]) -> set[str]:
    models = [root]
    for part in location:
        fields = [model.model_fields[str(part)] for model in models if part in model.model_fields]
        tagged = [model for model in models if part in get_args(_annotation(model, "kind"))]
        models = [each for field in fields for each in models_in(field.annotation)] or tagged or models
    return {field.alias or key for model in models for key, field in model.model_fields.items()}


def _annotation(model: type[BaseModel], key: str) -> object:
    return model.model_fields[key].annotation if key in model.model_fields else None


def models_in(annotation: object) -> Iterator[type[BaseModel]]:
    """Yield the models that a key can hold, looking inside unions, lists and dicts."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from models_in(argument)
