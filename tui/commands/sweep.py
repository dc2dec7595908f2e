"""`breakeven sweep`: measure the load at which one replica stops meeting the SLO."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from models.errors import BreakevenError, InputError
from models.wording import significant
from router.experiments.sweep.options import DEFAULT_BUDGET_USD, SweepOptions
from tui.commands.common.options import FiniteRange, config_option, experiment_option, json_option
from tui.commands.common.workload_options import workload_options
from tui.terminal.console import console, plain, print_json, remark
from tui.terminal.figures import count, duration, percent, usd
from tui.terminal.long_run import run_interruptibly, someone_can_answer

if TYPE_CHECKING:
    from models.evidence.sweep import SweepResult
    from router.experiments.sweep.step import SweepStep
    from router.workloads.file_pass import Hints

_POSITIVE = FiniteRange(min=0, min_open=True)
_RATE = FiniteRange(0.001, 100_000)
_TOKENS = click.IntRange(1, 2_000_000)
_SLO_FLAGS = ("ttft_ms", "tpot_ms", "latency_ms", "attainment")
_MISSES = {
    "errors": "errors",
    "ttft": "first token late",
    "tpot": "tokens slow",
    "latency": "reply late",
    "backlog": "queue grows",
}
_LINE = "{:<7}{:>10}{:>10}{:>9}{:>11}{:>11}  {}"


@click.command()
@click.argument("endpoint")
@config_option
@experiment_option
@click.option(
    "--workload",
    type=click.Path(path_type=Path),
    help="Prompts or a trace to send. By default the experiment's own traffic.",
)
@click.option("--input-tokens", type=_TOKENS, help="Send made-up prompts of this length instead.")
@click.option("--output-tokens", type=_TOKENS, help="Make every answer this long.")
@click.option("--ttft-ms", type=_POSITIVE, help="Override the SLO's limit on the time to first token.")
@click.option("--tpot-ms", type=_POSITIVE, help="Override the SLO's limit on the time per output token.")
@click.option("--latency-ms", type=_POSITIVE, help="Override the SLO's limit on the whole reply.")
@click.option(
    "--attainment",
    type=FiniteRange(0, 1, min_open=True, max_open=True),
    help="The share of requests that must meet the limits.",
)
@click.option(
    "--duration",
    "duration_s",
    type=FiniteRange(0, 3600, min_open=True),
    metavar="SECONDS",
    default=60,
    show_default=True,
    help="The least time to measure each rate that is close to the limit.",
)
@click.option(
    "--repeats",
    type=click.IntRange(1, 20),
    default=3,
    show_default=True,
    help="How many times to repeat the search, which gives the result its range.",
)
@click.option("--start-rate", type=_RATE, help="Requests a second to try first.")
@click.option("--max-rate", type=_RATE, help="Never send more requests a second than this.")
@click.option("--max-requests", type=click.IntRange(min=5), help="The most requests to send in total.")
@click.option(
    "--budget",
    "budget_usd",
    type=_POSITIVE,
    metavar="USD",
    default=DEFAULT_BUDGET_USD,
    show_default=True,
    help="The most to spend on a priced endpoint.",
)
@click.option("--seed", type=click.IntRange(min=0), default=0, help="The random seed for arrival times.")
@click.option("--yes", "-y", is_flag=True, help="Load a priced endpoint without asking.")
@workload_options
@json_option
def command(
    config_path: Path,
    endpoint: str,
    experiment: str | None,
    workload: Path | None,
    input_tokens: int | None,
    output_tokens: int | None,
    hints: "Hints",
    yes: bool,
    as_json: bool,
    **given: Any,
) -> None:
    """Find the highest rate of requests at which ENDPOINT meets the SLO.

    This overloads the endpoint on purpose, so point it at one replica that serves nobody else. The result
    goes to the ledger, where it replaces the modelled capacity of the endpoint's deployment.
    """
    from router.emulator.launch import emulated
    from router.experiments.sweep.run import Sweep
    from router.experiments.sweep.source import experiment_of, open_feed, sweep_slo
    from router.ledger.journal import open_journal
    from router.settings.load import load_settings

    settings = load_settings(config_path)
    experiment = experiment_of(settings, endpoint, experiment)
    slo, assumed = sweep_slo(settings, experiment, {name: given.pop(name) for name in _SLO_FLAGS})
    options = SweepOptions(endpoint=endpoint, experiment=experiment, slo=slo, **given)
    feed, source = open_feed(settings, endpoint, experiment, workload, hints, input_tokens, output_tokens)
    if settings.endpoints[endpoint].priced and not yes:
        _ask_to_spend(options)
    with emulated(settings) as served, open_journal(served, "sweep") as journal:
        sweep = Sweep(served, options, feed, journal)
        remark(f"Sweeping {endpoint} with {source}.")
        if assumed:
            remark(
                f"No SLO is set, so one is assumed: the first token within {slo.ttft_ms:,g} ms, then "
                f"{slo.tpot_ms:g} ms a token."
            )
        run_interruptibly(
            lambda _: sweep.run(lambda step: _show_step(step, sweep.findings.steps)), patient=False
        )
    if sweep.result and as_json:
        print_json({**dict(sweep.result), "spent_usd": sweep.spent_usd, "steps": sweep.findings.steps})
    elif sweep.result:
        _print(sweep.result, sweep.spent_usd)
    if sweep.interrupted:
        raise BreakevenError("Interrupted. Run the sweep again to its end for a result that sizes a fleet.")


def _ask_to_spend(options: SweepOptions) -> None:
    risk = (
        f"{options.endpoint} charges by the token. A sweep would spend up to {usd(options.budget_usd)} there "
        "(--budget), and may use up a rate limit that your application shares."
    )
    if not someone_can_answer():
        raise InputError(f"{risk} Pass --yes to go on.")
    click.confirm(f"{risk} Go on?", abort=True, err=True)


def _show_step(step: "SweepStep", steps: "list[SweepStep]") -> None:
    if len(steps) == 1:
        remark(_LINE.format("Search", "Requests/s", "Requests", "In SLO", "TTFT p99", "TPOT p99", ""))
    remark(
        _LINE.format(
            step.repeat or "rough",
            significant(step.requests_per_s),
            count(step.requests),
            percent(step.attainment),
            duration(step.ttft_p99_ms),
            duration(step.tpot_p99_ms),
            f"fails: {_MISSES[step.missed]}" if step.missed else "holds",
        )
    )


def _print(result: "SweepResult", spent_usd: float) -> None:
    basis, rate = "emulated" if result.emulated else "measured", significant(result.requests_per_s)
    met, meets = ("met the SLO", "meets the SLO") if result.slo else ("kept up", "keeps up")
    if not result.curve and not result.conclusive:
        headline = f"No rate was tried to its end, so the capacity of {result.endpoint} is unknown."
    elif not result.requests_per_s:
        headline = f"{result.endpoint} {met} at no rate that was tried ({basis})."
    elif not result.conclusive:
        headline = f"{result.endpoint} {met} at {rate} requests a second ({basis})."
    elif result.lower_bound:
        headline = f"{result.endpoint} {meets} at {rate} requests a second or more ({basis})."
    else:
        spread = f"{significant(result.low_requests_per_s)} to {significant(result.high_requests_per_s)}"
        headline = f"{result.endpoint} {meets} at up to {rate} requests a second ({spread}; {basis})."
    out = console()
    out.print(plain(headline, "bold"))
    out.print(
        f"{count(result.requests)} requests of {count(result.input_tokens)} tokens in and "
        f"{count(result.output_tokens)} out on average. Prefix cache hits: {percent(result.cached_share)}."
        + (f" Spent: {usd(spent_usd)}." if spent_usd else "")
    )
    for warning in result.warnings:
        out.print(plain(warning, "yellow"))
    if result.deployment_name is None:
        out.print(f"endpoints.{result.endpoint} names no deployment, so no fleet is sized by this.")
    elif result.conclusive:
        out.print("Next: breakeven verdict")
