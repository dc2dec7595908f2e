"""Printing. Results go to stdout; progress and remarks go to stderr, so `--json` can be piped."""

import json

import click
from pydantic_core import to_jsonable_python
from rich.console import Console
from rich.text import Text

from models.text import printable


def console(*, stderr: bool = False) -> Console:
    """Make a console with markup off, so that users' text stays text. Style it with `Text` objects."""
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def plain(value: object, style: str = "") -> Text:
    """Make any text safe to put in a table, a widget or a line."""
    return Text(printable(str(value)), style=style)


def remark(message: str) -> None:
    click.echo(printable(message), err=True)


def print_json(document: object) -> None:
    """Print pydantic models, dataclasses and plain values as JSON. NaN and infinity become null."""
    click.echo(json.dumps(to_jsonable_python(document, inf_nan_mode="null", fallback=str), indent=2))
