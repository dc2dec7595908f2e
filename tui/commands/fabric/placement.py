"""`breakeven fabric placement`: compare a replica inside one node and across nodes."""

from typing import Any

import click
from rich.table import Table

from models.decision.fabrics.placement import placement_of
from models.errors import InputError
from models.wording import significant
from router.files.fabric_folder import read_fabric_folder
from tui.commands.common.options import json_option
from tui.commands.fabric.job import job_options, work_of
from tui.commands.fabric.subject import subject_options, take_subject
from tui.terminal.console import console, plain, print_json


@click.command("placement")
@subject_options
@job_options
@json_option
def command(as_json: bool, **given: Any) -> None:
    """Compare a deployment inside one node with the same one across nodes.

    The figures are measured if the ledger has a sweep of each placement, with the same SLO and lengths.
    Otherwise they are modelled, on the deployment's `fabric_evidence` if it has any.
    """
    subject = take_subject(given)
    folder = subject.deployment.fabric_evidence
    gathered = read_fabric_folder(subject.settings.folder / folder) if folder else None
    work = work_of(subject, given)
    comparison = placement_of(work.job, gathered, work.evidence.sweeps)
    if comparison is None:
        raise InputError(
            f"{subject.deployment.in_words} has no two placements on {subject.deployment.system}. "
            "Give a --tp that is even and fits in one node."
        )
    if as_json:
        print_json(comparison)
        return
    table = Table("Placement", "Over", "Requests/s a replica", "Basis", box=None, pad_edge=False)
    for each in (comparison.inside, comparison.across):
        nodes = "one node" if each.nodes == 1 else f"{each.nodes} nodes"
        table.add_row(nodes, plain(each.link), significant(each.requests_per_s), each.basis)
    out = console()
    out.print(plain(comparison.summary, "bold"), table)
    if comparison.basis == "modelled":
        out.print(plain(f"{work.in_words} To measure it, sweep each placement.", "dim"))
