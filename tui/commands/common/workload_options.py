"""The flags that tell how to read a workload file, for every command that takes one."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

_COLUMNS = {
    "prompt": "the prompt",
    "expected": "the expected answer",
    "answer": "the baseline's logged answer",
    "tag": "the row's tags",
    "time": "the time of arrival, or the start of the period",
    "input_tokens": "the input length",
    "output_tokens": "the output length",
    "requests": "a usage table's count of requests",
}
day_first_option = click.option(
    "--day-first/--month-first", default=None, help="How to read 01/02/2025, where no row settles it."
)


def workload_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the flags that describe a workload file, and pass them to the command as `hints`."""

    @wraps(command)
    def with_hints(day_first: bool | None, **options: Any) -> None:
        from router.workloads.file_pass import Hints

        named = {role: options.pop(f"{role}_column") for role in _COLUMNS}
        command(hints=Hints({role: name for role, name in named.items() if name}, day_first), **options)

    decorated = day_first_option(with_hints)
    for role, meaning in reversed(_COLUMNS.items()):
        flag = f"--{role.replace('_', '-')}-column"
        decorated = click.option(flag, metavar="NAME", help=f"The column that holds {meaning}.")(decorated)
    return decorated
