"""What a report says, apart from how it looks. Every format draws this, so they cannot disagree."""

import re
from dataclasses import dataclass, fields, is_dataclass, replace
from typing import Any, Literal, TypeVar, cast

from models.provenance import Basis
from models.text import printable

Tone = Literal["good", "bad", "open", "plain", "measured", "modelled", "emulated", "assumed"]
Unit = Literal["USD", "share", "points", "ratio", "ms", "count", "number"]

COMMAND = r"`(breakeven [a-zA-Z0-9_. -]+|[a-z][a-z._]+(?: = [^`|\\]+)?)`"
"""Matches a quoted command or config key. Nothing else in a report's text is ever taken for markup."""

_Part = TypeVar("_Part")
_NOT_IN_XML = re.compile("[\ufffe\uffff]")


@dataclass(frozen=True)
class Figure:
    """A number of the Decision, with the text that shows it."""

    value: float | None
    text: str
    unit: Unit = "number"
    low: float | None = None
    high: float | None = None
    note: str = ""
    """Its range, or what it is held against."""


@dataclass(frozen=True)
class Mark:
    """A status or a basis. The word carries the meaning, and the colour repeats it."""

    text: str
    tone: Tone


Cell = str | Figure | Mark


@dataclass(frozen=True)
class Table:
    headers: tuple[str, ...]
    rows: tuple[tuple[Cell, ...], ...]
    numeric: tuple[bool, ...]
    """Whether each column holds figures."""
    names: int = 1
    """How many of the first columns name a row."""
    strong_row: int | None = None


@dataclass(frozen=True)
class Key:
    """An entry of a chart's legend."""

    label: str
    colour: str
    dashed: bool = False


@dataclass(frozen=True)
class Chart:
    title: str
    spec: dict[str, Any]
    """The chart as a Vega-Lite specification."""
    legend: tuple[Key, ...] = ()
    data: Table | None = None
    """The points behind it, for spreadsheets, where no table beside it has them."""


@dataclass(frozen=True)
class Charts:
    """Charts that are drawn side by side."""

    charts: tuple[Chart, ...]
    legend: tuple[Key, ...] = ()
    """A legend that the charts share."""


@dataclass(frozen=True)
class Paragraph:
    text: str
    aside: bool = False


@dataclass(frozen=True)
class Bullets:
    lines: tuple[str, ...]


@dataclass(frozen=True)
class Listing:
    """Lines that keep their spacing: a drawing, a prompt or an answer."""

    title: str
    text: str
    mark: Mark | None = None


Block = Paragraph | Bullets | Table | Charts | Listing


@dataclass(frozen=True)
class Topic:
    title: str
    blocks: tuple[Block, ...]
    basis: Basis | None = None
    """The basis of all its figures, or None where each row has its own."""


@dataclass(frozen=True)
class Section:
    title: str
    topics: tuple[Topic, ...]


@dataclass(frozen=True)
class KeyFigure:
    name: str
    """The number's name in spreadsheets, which is the same in every report."""
    label: str
    """The heading on the page, where a saving below zero is called a loss."""
    figure: Figure
    basis: Basis


@dataclass(frozen=True)
class Finding:
    mark: Mark
    text: str


@dataclass(frozen=True)
class Share:
    """How many inputs have one basis."""

    basis: Basis
    inputs: int


@dataclass(frozen=True)
class Cover:
    """The first page, which can be read without the rest."""

    question: str
    verdict: str
    """The verdict as the JSON spells it."""
    answer: Mark
    notices: tuple[Finding, ...]
    figures: tuple[KeyFigure, ...]
    charts: tuple[Chart, ...]
    shares: tuple[Share, ...]
    sentence: str = ""
    next_step: str = ""
    command: str = ""
    """The command that carries out the next step."""
    reasons: tuple[Finding, ...] = ()
    reversals: tuple[str, ...] = ()
    more: str = ""
    """What page one had no room for."""
    table: Table | None = None
    facts: tuple[tuple[str, str], ...] = ()
    """Labelled sentences that say what would change: the models, the hardware and the bills."""
    exported: tuple[KeyFigure, ...] = ()
    """Further figures, which only spreadsheets list."""


@dataclass(frozen=True)
class Report:
    title: str
    scope: str
    """The experiment and the time that its tasks span."""
    identity: str
    """The hashes of the ledger and the config."""
    emulated: bool
    cover: Cover
    sections: tuple[Section, ...]


def cleaned(part: _Part) -> _Part:
    """Copy any part of a report, with the control characters in its texts spelt out."""
    clean: object = part
    if isinstance(part, str):
        clean = _NOT_IN_XML.sub("\ufffd", printable(part))
    elif isinstance(part, tuple | list):
        clean = type(part)(map(cleaned, part))
    elif isinstance(part, dict):
        clean = {key: cleaned(value) for key, value in part.items()}
    elif is_dataclass(part) and not isinstance(part, type):
        clean = replace(part, **{each.name: cleaned(getattr(part, each.name)) for each in fields(part)})
    return cast(_Part, clean)


def cell_text(cell: Cell) -> str:
    """Write a cell on one line."""
    if isinstance(cell, str):
        return cell
    return f"{cell.text} ({cell.note})" if isinstance(cell, Figure) and cell.note else cell.text


def clipped(text: str, most_chars: int) -> str:
    line = " ".join(text.split())
    return line if len(line) <= most_chars else f"{line[: most_chars - 1].rstrip()}…"
