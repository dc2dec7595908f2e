"""`breakeven fabric verify`: test a machine's fabric against what was ordered."""

from pathlib import Path
from typing import Any

import click
from rich.table import Table
from rich.text import Text

from models.decision.fabrics.proof import prove_fabric
from models.errors import InputError
from models.fabric.acceptance.findings import AcceptanceLine, Checklist, FabricProof, Verification
from models.fabric.readers.nccl_run import Stated
from router.files.fabric_folder import read_fabric_folder
from tui.commands.common.options import json_option
from tui.commands.fabric.job import demand_option, job_options, work_of
from tui.commands.fabric.stated import stated_options
from tui.commands.fabric.subject import ChosenDeployment, subject_options, take_subject
from tui.terminal.console import console, plain, print_json

EXIT_STATUS = {"pass": 0, "fail": 1, "inconclusive": 3}
_STYLES = {
    "pass": "green",
    "settled": "green",
    "fail": "bold red",
    "failed": "bold red",
    "inconclusive": "yellow",
    "open": "yellow",
}
_HEADLINES = {
    "pass": "pass: what was measured matches {}.",
    "fail": "fail: this is less than {}.",
    "inconclusive": "inconclusive: the evidence does not yet prove {}.",
}


@click.command("verify")
@click.argument("folder", type=click.Path(path_type=Path), required=False)
@subject_options
@click.option("--across-nodes", is_flag=True, help="Replicas will span nodes: require proof of the network.")
@click.option("--checklist", is_flag=True, help="Also show the procurement checklist.")
@job_options
@demand_option
@stated_options
@json_option
def command(folder: Path | None, across_nodes: bool, checklist: bool, as_json: bool, **given: Any) -> None:
    """Test the evidence in FOLDER against the system that was sold.

    FOLDER is what `fabric script` wrote, or any folder of matrices and logs; by default, the deployment's
    `fabric_evidence`. The exit status is 0 for pass, 1 for fail, 3 for inconclusive and 2 for bad input.
    """
    subject = take_subject(given)
    gathered = read_fabric_folder(folder or _configured_folder(subject))
    stated = Stated(collective=given["collective"], ranks=given["ranks"], nodes=given["nodes"])
    gathered = gathered.model_copy(update={"runs": tuple(map(stated.complete, gathered.runs))})
    work = work_of(subject, given)
    proof = prove_fabric(
        work.job, gathered, sweeps=work.evidence.sweeps, drills=work.drills, across_nodes=across_nodes
    )
    verification = proof.verification
    assert verification
    if as_json:
        more = {"software": gathered.software, "modelled_for": work.in_words}
        print_json(dict(verification) | more | {key: value for key, value in proof if key != "verification"})
    else:
        _show(proof, verification, gathered.software, work.in_words)
        if checklist:
            _show_checklist(proof.checklist)
        else:
            questions = sum(bool(item.question) for item in proof.checklist.items)
            console().print(f"\nAdd --checklist for {questions} questions to ask the vendor.")
    raise click.exceptions.Exit(EXIT_STATUS[verification.status])


def _configured_folder(subject: ChosenDeployment) -> Path:
    if not subject.deployment.fabric_evidence:
        raise InputError("Name the FOLDER of evidence, or a --deployment that has `fabric_evidence`.")
    return subject.settings.folder / subject.deployment.fabric_evidence


def _show(proof: FabricProof, verification: Verification, software: dict[str, str], basis: str) -> None:
    out, status = console(), verification.status
    out.print(plain(_HEADLINES[status].format(verification.system), _STYLES[status]))
    out.print(f"\nAs {'found' if proof.drawing_basis == 'measured' else 'sold'}:")
    out.print(plain("\n".join(proof.drawing)), soft_wrap=True)
    if software:
        out.print(plain(", ".join(f"{name} {version}" for name, version in software.items())))
    grid = Table.grid(padding=(0, 2))
    for line in verification.lines:
        grid.add_row(plain(line.status, _STYLES[line.status]), _explained(line))
    out.print("", grid)
    if verification.not_checked:
        gaps = (plain(f"- {gap}") for gap in verification.not_checked)
        out.print(plain("\nNot checked", "bold"), *gaps, sep="\n")
    if verification.shortfall:
        summary = plain(verification.shortfall.summary)
        out.print(plain("\nWhat it costs", "bold"), summary, plain(basis, "dim"), sep="\n")


def _explained(line: AcceptanceLine) -> Text:
    source = f" ({line.source})" if line.source else ""
    text = plain(f"{line.check}: {line.found}") + plain(f"{source}\nagainst {line.reference}", "dim")
    return text + plain(f"\n{line.cause}") if line.cause else text


def _show_checklist(checklist: Checklist) -> None:
    grid = Table.grid(padding=(0, 2))
    for item in checklist.items:
        text = plain(item.topic, "bold") + plain(f"\n{item.known} ({item.basis})", "not bold")
        question = plain(f"\nAsk: {item.question}" if item.question else "", "not bold")
        grid.add_row(
            plain("to ask" if item.state == "open" else item.state, _STYLES[item.state]), text + question
        )
    out = console()
    out.print(plain("\nBefore signing", "bold"), grid)
    out.print(f"\n{checklist.advice}\n{checklist.limits}")
