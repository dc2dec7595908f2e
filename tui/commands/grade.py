"""`breakeven grade`: run the checks again on stored answers."""

import asyncio
from contextlib import nullcontext
from pathlib import Path

import click
from rich.progress import Progress
from rich.table import Table

from models.errors import BreakevenError
from router.emulator.launch import emulated
from router.review.regrade import Regrading, regrade
from router.settings.checks import Judge
from router.settings.load import load_settings
from router.settings.settings import Settings
from tui.commands.common.options import config_option, experiment_option, json_option
from tui.terminal.console import console, plain, print_json
from tui.terminal.figures import count, percent, usd


@click.command()
@config_option
@experiment_option
@click.option("--all", "everything", is_flag=True, help="Also regrade what these checks have already graded.")
@json_option
def command(config_path: Path, experiment: str | None, everything: bool, as_json: bool) -> None:
    """Rerun the checks on stored answers.

    It grades the answers that are ungraded or were graded by different checks. It calls the judge, within
    its budget, but no baseline or candidate. Earlier grades stay in the ledger, and the latest one counts.
    """
    settings = load_settings(config_path)
    name = settings.pick_experiment(experiment)
    judges = [check.endpoint for check in settings.experiments[name].checks if isinstance(check, Judge)]
    needs_emulator = any(settings.endpoints[judge].emulate for judge in judges)
    with emulated(settings) if needs_emulator else nullcontext(settings) as running:
        result = _regrade_with_progress(running, name, everything)
    if as_json:
        print_json(result)
    else:
        _show(result)


def _regrade_with_progress(settings: Settings, name: str, everything: bool) -> Regrading:
    errors = console(stderr=True)
    with Progress(console=errors, transient=True, disable=not errors.is_terminal) as progress:
        bar = progress.add_task("Grading", total=None)

        def advance(done: int, total: int) -> None:
            progress.update(bar, completed=done, total=total)

        try:
            return asyncio.run(regrade(settings, name, everything=everything, on_progress=advance))
        except KeyboardInterrupt:
            raise BreakevenError("Stopped. The grades so far are kept; run it again for the rest.") from None


def _show(result: Regrading) -> None:
    table = Table("Endpoint", box=None, pad_edge=False)
    for heading in ("Regraded", "Changed", "Accepted before", "Accepted", "Rejected", "Ungraded"):
        table.add_column(heading, justify="right")
    for name, arm in sorted(result.arms.items()):
        figures = (arm.regraded, arm.changed, arm.accepted_before, arm.accepted, arm.rejected, arm.ungraded)
        table.add_row(plain(name), *map(count, figures))
    out = console()
    out.print(table)
    if result.judge_calls:
        out.print(f"Calls to the judge: {count(result.judge_calls)}. Their cost: {usd(result.judge_usd)}.")
    if result.feedback_answers:
        out.print(
            f"The application's feedback agrees with the checks on "
            f"{percent(result.feedback_agrees / result.feedback_answers)} of "
            f"{count(result.feedback_answers)} served answers."
        )
    for reason, answers in result.ungraded_reasons.items():
        out.print(plain(f"{count(answers)} not graded by {reason}", "yellow"))
    for warning in result.warnings:
        out.print(plain(warning, "yellow"))
