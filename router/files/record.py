"""One row of a table or one object of a JSON file, with the place that it came from."""

import json
import unicodedata
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

from models.errors import InputError
from router.files.half_characters import mend_half_characters
from router.files.literals import python_literal_as_json
from router.files.numerals import parse_count, parse_number

T = TypeVar("T")
_NOT_AVAILABLE = frozenset({"na", "n/a", "#n/a", "nan", "null", "none", "-"})
_TRUE = frozenset({"true", "yes", "y", "t", "1", "1.0"})
_FALSE = frozenset({"false", "no", "n", "f", "0", "0.0"})


def column_key(name: str) -> str:
    """Normalise a column's name, so that `Input Tokens`, `input_tokens` and `inputTokens` all match."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", name).casefold())) or name


def shown(value: object) -> str:
    """Shorten a value for use in a message."""
    if isinstance(value, dict | list):
        return "{...}" if isinstance(value, dict) else "[...]"
    text = repr(value)
    return text if len(text) <= 60 else f"{text[:57]}..."


def load_json(text: str) -> Any:
    """Lets NaN pass, and mends the half characters that text cut inside an emoji ends in."""
    return json.loads(mend_half_characters(text))


class Columns:
    """The file, column names and decimal mark that records of the same shape share."""

    def __init__(self, path: Path, names: Sequence[str], decimal_mark: str | None = ".") -> None:
        self.path, self.names, self.decimal_mark = path, tuple(names), decimal_mark
        self._keys = [column_key(name) for name in names]
        self.positions: Callable[[tuple[str, ...]], tuple[int, ...]] = lru_cache(None)(self._positions)

    def _positions(self, wanted: tuple[str, ...]) -> tuple[int, ...]:
        return tuple(
            self.names.index(name) if name in self.names else self._keys.index(column_key(name))
            for name in wanted
            if column_key(name) in self._keys
        )


class Record:
    """Every getter takes a column's possible names, best first, and gives None for an absent or empty cell.

    Names match in any letter case, with or without spaces and underscores. A bad value is an InputError.
    """

    __slots__ = ("columns", "envelope", "item", "line", "values")

    def __init__(self, columns: Columns, values: Sequence[Any], line: int, item: int | None = None) -> None:
        self.columns, self.values, self.line, self.item = columns, values, line, item
        self.envelope: Record | None = None
        """The object that listed this record under a key such as `data`, as a page of an API does."""

    @property
    def fields(self) -> dict[str, Any]:
        """The record as a dict, with the file's own names. A CSV file's values are strings."""
        return dict(zip(self.columns.names, self.values, strict=False))

    @property
    def place(self) -> str:
        item = "" if self.item is None else f" (item {self.item})"
        return f"{self.columns.path}, line {self.line}{item}"

    def error(self, problem_and_remedy: str) -> InputError:
        return InputError(f"{self.place}: {problem_and_remedy}")

    def missing(self, *names: str) -> InputError:
        if column := self.column(*names):
            return self.error(f"{column} has no value. Fill it in or remove the row.")
        return self.error(f"there is no {names[0]}. Add it or remove the row.")

    def bad_value(self, names: tuple[str, ...], cause: object) -> InputError:
        return self.error(f"{self.column(*names)} = {shown(self.get(*names))} {cause}.")

    def column(self, *names: str) -> str | None:
        """Return the first of these columns that the file has, spelled as the file spells it."""
        positions = self.columns.positions(names)
        return self.columns.names[positions[0]] if positions else None

    def get(self, *names: str) -> Any:
        for position in self.columns.positions(names):
            value = self.values[position]
            if value is not None and not (type(value) is str and (not value or value.isspace())):
                return value
        return None

    def text(self, *names: str) -> str | None:
        value = self.get(*names)
        return value if value is None or isinstance(value, str) else json.dumps(value, ensure_ascii=False)

    def number(self, *names: str) -> float | None:
        return self._parsed(names, parse_number)

    def count(self, *names: str) -> int | None:
        """Read a whole number that is zero or more."""
        return self._parsed(names, parse_count)

    def flag(self, *names: str) -> bool | None:
        return self._parsed(names, _parse_flag)

    def nested(self, *names: str) -> Any:
        """Read a list or an object, even if a table holds it as text in a cell."""
        value = self.get(*names)
        if isinstance(value, str) and value.lstrip().startswith(("[", "{")):
            # A no-break space between JSON's tokens is a spreadsheet's doing.
            for as_json in (str, python_literal_as_json, _with_plain_spaces):
                with suppress(ValueError, RecursionError):
                    return load_json(as_json(value))
        return value

    def child(self, fields: dict[str, Any]) -> "Record":
        """Wrap an object inside this record as a Record, whose errors name the same line."""
        return object_record(self.columns.path, fields, self.line, self.item)

    def _parsed(self, names: tuple[str, ...], parse: Callable[[object, str | None], T]) -> T | None:
        value = self.get(*names)
        if value is None:
            return None
        try:
            return parse(value, self.columns.decimal_mark)
        except ValueError as cause:
            if isinstance(value, str | float) and str(value).strip().lower() in _NOT_AVAILABLE:
                return None
            raise self.bad_value(names, cause) from None


_shared_columns = lru_cache(256)(Columns)


def object_record(path: Path, fields: dict[str, Any], line: int, item: int | None = None) -> Record:
    return Record(_shared_columns(path, tuple(fields)), tuple(fields.values()), line, item)


def _with_plain_spaces(text: str) -> str:
    return text.replace("\u00a0", " ")


def _parse_flag(value: object, _mark: str | None) -> bool:
    word = str(value).strip().lower()
    if word not in _TRUE and word not in _FALSE:
        raise ValueError("is neither true nor false. Write true or false")
    return word in _TRUE
