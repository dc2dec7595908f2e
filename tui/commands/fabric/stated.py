"""Options that supply the details that a pasted log no longer shows."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

from models.fabric.readers.nccl_run import COLLECTIVES

Command = TypeVar("Command", bound=Callable[..., Any])


def stated_options(command: Command) -> Command:
    for name in ("nodes", "ranks"):
        words = f"How many {name} ran, for a log that does not show it."
        command = click.option(f"--{name}", type=click.IntRange(1, 10**6), metavar="N", help=words)(command)
    return click.option(
        "--collective",
        type=click.Choice(COLLECTIVES, case_sensitive=False),
        metavar="NAME",
        help="The collective (all_gather, alltoall, ...), for a log that does not show it.",
    )(command)
