"""Validated field types for paths, header names and environment variables."""

import re
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, ValidationInfo


def beside_config(path: Path, info: ValidationInfo) -> Path:
    """Resolve a path relative to the config file."""
    if any(character < " " for character in str(path)):
        raise ValueError("a backslash in double quotes is an escape. Put the path in 'single' ones")
    folder: Path = (info.context or {}).get("folder", Path())
    try:
        return folder / path.expanduser()
    except RuntimeError:
        raise ValueError(f"{path.parts[0]} is nobody's home folder. Write ~/ for your own") from None


ConfigPath = Annotated[Path, AfterValidator(beside_config)]


def _header_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+", name):
        raise ValueError("a header's name has only letters, digits and hyphens, as in x-team")
    return name.lower()


def _env_name(name: str) -> str:
    # The message never repeats the value: the usual mistake is to paste the key itself.
    like_a_key = any(len(part) >= 24 and not (part.isalpha() and part.isupper()) for part in name.split("_"))
    if like_a_key or not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
        raise ValueError("give the name of an environment variable, such as OPENAI_API_KEY, not the key")
    return name


HeaderName = Annotated[str, AfterValidator(_header_name)]
EnvName = Annotated[str, AfterValidator(_env_name)]
