"""`breakeven verdict`: print the decision."""

from pathlib import Path

import click

from tui.commands.common.options import config_option, experiment_option, json_option
from tui.terminal.console import console, print_json


@click.command("verdict")
@config_option
@experiment_option
@click.option(
    "--set",
    "overrides",
    metavar="KEY=VALUE",
    multiple=True,
    help="Try a what-if without editing the config, such as demand.requests_per_day=5e6 or "
    "costs.term_years=3. Repeat it for more keys.",
)
@click.option("--all", "everything", is_flag=True, help="Show every option, input and warning.")
@json_option
def command(
    config_path: Path, experiment: str | None, overrides: tuple[str, ...], everything: bool, as_json: bool
) -> None:
    """Show the decision: own, rent or stay on the API, with its reasons and the next step.

    It can read the ledger while the router is writing to it. The exit status is 0 for any verdict.
    """
    from router.evidence.decide import decide_experiment
    from router.settings.load import load_settings
    from tui.terminal.verdict_view import render_verdict

    decision = decide_experiment(load_settings(config_path, overrides), experiment, overrides=overrides)
    if as_json:
        print_json(decision)
    else:
        console().print(render_verdict(decision, everything=everything))
