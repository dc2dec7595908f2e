"""`breakeven plan`: estimate the cost of each way to serve some traffic, before any experiment."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import click

from models.serving.deployment import Dtype, KvDtype
from tui.commands.common.options import Amount, FiniteRange, config_option, json_option
from tui.commands.common.search_options import search_options
from tui.commands.common.workload_options import workload_options
from tui.commands.plan.flags import INPUT_TOKENS, OUTPUT_TOKENS, TPOT_MS, TTFT_MS, Flags

if TYPE_CHECKING:
    from router.workloads.file_pass import Hints

_MS = FiniteRange(1, 1e8)
_PRICE = FiniteRange(0, 1e5)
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
@click.option("--model", required=True, metavar="NAME", help="The open model: a name, or its config.json.")
@click.option("--api-model", metavar="NAME", help="The API model that you pay for today.")
@click.option("--api-provider", metavar="NAME", help="Whose list price to take. By default its maker's.")
@click.option(
    "--api-price", type=_PRICE, nargs=2, metavar="IN OUT", help="Its price in USD per million tokens."
)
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
@click.option("--ttft-ms", type=_MS, metavar="MS", help=f"Longest time to first token.  [assumed: {TTFT_MS}]")
@click.option("--tpot-ms", type=_MS, metavar="MS", help=f"Longest time per token.  [assumed: {TPOT_MS}]")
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
@click.option(
    "--write-config", type=_PATH, help="Write the config of the experiment that would test the plan."
)
@click.option("--force", is_flag=True, help="Replace that file if it exists.")
@click.option("--api-url", metavar="URL", help="For that config: the API's address, where it is not known.")
@click.option("--candidate-url", metavar="URL", help="For that config: a host of the model, or your node.")
@click.option("--candidate-model", metavar="NAME", help="The model's name there.")
@click.option("--candidate-price", type=_PRICE, nargs=2, metavar="IN OUT", help="Its price, if not listed.")
@workload_options
@config_option
@json_option
def command(hints: "Hints", everything: bool, config_path: Path, as_json: bool, **given: Any) -> None:
    """Rank the API, hosted, rented and owned ways to serve your traffic, with no config, key or GPU.

    \b
    breakeven plan --model llama-3.3-70b --api-model gpt-4o --monthly-spend 60k

    Every system, precision and layout is screened by formula, and the finalists are simulated. Quality is
    not measured. Where there is a config, its [costs] and [catalogue] apply.
    """
    with _uncollected():
        from tui.commands.plan.answer import answer

        answer(Flags(**given), hints, config_path, everything=everything, as_json=as_json)
