"""`breakeven workload`: describe a file of requests, a trace, a usage table or a ledger."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click
from rich.status import Status
from rich.table import Table

from models.wording import significant
from tui.commands.common.options import json_option
from tui.commands.common.workload_options import workload_options
from tui.terminal.console import console, plain, print_json
from tui.terminal.figures import UNKNOWN, count, percent

if TYPE_CHECKING:
    from router.workloads.entry import Entry
    from router.workloads.file_pass import Hints
    from router.workloads.lengths import LengthSummary
    from router.workloads.summary import Summary


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@workload_options
@json_option
def command(file: Path, hints: "Hints", as_json: bool) -> None:
    """Describe a workload or a trace: its requests, token lengths and arrivals.

    FILE is CSV, JSONL or JSON, gzipped or not, or another ledger's folder. Its format and common column
    names are found from the content. Nothing is sent anywhere and no config is needed.
    """
    from router.workloads.sources import open_workload
    from router.workloads.summary import summarise

    workload = open_workload(file, hints)
    with console(stderr=True).status("Reading") as status:
        summary = summarise(workload._replace(rows=_counted(workload.rows, status)))
    if as_json:
        print_json(summary)
        return
    table = Table.grid(padding=(0, 2))
    table.add_column(no_wrap=True)
    for label, value in (*_content(summary), *_timing(summary)):
        table.add_row(plain(label, "dim"), plain(value))
    console().print(plain(f"{file}: {summary.description}", "bold"), table, sep="\n")
    for warning in summary.warnings:
        console().print(plain(warning, "yellow"))


def _counted(rows: "Iterator[list[Entry]]", status: Status) -> "Iterator[list[Entry]]":
    for number, row in enumerate(rows, 1):
        if number % 10_000 == 0:
            status.update(f"{count(number)} rows read")
        yield row


def _content(summary: "Summary") -> Iterator[tuple[str, str]]:
    rows = "" if summary.rows == summary.requests else f" in {count(summary.rows)} rows"
    yield "Requests", f"{count(summary.requests)}{rows}"
    yield "Input tokens", _tokens(summary.input_tokens, summary.input_lengths)
    yield "Output tokens", _tokens(summary.output_tokens, summary.output_lengths)
    shares = {"Cached input": summary.cached_input_tokens, "Reusable prefixes": summary.reusable_input_tokens}
    for label, tokens in shares.items():
        if tokens is not None and summary.input_tokens:
            yield label, f"{count(tokens)} tokens, {percent(tokens / summary.input_tokens)} of the input"
    counts = {
        "Expected answers": summary.requests_with_expected,
        "Logged answers": summary.requests_with_logged_answer,
        "Failed requests": summary.failed_requests,
    }
    yield from ((label, count(requests)) for label, requests in counts.items() if requests)
    if summary.tags:
        yield "Tags", ", ".join(f"{tag} {count(requests)}" for tag, requests in summary.tags.items())


def _tokens(total: int | None, lengths: "LengthSummary | None") -> str:
    if lengths is None:
        return UNKNOWN
    source = "measured" if lengths.basis == "measured" else "estimated"
    figures = {"mean": lengths.mean, "median": lengths.p50, "p99": lengths.p99, "longest": lengths.max}
    each = ", ".join(f"{name} {count(value)}" for name, value in figures.items() if value is not None)
    return f"{count(total)}, {source}\n{each}"


def _timing(summary: "Summary") -> Iterator[tuple[str, str]]:
    from router.workloads.summary import span

    if summary.duration_s is None:
        return
    start = f" from {summary.started_at:%Y-%m-%d %H:%M} UTC" if summary.started_at else ""
    yield "Covers", f"{span(summary.duration_s)}{start}"
    if not (per_minute := summary.mean_requests_per_minute):
        return
    yield "Mean rate", f"{significant(per_minute)} requests a minute"
    if summary.duration_s >= 60:
        period_s = summary.period_s or 60
        busiest = summary.busiest_period_requests or summary.busiest_minute_requests or 0
        name = {60: "minute", 3600: "hour", 86_400: "day"}.get(round(period_s)) or span(period_s)
        ratio = busiest * 60 / period_s / per_minute
        yield f"Busiest {name}", f"{count(busiest)} requests, {ratio:.1f} times the mean"
