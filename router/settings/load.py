"""Read breakeven.toml, the `.env` beside it, and the overrides."""

import io
import re
import tomllib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from dotenv import dotenv_values
from dotenv.parser import parse_stream
from pydantic import ValidationError

from models.errors import InputError
from router.files.small_files import read_json_file, read_text
from router.settings.explain import explain
from router.settings.overrides import DEEP_KEY, MAX_KEY_PARTS, from_assignment, from_environment, merge
from router.settings.references import broken_references
from router.settings.settings import Settings

MAX_CONFIG_BYTES = 2**20


def load_settings(path: Path, overrides: Sequence[str] = ()) -> Settings:
    """Read and check the config. `overrides` (`KEY=VALUE`) take precedence, then the environment, then
    `.env`, then the file."""
    document = _read_toml(path)
    dotenv = _read_dotenv(path.with_name(".env"))
    from_variables = from_environment(dotenv)
    document = merge(document, from_variables)
    for assignment in overrides:
        document = merge(document, from_assignment(assignment, document))
    _read_model_configs(document, path)
    source = (
        f"{path}{' with BREAKEVEN_ variables' if from_variables else ''}{' with --set' if overrides else ''}"
    )
    try:
        settings = Settings.model_validate(document, context={"folder": path.absolute().parent})
    except ValidationError as error:
        raise _refusal(source, explain(error, Settings, document)) from None
    if problems := list(broken_references(settings)):
        raise _refusal(source, problems)
    return settings.read_from(path, dotenv)


def _refusal(source: str, problems: Iterable[str]) -> InputError:
    return InputError("\n".join(f"{source}: {problem}" for problem in problems))


def _read_toml(path: Path) -> dict[str, Any]:
    if not path.exists():
        raise InputError(
            f"{path} does not exist. Write it with `breakeven init`, or name another with --config."
        )
    text = read_text(path, MAX_CONFIG_BYTES)
    # tomllib takes memory that grows with the square of a key's depth.
    if deep := DEEP_KEY.search(text):
        line = text.count("\n", 0, deep.start()) + 1
        raise InputError(f"{path}, line {line}: a key has over {MAX_KEY_PARTS} parts. Is it the right file?")
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: {error}. {_syntax_remedy(text, error)}") from None
    except RecursionError:
        raise InputError(f"{path} is nested too deeply to be a config. Is it the right file?") from None


def _syntax_remedy(text: str, error: tomllib.TOMLDecodeError) -> str:
    place = re.search(r"at line (\d+), column (\d+)", str(error))
    from_fault = text.split("\n")[int(place[1]) - 1][int(place[2]) - 1 :] if place else ""
    if from_fault.startswith("```"):
        return "Take out the lines of backticks that were pasted with it."
    if from_fault.startswith("\N{NO-BREAK SPACE}"):
        return "That is a no-break space, as web pages and word processors make. Type a plain one."
    return (
        "Write text in straight quotes (\"text\"; a Windows path in 'single' ones), "
        "numbers as 2_000_000 or 0.5, and each key once."
    )


def _read_dotenv(path: Path) -> dict[str, str]:
    if not path.is_file():
        return {}
    text = read_text(path, MAX_CONFIG_BYTES)
    for binding in parse_stream(io.StringIO(text)):
        if binding.error or (binding.key and binding.value is None):
            written = binding.original.string
            line = binding.original.line + written[: len(written) - len(written.lstrip())].count("\n")
            raise InputError(f"{path}, line {line}: write NAME=value, and close every quote.")
    values = dotenv_values(stream=io.StringIO(text), interpolate=False)
    return {name: value for name, value in values.items() if value is not None}


def _read_model_configs(document: dict[str, Any], path: Path) -> None:
    """Replace each `hf_config` path with the file's content, since the catalogue does not open files."""
    catalogue = document.get("catalogue")
    models = catalogue.get("models") if isinstance(catalogue, dict) else None
    for name, entry in models.items() if isinstance(models, dict) else ():
        if isinstance(entry, dict) and isinstance(entry.get("hf_config"), str):
            try:
                entry["hf_config"] = read_json_file(path.parent / Path(entry["hf_config"]).expanduser())
            except (InputError, RuntimeError) as error:
                raise InputError(f"{path}: catalogue.models.{name}.hf_config: {error}") from None
