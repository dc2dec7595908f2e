"""The options that bound a search over layouts."""

from collections.abc import Callable
from typing import TypeVar

import click

from models.serving.deployment import MAX_DRAFT_TOKENS
from tui.commands.common.options import FiniteRange

Command = TypeVar("Command", bound=Callable[..., None])

_OPTIONS = (
    click.option(
        "--max-gpus",
        type=click.IntRange(1, 144),
        help="The most GPUs in one replica. By default 16, or 72 for wide experts and pools.",
    ),
    click.option(
        "--draft-tokens",
        type=click.IntRange(0, MAX_DRAFT_TOKENS),
        help="Tokens that speculation guesses in a step; 0 turns it off. "
        "By default up to 3 are tried, if the model ships draft layers.",
    ),
    click.option(
        "--acceptance-length",
        type=FiniteRange(1, MAX_DRAFT_TOKENS + 1),
        help="Mean tokens gained in a step on your traffic, with --draft-tokens or else 3 drafts.",
    ),
)


def search_options(command: Command) -> Command:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command
