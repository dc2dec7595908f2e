"""`breakeven dashboard`: the live screens."""

import sys
from pathlib import Path

import click

from models.errors import InputError
from tui.commands.common.options import FiniteRange, config_option


@click.command()
@config_option
@click.option(
    "--experiment", metavar="NAME", help="The experiment to open. Without it, several open on the whole bill."
)
@click.option(
    "--refresh",
    "refresh_s",
    type=FiniteRange(0.2, 3600),
    default=2,
    show_default=True,
    metavar="SECONDS",
    help="How long to wait between refreshes.",
)
def command(config_path: Path, experiment: str | None, refresh_s: float) -> None:
    """Open the dashboard on a live or a finished experiment. `?` explains each figure and key."""
    from tui.dashboard.app import Dashboard

    dashboard = Dashboard(config_path, experiment, refresh_s)
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise InputError("The dashboard needs a terminal. In a script, use `breakeven verdict` or `report`.")
    dashboard.run()
    sys.exit(dashboard.return_code)
