"""Read a list or an object that a table holds as text, printed as JSON or as Python prints it."""

import ast
import json
import re
import warnings
from typing import Any

MAX_PYTHON_CHARS = 2**22
_STRING = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
# numpy wraps a list in `array(...)` and leaves out its commas, which Python would read as one joined string.
_NUMPY = re.compile(
    rf"""(?P<item>{_STRING}|\}}|\d)(?P<gap>\s+(?=['"{{\d]))?|(?P<wrapper>\barray(?=\()|,\s*dtype=[^)]*)|\bnan\b"""
)


def python_literal_as_json(text: str) -> str:
    """Return the JSON for a Python literal. Raises ValueError if the text is not one."""
    if len(text) > MAX_PYTHON_CHARS:
        raise ValueError("too long")
    try:
        with warnings.catch_warnings(action="ignore"):
            value: Any = ast.literal_eval(_NUMPY.sub(_as_python, text.strip()))
        return json.dumps(value)
    except (SyntaxError, TypeError, MemoryError, RecursionError) as error:
        raise ValueError(error) from None


def _as_python(found: re.Match[str]) -> str:
    if found["item"]:
        return found["item"] + (", " if found["gap"] else "")
    return "" if found["wrapper"] else "None"
