"""`breakeven fabric script`: print the script that gathers a node's fabric evidence."""

import shlex
from typing import Any

import click

from models.fabric.acceptance.script import gathering_script
from models.serving.engine.measured_replica import sold_for
from models.serving.engine.replica import lay_out
from models.serving.engine.shard import ACTIVATION_BYTES
from tui.commands.common.options import json_option
from tui.commands.fabric.subject import subject_options, take_subject
from tui.terminal.console import print_json


@click.command("script")
@subject_options
@json_option
def command(as_json: bool, **given: Any) -> None:
    """Print a shell script that gathers a node's fabric evidence into one folder.

    Read it, copy it to the node, stop the inference engine and run it. It needs nvidia-smi or rocm-smi, and
    nccl-tests or rccl-tests. The deployment sets the smallest message and the size of the group.
    """
    named = [f"--{key}={given[key]}" for key in ("deployment", "system", "fabric", "network") if given[key]]
    subject = take_subject(given)
    replica = lay_out(subject.deployment, subject.catalogue)
    script = gathering_script(
        sold_for(subject.deployment, subject.catalogue),
        f"{subject.deployment.in_words} on {subject.deployment.system}",
        shlex.join(named),
        replica.placement.ranks_per_node,
        replica.model.hidden * ACTIVATION_BYTES,
    )
    if as_json:
        print_json({"script": script})
    else:
        click.echo(script, nl=False)
