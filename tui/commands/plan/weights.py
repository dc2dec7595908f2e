"""Find the model that `--model` names: a catalogue entry, by any unambiguous part of its name, or a
config.json."""

import re
from pathlib import Path
from typing import NamedTuple

from pydantic import ValidationError

from models.catalogue.architecture import Architecture
from models.catalogue.catalogue import load_catalogue
from models.catalogue.hugging_face import architecture_fields
from models.errors import InputError, suggest
from router.files.small_files import read_json_file
from router.settings.settings import Settings

_QUANTISED = re.compile(r"fp[48]|int[48]|[48]bit|w[48]a|awq|gptq|bnb|quantized")


class Weights(NamedTuple):
    name: str
    settings: Settings
    """The settings, with the model added to their catalogue if it was missing."""


def find_weights(given: str, settings: Settings) -> Weights:
    catalogue, path = load_catalogue(settings.catalogue), Path(given).expanduser()
    names, sibling = list(catalogue.models), catalogue.shaped_like(given)
    if given.lower().endswith(".json") or (given not in names and (path / "config.json").is_file()):
        return _from_file(path / "config.json" if path.is_dir() else path, settings)
    found = _matching(given, names)
    if sibling and sibling.lower() != given.lower() and ("/" in given or not found):
        quantised = {"released_dtype": "unknown"} if _QUANTISED.search(given.lower()) else {}
        return _added(given, catalogue.models[sibling].model_copy(update=quantised), settings)
    if len(found) > 1:
        raise InputError(f"--model: {given!r} could be {' or '.join(found)}. Name one.")
    if found:
        return Weights(found[0], settings)
    short = [name.rpartition("/")[2].removesuffix("-Instruct") for name in names]
    raise InputError(
        f"--model: {given!r} is not in the catalogue. {suggest(given.rpartition('/')[2], short)} "
        "For any other model, give the path of its Hugging Face config.json."
    )


def _matching(given: str, names: list[str]) -> list[str]:
    wanted = _words(given.rpartition("/")[2])
    exact = [name for name in names if name.lower() == given.lower()]
    same = [name for name in names if _words(name.rpartition("/")[2]) == wanted]
    return exact or same or [name for name in names if wanted and wanted <= _words(name.rpartition("/")[2])]


def _words(name: str) -> set[str]:
    """Split a name into words, so that llama3.3:70b and Llama-3.3-70B compare equal."""
    return set(re.findall(r"\d+(?:\.\d+)?b?|[^\W\d_]+", name.lower()))


def _from_file(path: Path, settings: Settings) -> Weights:
    config = read_json_file(path)
    if not isinstance(config, dict):
        raise InputError(f"{path} does not hold one JSON object. Give a model's Hugging Face config.json.")
    try:
        architecture = Architecture(**architecture_fields(config))
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(
            f"{path}: {' '.join(map(str, first['loc']))} {first['msg']}. Check the file."
        ) from None
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None
    name = (path.absolute().parent.name if path.name == "config.json" else path.stem) or "model"
    return _added(name, architecture, settings)


def _added(name: str, architecture: Architecture, settings: Settings) -> Weights:
    catalogue = settings.catalogue.model_copy(
        update={"models": settings.catalogue.models | {name: architecture}}
    )
    return Weights(name, settings.model_copy(update={"catalogue": catalogue}))
