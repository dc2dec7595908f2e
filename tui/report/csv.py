"""Every figure and finding as one long table, ready for a pivot."""

import csv
import io
from collections.abc import Iterator

from models.provenance import Basis
from models.text import inert_cell
from tui.report.document import (
    Block,
    Bullets,
    Cell,
    Charts,
    Cover,
    Figure,
    Mark,
    Paragraph,
    Report,
    Table,
    cell_text,
)

COLUMNS = ("section", "topic", "row", "column", "value", "low", "high", "unit", "basis", "text")

_Entry = tuple[str, str, Cell, str | None]
"""A row's name, a column's, the cell, and its own basis."""


def render_csv(report: Report) -> bytes:
    output = io.StringIO()
    writer = csv.writer(output)
    writer.writerow(COLUMNS)
    summary = [
        ("Scope", "", report.scope, None),
        ("Hashes", "", report.identity, None),
        *_cover(report.cover),
    ]
    writer.writerows(_line("Summary", "Summary", None, entry) for entry in summary)
    tables = [("Workloads", report.cover.table), *((each.title, each.data) for each in report.cover.charts)]
    for title, table in tables:
        entries = _cells(table) if table else ()
        writer.writerows(_line("Summary", title, report.cover.figures[0].basis, each) for each in entries)
    for section in report.sections:
        for topic in section.topics:
            entries = (entry for block in topic.blocks for entry in _entries(block))
            # A table may repeat rows of a chart's data, and a pivot would add both.
            once = dict.fromkeys(entries)
            writer.writerows(_line(section.title, topic.title, topic.basis, entry) for entry in once)
    # Excel reads a CSV file as UTF-8 only if it has a byte order mark.
    return output.getvalue().encode("utf-8-sig")


def _cover(cover: Cover) -> Iterator[_Entry]:
    yield "Verdict", "", cover.verdict, None
    yield from (("Notice", each.mark.text, each.text, None) for each in cover.notices)
    yield "Recommendation", "", cover.sentence, None
    yield "Next step", "", cover.next_step, None
    yield "Command", "", cover.command, None
    yield from ((each.name, "", each.figure, each.basis) for each in (*cover.figures, *cover.exported))
    yield from ((label, "", text, None) for label, text in cover.facts)
    yield from (
        ("Inputs", each.basis, Figure(each.inputs, str(each.inputs), "count"), each.basis)
        for each in cover.shares
    )


def _entries(block: Block) -> Iterator[_Entry]:
    if isinstance(block, Table):
        yield from _cells(block)
    elif isinstance(block, Charts):
        yield from (entry for chart in block.charts if chart.data for entry in _cells(chart.data))
    elif isinstance(block, Bullets):
        yield from (("", "", line, None) for line in block.lines)
    elif isinstance(block, Paragraph):
        yield "", "", block.text, None
    else:
        yield block.title, block.mark.text if block.mark else "", block.text, None


def _cells(table: Table) -> Iterator[_Entry]:
    # A table whose columns are the things compared has its bases in a row.
    by_column = next((row for row in table.rows if row[0] == "Basis"), None)
    for row in table.rows:
        name = " / ".join(map(cell_text, row[: table.names]))
        own = row[table.headers.index("Basis")] if "Basis" in table.headers else None
        told = [at for at in range(table.names, len(row)) if row[at] != "" and row[at] is not own]
        if not told:
            yield name, "", "", None
        for at in told:
            basis = by_column[at] if by_column and isinstance(row[at], Figure) else own
            yield name, table.headers[at], row[at], basis.text if isinstance(basis, Mark) else None


def _line(section: str, topic: str, basis: Basis | None, entry: _Entry) -> list[object]:
    row, column, cell, own_basis = entry
    numbers = (cell.value, cell.low, cell.high, cell.unit) if isinstance(cell, Figure) else (None,) * 4
    return [
        *map(inert_cell, (section, topic, row, column)),
        *numbers,
        own_basis or basis,
        inert_cell(cell_text(cell)),
    ]
