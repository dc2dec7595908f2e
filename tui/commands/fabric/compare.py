"""`breakeven fabric compare`: model the same work on several systems."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, get_args

import click
from rich.table import Table

from models.catalogue.catalogue import Catalogue, load_catalogue, look_up
from models.errors import InputError
from models.serving.deployment import Deployment, Dtype, Engine, KvDtype
from models.serving.lengths import RequestLengths
from models.serving.slo import Slo
from models.serving.studies.comparison import Compared, ComparisonQuestion, SystemComparison, compare_systems
from models.serving.studies.frontier import Frontiers
from models.serving.studies.layout_search import SearchLimits
from models.serving.studies.worth import Worth, headline_of
from models.wording import significant
from tui.commands.common.options import FiniteRange, config_option, json_option, optional_settings
from tui.commands.common.search_options import search_options
from tui.terminal.commands_view import print_commands
from tui.terminal.console import console, plain, print_json
from tui.terminal.figures import count
from tui.terminal.frontier_view import render_frontiers
from tui.terminal.tables import figures_table

_MOST_SYSTEMS = 8
_LAYOUT_WORDS = {
    "TP": "TPn splits each layer over n GPUs.",
    "PP": "PPn splits the layers into n stages.",
    "DP": "DPn has n GPUs run attention for their own requests.",
    "EP": "EPn spreads the experts over n GPUs.",
    "prefill": "Prefill workers read the prompts, and decode workers write the answers.",
    "draft": "Drafts are tokens guessed ahead in each step.",
}
_TOKENS, _MS = click.IntRange(1, 2_000_000), FiniteRange(0, 1e9, min_open=True)


@click.command("compare", context_settings={"show_default": True})
@click.argument("systems", nargs=-1)
@click.option("--model", default="meta-llama/Llama-3.3-70B-Instruct", help="A model of the catalogue.")
@click.option(
    "--dtype",
    type=click.Choice(get_args(Dtype)),
    help="Precision of the weights. By default fp8, or the published one where that is narrower.",
)
@click.option(
    "--kv-dtype", type=click.Choice(get_args(KvDtype)), default="bf16", help="Precision of the KV cache."
)
@click.option("--engine", type=click.Choice(get_args(Engine)), default="vllm", help="The serving engine.")
@click.option("--input-tokens", type=_TOKENS, default=1000, metavar="N", help="Length of every prompt.")
@click.option("--output-tokens", type=_TOKENS, default=250, metavar="N", help="Length of every answer.")
@click.option("--cached-share", type=FiniteRange(0, 1), default=0.0, help="Share of input that is cached.")
@click.option("--ttft-ms", type=_MS, default=1500, metavar="MS", help="Limit on the time to the first token.")
@click.option("--tpot-ms", type=_MS, default=50, metavar="MS", help="Limit on the time per output token.")
@click.option("--offline", is_flag=True, help="Batch work: no limit on latency.")
@click.option("--tp", type=click.Choice([1, 2, 4, 8, 16, 32, 64]), help="Only this tensor parallelism.")
@search_options
@config_option
@json_option
def command(systems: tuple[str, ...], config_path: Path, as_json: bool, **given: Any) -> None:
    """Compare SYSTEMS on one model, each at its best layout, and say what the fabric is worth.

    The first system is compared with each of the others; by default, hgx-h100 with pcie-8x-h100.
    SYSTEM:FABRIC puts a system's GPUs on another fabric, as in hgx-h100:pcie5. 99% of requests must meet the
    latency limits.
    """
    catalogue = load_catalogue(optional_settings(config_path).catalogue)
    released = catalogue.architecture(given["model"], "--model").released_dtype
    if "/" not in given["model"]:
        # The commands need a name that an engine can download.
        given["model"] = catalogue.shaped_like(given["model"])
    given["dtype"] = given["dtype"] or ("fp8" if released in ("bf16", "unknown") else released)
    if len(systems) == 1 or len(systems) > _MOST_SYSTEMS:
        raise InputError(f"Name 2 to {_MOST_SYSTEMS} systems, such as: hgx-h100 hgx-h100:pcie5")
    bases = [_base(name, given, catalogue) for name in systems or ("hgx-h100", "pcie-8x-h100")]
    mix = RequestLengths.of([(given["input_tokens"], given["output_tokens"])], given["cached_share"])
    slo = Slo() if given["offline"] else Slo(ttft_ms=given["ttft_ms"], tpot_ms=given["tpot_ms"])
    limits = SearchLimits(given["max_gpus"], given["tp"], given["draft_tokens"], given["acceptance_length"])
    comparison = compare_systems(bases, ComparisonQuestion(catalogue, mix, slo, limits))
    if as_json:
        print_json(comparison)
    else:
        _show(comparison, _question_in_words(given))


def _base(name: str, given: dict[str, Any], catalogue: Catalogue) -> Deployment:
    system, _, fabric = name.partition(":")
    look_up(catalogue.systems, system, "system")
    if fabric:
        look_up(catalogue.fabrics, fabric, "fabric")
    settings = {key: given[key] for key in ("model", "dtype", "kv_dtype", "engine")}
    return Deployment(system=system, fabric=fabric or None, **settings)


def _question_in_words(given: dict[str, Any]) -> str:
    limits = f"TTFT {given['ttft_ms']:,g} ms and {given['tpot_ms']:,g} ms a token for 99% of requests"
    return (
        f"Modelled for {given['model']} in {given['dtype']} on {given['engine']}: {given['input_tokens']:,} "
        f"tokens in, {given['output_tokens']:,} out, {'no latency limit' if given['offline'] else limits}."
    )


def _cost_in_words(worth: Worth, frontiers: Frontiers | None) -> str:
    rents = {each.system: each.usd_per_gpu_hour for each in frontiers.systems} if frontiers else {}
    first, second = rents.get(worth.first), rents.get(worth.second)
    if not (worth.ratio and first and second) or first == second:
        return ""
    times = significant(first / second / worth.ratio, 2)
    return f" At list rents, a request costs about {times} times as much on {worth.first}."


def _show(comparison: SystemComparison, question: str) -> None:
    screen, systems = console(), comparison.systems
    for worth in comparison.worth:
        screen.print(plain(headline_of(worth) + _cost_in_words(worth, comparison.frontiers), "bold"))
        screen.print(plain(worth.sentence + "\n"))
    screen.print(plain(question + "\n"))
    headers = ("System", "Best layout", "Req/s a replica", "Req/s a GPU", "Range a GPU", "W a GPU")
    screen.print(figures_table(headers, map(_capacity_row, systems), text_columns=2))
    screen.print(plain(_legend(systems), "dim"))
    if comparison.frontiers:
        screen.line()
        screen.print(render_frontiers(comparison.frontiers))
    headers = ("Mean step at capacity, ms", "Total", "Compute", "Memory", "Communication", "Overhead")
    for table in (figures_table(headers, _step_rows(systems)), _collectives_table(systems)):
        screen.line()
        screen.print(table)
    screen.print(
        plain("\nRanges are from the model's error on held-out benchmarks. Power is assumed.", "dim")
    )
    for system in systems:
        if system.capacity and system.capacity.extrapolated:
            screen.print(plain(f"{system.name} is extrapolated: {'; '.join(system.capacity.extrapolated)}."))
    for system in systems:
        if system.deployment and system.commands and system.capacity and system.capacity.requests_per_s:
            screen.print(plain(f"\nThis serves a replica on {system.name}:"))
            print_commands(screen, system.deployment, system.commands)


def _legend(systems: tuple[Compared, ...]) -> str:
    """Explain the short forms that these layouts use."""
    layouts = " ".join(system.deployment.layout for system in systems if system.deployment)
    meanings = [meaning for word, meaning in _LAYOUT_WORDS.items() if word in layouts]
    return " ".join(["A replica is one running copy of the model.", *meanings])


def _capacity_row(system: Compared) -> tuple[str, ...]:
    if not (system.deployment and system.capacity and system.requests_per_s_per_gpu):
        return (system.name, "does not fit")
    low, expected, high = map(significant, system.requests_per_s_per_gpu)
    rate, watts = system.capacity.requests_per_s, system.capacity.gpu_power_w
    power = count(watts / system.deployment.gpus) if watts and rate else ""
    return system.name, system.deployment.layout, significant(rate), expected, f"{low}-{high}", power


def _step_rows(systems: tuple[Compared, ...]) -> Iterator[tuple[str, ...]]:
    for system in systems:
        if system.capacity and system.capacity.requests_per_s and (step := system.capacity.step):
            parts = step.total_ms, step.compute_ms, step.memory_ms, step.communication_ms, step.overhead_ms
            yield system.name, *(f"{part:,.1f}" for part in parts)


def _collectives_table(systems: tuple[Compared, ...]) -> Table:
    rows = []
    for across in zip(*(system.collectives for system in systems), strict=True):
        title = across[0].collective.replace("_", "-") + (
            ", engine's kernel" if across[0].engine_kernels else ""
        )
        for system, times in zip(systems, across, strict=True):
            rows.append((title, system.name, *map(significant, times.time_us_by_bytes.values())))
            title = ""
    first = systems[0].collectives[0]
    sizes = (f"{size >> 20} MiB" if size >> 20 else f"{size >> 10} KiB" for size in first.time_us_by_bytes)
    return figures_table((f"Over {first.ranks} GPUs, us", "System", *sizes), rows, text_columns=2)
