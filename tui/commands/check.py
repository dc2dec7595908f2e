"""`breakeven check`: validate the config and probe its endpoints."""

import asyncio
from contextlib import ExitStack
from pathlib import Path

import click
from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from models.errors import InputError
from router.emulator.launch import emulated
from router.settings.load import load_settings
from router.settings.settings import Settings
from router.setup.probe.checkup import Checkup, Probing, offline_checkup, probed
from router.setup.probe.length import Demands, demands_of
from router.setup.probe.result import ProbeResult
from router.workloads.file_pass import Hints
from router.workloads.sources import open_workload
from tui.commands.common.options import FiniteRange, config_option, json_option
from tui.commands.common.workload_options import workload_options
from tui.terminal.console import console, plain, print_json, remark

_STYLES = {"ok": "green", "skipped": "dim", "warning": "yellow", "fault": "bold red"}
_ENCRYPTION = {True: " (encrypted)", False: " (NOT encrypted)", None: " (this machine)"}


@click.command()
@config_option
@click.option(
    "--workload",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Send this workload's longest prompt to each endpoint, and require the features that it uses.",
)
@click.option("--offline", is_flag=True, help="Call nothing: validate the config and list where prompts go.")
@click.option(
    "--timeout",
    "timeout_s",
    type=FiniteRange(0, 3600, min_open=True),
    default=60,
    show_default=True,
    metavar="SECONDS",
    help="The longest wait for one probe.",
)
@click.option(
    "--budget",
    "budget_usd",
    type=FiniteRange(0),
    default=0.5,
    show_default=True,
    metavar="USD",
    help="The most that sending the longest prompt to one endpoint may cost.",
)
@json_option
@workload_options
def command(
    config_path: Path,
    workload: Path | None,
    offline: bool,
    timeout_s: float,
    budget_usd: float,
    as_json: bool,
    hints: Hints,
) -> None:
    """Validate the config and probe each endpoint.

    Each endpoint gets a handful of short requests, which are not recorded. The exit status is 2 for a fault
    in the config or a missing key, 1 for a fault of an endpoint, and 0 where there are only warnings.
    """
    settings = load_settings(config_path)
    if offline and workload:
        raise InputError("--workload is tried by calling the endpoints. Leave out --offline.")
    demands = _demands(workload, hints) if workload else None
    checkup = offline_checkup(settings)
    bad_input = checkup.faults > 0
    if not offline:
        remark(f"Probing {', '.join(settings.endpoints) or 'nothing'}...")
        checkup = _probe(checkup, settings, Probing(timeout_s, budget_usd, demands))
    if as_json:
        print_json(checkup)
    else:
        _show(checkup)
    if checkup.faults:
        raise SystemExit(2 if bad_input else 1)


def _demands(workload: Path, hints: Hints) -> Demands:
    demands = demands_of(open_workload(workload, hints).entries())
    if not demands.tokens:
        raise InputError(f"{workload} has no single request whose length is known. Name a file of requests.")
    return demands


def _probe(checkup: Checkup, settings: Settings, probing: Probing) -> Checkup:
    with ExitStack() as stack:
        try:
            settings = stack.enter_context(emulated(settings))
        except InputError as error:
            checkup.config.append(ProbeResult.fault("emulator", str(error)))
        return asyncio.run(probed(checkup, settings, probing))


def _show(checkup: Checkup) -> None:
    out = console()
    _show_notes(out, "Config", checkup.config)
    for name, notes in checkup.endpoints.items():
        _show_notes(out, f"Endpoint {name}", notes)
    out.print("Who receives prompts", style="bold")
    for recipient in checkup.recipients:
        out.print(plain(f"  {recipient.host}{_ENCRYPTION[recipient.encrypted]}"))
        out.print(Padding(plain("\n".join(recipient.receives)), (0, 0, 0, 4), expand=False))
    out.print("\nWhat is stored", style="bold")
    out.print(Padding(plain("\n".join(checkup.stored)), (0, 0, 1, 2), expand=False))
    faults = checkup.faults
    if faults:
        out.print(f"{faults} fault{'s' * (faults > 1)} to fix before the experiment.", style="bold red")
    else:
        out.print("No fault was found.", style="bold green")


def _show_notes(out: Console, title: str, notes: list[ProbeResult]) -> None:
    out.print(plain(title, "bold"))
    table = Table.grid(padding=(0, 2))
    table.add_column(min_width=7)
    table.add_column(min_width=10)
    table.add_column(overflow="fold")
    for note in notes:
        table.add_row(Text(note.status, _STYLES[note.status]), plain(note.probe), plain(note.detail))
        if note.remedy:
            table.add_row("", "", plain(note.remedy, "bold"))
    out.print(Padding(table, (0, 0, 1, 2), expand=False))
