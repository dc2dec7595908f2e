"""`breakeven drill`: watch an endpoint fail and recover under a steady load."""

import asyncio
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from models.errors import BreakevenError, InputError
from router.experiments.drill.faults import Fault, ShellStep, Step
from router.experiments.drill.timeline import DrillOptions
from tui.commands.common.options import FiniteRange, config_option, experiment_option, json_option
from tui.commands.common.workload_options import workload_options
from tui.terminal.console import console, plain, print_json, remark
from tui.terminal.figures import count, duration, usd
from tui.terminal.long_run import run_interruptibly

if TYPE_CHECKING:
    from models.fabric.acceptance.findings import DrillResult
    from router.settings.settings import Settings
    from router.workloads.file_pass import Hints

MAX_REQUESTS = 200_000
_MADE_UP_TOKENS = 200, 50
_LINK_SLOWDOWN = 20
_BUILT_IN: dict[str, tuple[dict[str, float], dict[str, float]]] = {
    "stop": ({"stopped": True}, {"stopped": False}),
    "slow-link": ({"link_slowdown": _LINK_SLOWDOWN}, {"link_slowdown": 1}),
}


def _seconds(flag: str, default: float, words: str, least: float = 0) -> Callable[..., Any]:
    name = f"{flag[2:].replace('-', '_')}_s"
    kind = FiniteRange(least, 7200)
    return click.option(
        flag, name, type=kind, default=default, show_default=True, metavar="SECONDS", help=words
    )


@click.command()
@click.argument("endpoint", required=False)
@config_option
@experiment_option
@click.option("--fault", metavar="COMMAND", help="A shell command that stops a worker or degrades a link.")
@click.option("--repair", metavar="COMMAND", help="A command that undoes the fault, even after Ctrl-C.")
@click.option(
    "--built-in",
    type=click.Choice(list(_BUILT_IN)),
    help=f"For an emulated endpoint: stop its worker (default), or slow its links {_LINK_SLOWDOWN} times.",
)
@click.option(
    "--rate",
    "requests_per_s",
    type=FiniteRange(0.05, 1000),
    default=2,
    show_default=True,
    help="Requests a second.",
)
@_seconds("--before", 10, "How long to send load before the fault.")
@_seconds("--hold", 20, "The time between the fault and the repair.")
@_seconds("--settle", 10, "How long requests must stay good to count as a recovery.")
@_seconds("--max-wait", 600, "The longest wait for the recovery, and for the fault's command.", 0.1)
@_seconds("--timeout", 60, "A request that takes longer has failed.", 0.1)
@click.option(
    "--overflow/--no-overflow",
    default=True,
    show_default=True,
    help="Send failed requests on to the experiment's baseline.",
)
@click.option(
    "--budget",
    "budget_usd",
    type=FiniteRange(min=0),
    metavar="USD",
    default=1.0,
    show_default=True,
    help="The most to spend on overflow.",
)
@click.option(
    "--workload",
    type=click.Path(path_type=Path),
    help="Prompts or a trace. By default, short made-up prompts.",
)
@click.option("--output-tokens", type=click.IntRange(1, 2_000_000), help="The longest answer to ask for.")
@workload_options
@json_option
def command(
    config_path: Path,
    endpoint: str | None,
    fault: str | None,
    repair: str | None,
    built_in: str | None,
    workload: Path | None,
    output_tokens: int | None,
    hints: "Hints",
    as_json: bool,
    **given: Any,
) -> None:
    """Keep a steady load on ENDPOINT while a fault is made and repaired.

    It records the errors, the time to recover, and what overflow to the API cost. ENDPOINT is by default the
    experiment's only self-hosted candidate. The status is 1 if it does not recover.
    """
    from router.emulator.launch import emulated
    from router.experiments.drill.run import Drill
    from router.experiments.sweep.feed import Feed
    from router.ledger.journal import open_journal
    from router.settings.load import load_settings
    from router.workloads.entry import Entry
    from router.workloads.sources import open_workload

    settings = load_settings(config_path)
    options = _options(settings, endpoint, **given)
    _check_fault(settings, options.endpoint, fault, repair, built_in)
    made_up = Entry(input_tokens=_MADE_UP_TOKENS[0], output_tokens=_MADE_UP_TOKENS[1])
    rows = open_workload(workload, hints).rows if workload else [[made_up]]
    # The same request may go on to a managed API, which refuses the field that forces a length.
    feed = Feed(rows, output_tokens=output_tokens, exactly=False)
    with emulated(settings) as served, open_journal(served, "drill") as journal:
        chosen = _own(fault, repair, options) if fault else _emulated(served, options, built_in or "stop")
        drill = Drill(options, chosen, remark)
        onward = f" Failures go on to {options.overflow}, for up to {usd(options.budget_usd)}."
        pace = f"{options.requests_per_s:g} requests a second"
        remark(f"Sending {pace} to {options.endpoint}.{onward if options.overflow else ''}")
        run_interruptibly(lambda stop: drill.run(served, feed, journal, stop), patient=True)
    if drill.result is None:
        raise BreakevenError("Interrupted, so no result was stored. Check that the endpoint is well again.")
    (print_json if as_json else _print)(drill.result)
    if not drill.result.recovered:
        raise BreakevenError(f"{options.endpoint} did not recover. Repair it, or raise --max-wait.")


def _options(
    settings: "Settings", endpoint: str | None, experiment: str | None, overflow: bool, **given: float
) -> DrillOptions:
    from router.experiments.sweep.source import experiment_of, slo_of

    if endpoint is None:
        experiment = settings.pick_experiment(experiment)
        own = [
            name
            for name in settings.experiments[experiment].candidates
            if not settings.endpoints[name].priced
        ]
        if len(own) != 1:
            raise InputError(
                f"Name the endpoint to drill. Self-hosted candidates: {', '.join(own) or 'none'}."
            )
        endpoint = own[0]
    experiment = experiment_of(settings, endpoint, experiment)
    if paid := endpoint if settings.endpoints[endpoint].priced else settings.paid_source(endpoint):
        raise InputError(f"{paid} charges by the token. Drill an endpoint that you run yourself.")
    longest_s = given["before_s"] + given["hold_s"] + given["max_wait_s"]
    if given["requests_per_s"] * longest_s > MAX_REQUESTS:
        raise InputError(f"This could send over {MAX_REQUESTS:,} requests. Lower --rate or --max-wait.")
    if given["settle_s"] >= given["max_wait_s"]:
        raise InputError("--settle must be shorter than --max-wait, or no recovery can be seen.")
    baseline = settings.experiments[experiment].baseline if experiment and overflow else None
    return DrillOptions(
        endpoint=endpoint,
        experiment=experiment,
        overflow=None if baseline == endpoint else baseline,
        slo=slo_of(settings, experiment, {}),
        **given,
    )


def _check_fault(
    settings: "Settings", name: str, fault: str | None, repair: str | None, built_in: str | None
) -> None:
    endpoint = settings.endpoints[name]
    if fault and built_in:
        raise InputError("Give either --fault or --built-in.")
    if not fault and (repair or not endpoint.emulate):
        raise InputError(
            f"Say how to break {name}, as in --fault 'docker kill vllm' --repair 'docker start vllm'. "
            "Only an emulated endpoint has faults built in."
        )
    if built_in == "slow-link" and not endpoint.deployment:
        raise InputError(f"endpoints.{name} names no deployment, so it has no links to slow.")


def _own(fault: str, repair: str | None, options: DrillOptions) -> Fault:
    # A repair may be the server itself, which never returns. Only an early failure is waited for.
    undo = ShellStep("--repair", repair, options.settle_s) if repair else None
    # The command's text may hold a secret, and the result travels in reports.
    return Fault("own command", ShellStep("--fault", fault, options.max_wait_s), undo)


def _emulated(served: "Settings", options: DrillOptions, name: str) -> Fault:
    from router.emulator.faults import set_faults

    def step(changes: dict[str, float]) -> Step:
        url = served.endpoints[options.endpoint].base_url or ""
        return lambda: asyncio.to_thread(set_faults, url, **changes)

    return Fault(f"built-in {name}", *map(step, _BUILT_IN[name]))


def _print(result: "DrillResult") -> None:
    out = console()
    out.print(plain(f"{result.summary} ({result.basis.capitalize()}.)", "bold"))
    during = duration(result.latency_during_ms) if result.latency_during_ms else "no answer"
    out.print(f"Median latency: {duration(result.latency_before_ms)} before the fault, {during} during it.")
    if result.overflowed:
        cost = usd(result.overflow_cost_usd)
        out.print(
            plain(f"{count(result.overflowed)} went on to {result.overflow_endpoint}, and cost {cost}.")
        )
    out.print(f"Requests that got no answer at all: {count(result.lost)}.")
    for warning in result.warnings:
        out.print(plain(warning, "yellow"))
