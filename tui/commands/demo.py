"""`breakeven demo`: a whole experiment on emulated endpoints, through the real router."""

import asyncio
import shlex
import sys
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from threading import Event

import click
from rich.progress import BarColumn, MofNCompleteColumn, Progress

from models.decision.results.decision import Decision
from router.emulator.answers.demo_tasks import demo_tasks
from router.emulator.demo_client import send_tasks
from router.emulator.launch import emulated
from router.server.service import running_router
from router.settings.settings import Settings
from router.verdicts.whole_bill import decide_each, decide_named_or_all
from tui.commands.common.options import json_option
from tui.commands.demo_folder import WORKLOAD, prepare_folder, tasks_so_far
from tui.terminal.console import console, print_json, remark
from tui.terminal.long_run import someone_can_answer
from tui.terminal.verdict_view import print_decision, render_verdict
from tui.terminal.whole_bill import render_whole_bill

SYNTHETIC = (
    "This is a demo. Its answers are synthetic and its endpoints are emulated, so it says nothing about any "
    "real model or API. The verdict is computed like any other."
)


@click.command()
@click.option(
    "--dir",
    "folder",
    type=click.Path(file_okay=False, path_type=Path),
    help="Where the config, ledger and report go: by default breakeven-demo, or breakeven-company with "
    "--company. Running the demo there again adds to its sample.",
)
@click.option("--company", is_flag=True, help="Decide for a whole bill: five workloads on three vendors.")
@click.option("--no-dashboard", is_flag=True, help="Print the verdict without opening the dashboard.")
@click.option(
    "--tasks",
    "count",
    type=click.IntRange(1, 100_000),
    default=260,
    show_default=True,
    help="Requests to send to each experiment.",
)
@json_option
def command(folder: Path | None, company: bool, no_dashboard: bool, count: int, as_json: bool) -> None:
    """Run a whole experiment with no key, GPU or network.

    Synthetic tasks go through the real router to an emulated API, and to an emulated 70B model on NVSwitch,
    on PCIe and split over Ethernet. With --company, five workloads are tried on two open models and a host.
    """
    from tui.report.write import write_report

    folder = folder or Path("breakeven-company" if company else "breakeven-demo")
    settings = prepare_folder(folder, company=company)
    remark(SYNTHETIC)
    watching = not (no_dashboard or as_json) and someone_can_answer() and sys.stdout.isatty()
    _run(settings, count, watching)
    decision = decide_named_or_all(settings, None if company else "demo")
    write_report(decision, folder / "report.html", experiments=decide_each(settings) if company else None)
    if as_json:
        print_json(decision)
    else:
        if isinstance(decision, Decision):
            print_decision(render_verdict(decision, config_path=settings.path), decision)
        else:
            print_decision(render_whole_bill(decision, config_path=settings.path), decision)
    commands = [
        "verdict --set demand.requests_per_day=200000",
        f"replay {shlex.quote(str(folder / WORKLOAD))}",
    ]
    if company:
        commands = ["verdict --experiment support", "verdict --experiment support --compare llama qwen"]
    lines = (
        f"  breakeven {each} --config {shlex.quote(str(settings.path))}" for each in ["dashboard", *commands]
    )
    remark(f"\nThe answers were synthetic. Open {folder / 'report.html'}, or try:\n" + "\n".join(lines))


def _run(settings: Settings, count: int, watching: bool) -> None:
    tasks, stop = demo_tasks(count, tasks_so_far(settings)), Event()
    models = {name: settings.endpoints[each.baseline].model for name, each in settings.experiments.items()}
    progress = Progress(
        "Tasks", BarColumn(), MofNCompleteColumn(), console=console(stderr=True), transient=True
    )
    bar = progress.add_task("", total=count * len(models))
    with emulated(settings) as located, running_router(located) as base_url, ThreadPoolExecutor(1) as thread:
        sending = thread.submit(
            asyncio.run, send_tasks(base_url, tasks, models, stop, lambda: progress.advance(bar))
        )
        try:
            _watch(settings) if watching else _wait(sending, progress)
        finally:
            stop.set()
        sending.result()
        remark("Waiting for the candidates' last answers.")


def _watch(settings: Settings) -> None:
    from tui.dashboard.app import Dashboard

    Dashboard(settings.path).run()


def _wait(sending: Future[None], progress: Progress) -> None:
    with suppress(KeyboardInterrupt), progress:
        sending.result()
