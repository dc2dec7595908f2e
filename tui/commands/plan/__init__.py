"""`breakeven plan`: estimate the cost of each way to serve some traffic, before any experiment."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import click

from models.economics.demand import USUAL_TPOT_MS, USUAL_TTFT_MS
from models.planner.shortlist import Need
from models.serving.deployment import Dtype, KvDtype
from tui.commands.common.options import Amount, FiniteRange, config_option, json_option
from tui.commands.common.search_options import search_options
from tui.commands.common.workload_options import workload_options
from tui.commands.common.written_config import api_price_options, write_config_options
from tui.commands.plan.flags import INPUT_TOKENS, OUTPUT_TOKENS, Flags

if TYPE_CHECKING:
    from router.workloads.file_pass import Hints

_MS = FiniteRange(1, 1e8)
_PATH = click.Path(path_type=Path)


@contextmanager
def _uncollected() -> Iterator[None]:
    """Pause the garbage collector. A plan makes few cycles, and looking for them took a tenth of its time."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


@click.command("plan")
@click.option(
    "--bill",
    "bills",
    type=_PATH,
    multiple=True,
    metavar="FILE...",
    help="Your providers' usage and cost exports, as `breakeven bill` reads them.",
)
@click.argument("more_bills", nargs=-1, type=_PATH, metavar="")
@click.option(
    "--model",
    "models",
    multiple=True,
    metavar="NAME",
    help="An open model: a name, or its config.json. Repeatable.  [default: a shortlist]",
)
@click.option(
    "--needs",
    multiple=True,
    type=click.Choice(get_args(Need)),
    help="Something that the open model must be able to take. Repeatable.",
)
@click.option(
    "--context-tokens", type=Amount(1e8), metavar="N", help="The longest request that it must hold."
)
@click.option("--api-model", metavar="NAME", help="The API model that you pay for today.")
@click.option("--api-provider", metavar="NAME", help="Whose list price to take. By default its maker's.")
@api_price_options
@click.option("--monthly-spend", type=Amount(1e10), metavar="USD", help="Today's bill, such as 60000 or 60k.")
@click.option("--requests-per-day", type=Amount(1e11), metavar="N", help="Today's volume, such as 2M.")
@click.option("--workload", type=_PATH, help="A file of requests or a trace, for lengths and arrivals.")
@click.option(
    "--input-tokens", type=Amount(2e6), metavar="N", help=f"Mean prompt length.  [assumed: {INPUT_TOKENS}]"
)
@click.option(
    "--output-tokens", type=Amount(1e5), metavar="N", help=f"Mean answer length.  [assumed: {OUTPUT_TOKENS}]"
)
@click.option(
    "--cached-share",
    type=FiniteRange(0, 1),
    metavar="SHARE",
    help="The share of input that is cached.  [assumed: 0]",
)
@click.option(
    "--peak-to-mean",
    type=FiniteRange(1, 24),
    metavar="X",
    help="The busiest hour's load over the mean.  [assumed: 2]",
)
@click.option(
    "--growth-per-year",
    type=FiniteRange(-0.9, 10),
    default=0,
    metavar="X",
    help="Growth in volume, such as 0.5 for 50%.",
)
@click.option(
    "--ttft-ms", type=_MS, metavar="MS", help=f"Longest time to first token.  [assumed: {USUAL_TTFT_MS}]"
)
@click.option(
    "--tpot-ms", type=_MS, metavar="MS", help=f"Longest time per token.  [assumed: {USUAL_TPOT_MS}]"
)
@click.option("--latency-ms", type=_MS, metavar="MS", help="Longest whole reply. No other limit is assumed.")
@click.option(
    "--attainment",
    type=FiniteRange(0.5, 0.9999),
    default=0.99,
    show_default=True,
    metavar="SHARE",
    help="The share of requests that must meet the limits.",
)
@click.option(
    "--deadline-hours",
    type=FiniteRange(1, 720),
    metavar="H",
    help="Offline work: size the fleet by this deadline, and assume no limit on latency.",
)
@click.option("--system", "systems", multiple=True, metavar="NAME", help="Try only this system. Repeatable.")
@click.option(
    "--dtype",
    "dtypes",
    multiple=True,
    type=click.Choice(get_args(Dtype)),
    help="Try only this precision. Repeatable.",
)
@click.option(
    "--kv-dtype", type=click.Choice(get_args(KvDtype)), default="bf16", help="The KV cache's precision."
)
@search_options
@click.option("--all", "everything", is_flag=True, help="Show every host, system and exclusion.")
@write_config_options
@click.option("--api-url", metavar="URL", help="For that config: the API's address, if it is not known.")
@workload_options
@config_option
@json_option
def command(
    hints: "Hints",
    everything: bool,
    config_path: Path,
    as_json: bool,
    more_bills: tuple[Path, ...],
    **given: Any,
) -> None:
    """Estimate what your traffic would cost on open models: at a host, or on rented or owned GPUs.

    \b
    breakeven plan --bill usage.json costs.json
    breakeven plan --model llama-3.3-70b --api-model gpt-4o --monthly-spend 60k

    It needs no config, key or GPU, and it does not measure quality. If there is a config, its quotes, [costs]
    and [catalogue] apply.
    """
    if more_bills and not given["bills"]:
        raise click.UsageError(f"{more_bills[0]} follows no option. For an export, put --bill before it.")
    given["bills"] += more_bills
    with _uncollected():
        from tui.commands.plan.answer import answer

        answer(Flags(**given), hints, config_path, everything=everything, as_json=as_json)
