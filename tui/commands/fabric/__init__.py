"""`breakeven fabric`. Each subcommand is the `command` of the module with its name."""

import click

from tui.commands.common.lazy_group import LazyGroup

SUBCOMMANDS = {
    "list": "List the catalogue's systems, fabrics, networks, GPUs and models.",
    "compare": "Compare systems on one model, and say what the fabric is worth.",
    "inspect": "Read a topology matrix or an nccl-tests log.",
    "script": "Write the script that collects a machine's fabric evidence.",
    "verify": "Test a machine's fabric against what was ordered.",
    "placement": "Compare a deployment inside one node and across nodes.",
}


@click.group(cls=LazyGroup, package=__name__, summaries=SUBCOMMANDS)
def command() -> None:
    """List, compare, inspect and verify GPU fabrics."""
