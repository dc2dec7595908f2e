"""`breakeven bill`: show what is spent on model APIs, from providers' exports or the ledger."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from tui.commands.common.options import config_option, json_option
from tui.commands.common.workload_options import day_first_option
from tui.commands.common.written_config import next_steps, write_config_options
from tui.terminal.console import console, plain, print_json

if TYPE_CHECKING:
    from router.bills.bill import ApiSpend


@click.command()
@click.argument("files", nargs=-1, type=click.Path(path_type=Path), metavar="[FILE]...")
@click.option(
    "--all", "everything", is_flag=True, help="Show every model and project, not only the costliest."
)
@write_config_options
@day_first_option
@config_option
@json_option
def command(
    files: tuple[Path, ...],
    everything: bool,
    write_config: Path | None,
    force: bool,
    day_first: bool | None,
    config_path: Path,
    as_json: bool,
    **candidate: Any,
) -> None:
    """Show what you spend by provider, model and project, from usage and cost exports.

    Each FILE is an export as you downloaded it, from OpenAI, Anthropic, Azure, AWS, a FOCUS bill, OpenRouter,
    LiteLLM, Langfuse or OpenTelemetry, or a ledger's folder. With no FILE, the config's ledger is read.
    Traffic that several files describe is counted once. Nothing is sent anywhere.
    """
    from router.bills.bill import ApiSpend, read_bill
    from router.bills.export import read_ledger_export
    from router.settings.load import load_settings
    from tui.terminal.bill_view import render_bill

    if not (files or config_path.exists()):
        raise click.UsageError(f"Name your exports. There is no {config_path} whose ledger could be read.")
    spend = (
        read_bill(files, day_first) if files else ApiSpend([read_ledger_export(load_settings(config_path))])
    )
    summary = spend.summary()
    steps = _write(spend, write_config, force, candidate) if write_config else []
    if as_json:
        print_json(summary.model_dump() | {"config": write_config, "next_steps": steps})
        return
    console().print(render_bill(summary, everything=everything))
    if steps:
        console().print(plain("\n  ".join([f"\nWrote {write_config}. Next:", *steps])), soft_wrap=True)
    elif summary.usd:
        named = shlex.join(map(str, files)) or shlex.quote(spend.exports[0].name)
        console().print(plain("\nTo see what this traffic would cost on open models:"))
        console().print(plain(f"breakeven plan --bill {named}", "cyan"), soft_wrap=True)


def _write(spend: "ApiSpend", path: Path, force: bool, candidate: dict[str, Any]) -> list[str]:
    from router.setup.billed_experiments import billed_experiments
    from router.setup.first_experiment import InitAnswers
    from router.setup.starter import write_config

    config = billed_experiments(
        spend, InitAnswers(**{key: value for key, value in candidate.items() if value})
    )
    return [*config.notes, *next_steps(write_config(path, config.document, overwrite=force))]
