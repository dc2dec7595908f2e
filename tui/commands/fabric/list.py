"""`breakeven fabric list`: print the catalogue."""

from collections.abc import Callable
from pathlib import Path

import click
from rich.table import Table

from models.catalogue.catalogue import Catalogue, load_catalogue, look_up
from models.catalogue.hardware import DefaultFigure
from tui.commands.common.options import config_option, json_option, optional_settings
from tui.terminal.console import console, plain, print_json
from tui.terminal.figures import UNKNOWN, compact, count
from tui.terminal.tables import figures_table

_KEY = (
    "Bandwidths are per direction. (p) preliminary. (e) no measurement backs it: predictions are "
    "extrapolated. Prices are assumed defaults, and ~ marks a ratio to another entry. --json gives each "
    "source and date; [catalogue] in the config adds or changes entries."
)


def _named(name: str, preliminary: bool, measured: bool = True) -> str:
    return f"{name} (p)" if preliminary else name if measured else f"{name} (e)"


def _quoted(quote: DefaultFigure | None) -> str:
    return f"{'~' if quote.ratio else ''}{compact(quote.value)}" if quote else UNKNOWN


def _systems(catalogue: Catalogue) -> Table:
    rows = (
        (
            _named(name, system.preliminary, look_up(catalogue.gpus, system.gpu, "gpu").measured),
            system.fabric,
            str(system.gpus_per_node),
            *map(_quoted, (system.purchase_usd, system.rent_usd_per_gpu_hour, system.power_kw)),
        )
        for name, system in catalogue.systems.items()
    )
    return figures_table(("System", "Fabric", "GPUs", "Buy $", "$/GPU-h", "kW"), rows, text_columns=2)


def _fabrics(catalogue: Catalogue) -> Table:
    rows = (
        (
            _named(name, fabric.preliminary, fabric.measured),
            fabric.kind + (", reduces in the switch" if fabric.in_switch_reduction else ""),
            f"{fabric.gbyte_s:,g}",
            "host" if fabric.kind == "pcie" else count(fabric.domain),
        )
        for name, fabric in catalogue.fabrics.items()
    )
    return figures_table(("Scale-up fabric", "Kind", "GB/s a GPU", "Domain"), rows, text_columns=2)


def _networks(catalogue: Catalogue) -> Table:
    rows = (
        (
            _named(name, network.preliminary),
            *(f"{figure:g}" for figure in (network.gbyte_s, network.nics_per_gpu, network.latency_us)),
            "yes" if network.rail_aligned else "no",
            f"{network.oversubscription:g}:1",
            _quoted(network.usd_per_port),
        )
        for name, network in catalogue.networks.items()
    )
    return figures_table(
        ("Network", "GB/s a port", "NICs/GPU", "Latency us", "Rails", "Spine", "$/port"), rows
    )


def _gpus(catalogue: Catalogue) -> Table:
    rows = (
        (
            _named(name, gpu.preliminary, gpu.measured),
            *map(count, (gpu.memory_gib, gpu.memory_gbyte_s)),
            *(count(peak) if peak else "-" for peak in (gpu.bf16_tflops, gpu.fp8_tflops, gpu.fp4_tflops)),
            count(gpu.tdp_w),
        )
        for name, gpu in catalogue.gpus.items()
    )
    return figures_table(("GPU", "GiB", "GB/s", "bf16 TFLOPS", "fp8", "fp4", "W"), rows)


def _models(catalogue: Catalogue) -> Table:
    rows = (
        (
            name,
            compact(model.total_params),
            f"{model.top_k} of {model.experts}" if model.experts else "dense",
            "MLA" if model.kv_lora_rank else "sliding" if model.sliding_layers else "full",
        )
        for name, model in catalogue.models.items()
    )
    return figures_table(("Model", "Parameters", "Experts", "Attention"), rows)


_TABLES: dict[str, Callable[[Catalogue], Table]] = {
    "systems": _systems,
    "fabrics": _fabrics,
    "networks": _networks,
    "gpus": _gpus,
    "models": _models,
}


@click.command("list")
@click.argument("section", type=click.Choice(tuple(_TABLES), case_sensitive=False), required=False)
@config_option
@json_option
def command(section: str | None, config_path: Path, as_json: bool) -> None:
    """List the catalogue, or one section of it, with the config's own entries."""
    catalogue = load_catalogue(optional_settings(config_path).catalogue)
    sections = [section] if section else list(_TABLES)
    if as_json:
        print_json({name: getattr(catalogue, name) for name in sections})
        return
    screen = console()
    for name in sections:
        screen.print(_TABLES[name](catalogue), "", sep="\n")
    screen.print(plain(_KEY, "dim"))
