"""Engine commands, wrapped so that they can be pasted."""

import re
from collections.abc import Iterator, Sequence

from rich.console import Console
from rich.segment import Segment, Segments
from rich.style import Style

from models.serving.deployment import Deployment
from models.text import printable
from models.wording import counted
from tui.terminal.console import plain

_WIDTH = 78


def print_commands(screen: Console, deployment: Deployment, commands: Sequence[str]) -> None:
    if deployment.prefill and commands:
        prefill = counted(deployment.prefill.workers, "prefill worker")
        decode = counted(deployment.decode_workers, "decode worker")
        for comment in (
            f"# Start {prefill} and {decode}, each with its own GPUs and ports,",
            "# behind a router such as Dynamo. These start one of each, a host at a time.",
        ):
            screen.print(plain(comment, "dim"), soft_wrap=True)
    for command in commands:
        for line in shell_lines(command):
            screen.print(plain(line, "cyan"), soft_wrap=True)


def pasteable(command: str) -> Segments:
    """Lay out a command that no screen will fold or pad. Print it with `crop=False`."""
    lines = (printable(line) for line in shell_lines(f"  {command}"))
    return Segments(each for line in lines for each in (Segment(line, Style(color="cyan")), Segment.line()))


def shell_lines(command: str) -> Iterator[str]:
    """Wrap a command between its flags, with backslashes, so that it can be pasted."""
    line, *flags = re.split(r" (?=--)(?=[^']*(?:'[^']*'[^']*)*$)", command)  # never inside quotes
    for flag in flags:
        if len(line) + len(flag) + 3 > _WIDTH:
            yield f"{line} \\"
            line = " "
        line += f" {flag}"
    yield line
