"""Totals for each minute, hour or day, as a provider exports them. A period may have several rows."""

from collections.abc import Iterator

from router.files.record import Record
from router.protocols.documents import objects_in
from router.workloads.entry import Entry
from router.workloads.file_pass import FilePass, Format
from router.workloads.token_columns import token_counts

_END = ("end_time", "bucket_end", "period_end")


def _matches(record: Record, reading: FilePass) -> object:
    counted = record.column(*reading.names.requests) or isinstance(record.get("results"), list)
    return counted and record.column(*reading.names.time) and not record.column(*reading.names.prompt[:6])


def _totals(cells: Record, reading: FilePass, at_s: float, until_s: float | None) -> Entry:
    names = reading.names
    requests = cells.count(*names.requests)
    input_tokens, cached_tokens, output_tokens = token_counts(
        cells, names, lambda row, each: row.count(*each)
    )
    if requests is None and (input_tokens or output_tokens or cells.get(*names.requests) is not None):
        raise cells.missing(*names.requests)
    # OpenAI's export leaves the cells of an idle period empty.
    return Entry(
        at_s=at_s,
        is_total=True,
        until_s=until_s,
        requests=requests or 0,
        input_tokens=input_tokens,
        cached_input_tokens=cached_tokens,
        output_tokens=output_tokens,
    )


def _read(record: Record, reading: FilePass) -> Iterator[Entry]:
    at_s, until_s = reading.start_s(record), reading.time_s(record, _END)
    if at_s is None:
        raise record.missing(*reading.names.time)
    if until_s is not None and until_s <= at_s:
        raise record.bad_value(_END, "is not after the period's start. Correct or remove the row")
    for cells in [record.child(each) for each in objects_in(record.get("results"))] or [record]:
        yield _totals(cells, reading, at_s, until_s)


USAGE_TABLE = Format("usage_table", "a usage table", _matches, _read, holds_text=False)
