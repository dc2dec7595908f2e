"""The report's own words and tables, as values."""

from collections.abc import Iterator

from xlsxwriter import Workbook

from tui.report.document import Block, Bullets, Chart, Charts, Figure, Mark, Paragraph, Report, Section, Table
from tui.report.palette import TONES, WASH
from tui.report.xlsx.sheet import ASIDE, HEADING, INDENTED, RIGHT, Sheet, Style, number_style

LONG_TEXT_CHARS = 24
_RANGE_ENDS = ("low", "high")


def write_summary(book: Workbook, report: Report, *, has_model: bool) -> None:
    cover, sheet = report.cover, Sheet(book, "Summary", (28, 16, 16, 16, 18, 46), emulated=False)
    sheet.line(report.scope, ASIDE)
    for notice in cover.notices:
        sheet.line(f"{notice.mark.text.capitalize()}: {notice.text}", _toned(notice.mark))
    sheet.down()
    sheet.line(f"{cover.question} {cover.answer.text}.", HEADING | _toned(cover.answer))
    sheet.line(cover.sentence)
    sheet.line(f"Next step: {cover.next_step} {cover.command}", {"bg_color": WASH})
    sheet.down()
    if cover.table:
        _table(sheet, cover.table, narrow=True)
    sheet.headers(
        ("Figure", "Value", *_RANGE_ENDS, "Basis", "In words"), (False, True, True, True, False, False)
    )
    for each in (*cover.figures, *cover.exported):
        sheet.text(0, each.name)
        _figure(sheet, 1, each.figure, {"bold": True}, with_range=True)
        _cell(sheet, 4, Mark(each.basis, each.basis), {})
        _cell(sheet, 5, f"{each.label}: {each.figure.text} ({each.figure.note})", ASIDE)
        sheet.down()
    for title, lines in (
        ("The plan", [f"{label}: {text}" for label, text in cover.facts]),
        ("Why", [f"{each.mark.text.capitalize()}: {each.text}" for each in cover.reasons]),
        ("What could make it wrong", cover.reversals),
        (
            "The inputs behind these figures",
            [", ".join(f"{each.inputs} {each.basis}" for each in cover.shares)],
        ),
    ):
        if lines:
            sheet.heading(title)
            _block(sheet, Bullets(tuple(lines)))
    sheet.down()
    live = (
        "Ownership and Cash flow are formulas on the blue cells of Inputs. The other sheets stay as reported."
    )
    if cover.table:
        sheet.line("For one experiment's costs as live formulas, add --experiment NAME.", ASIDE)
    else:
        sheet.line(
            live if has_model else "There are no formulas: nothing that could be owned has a cost yet.", ASIDE
        )
    sheet.line(report.identity, ASIDE)
    for chart in cover.charts:
        if chart.data:
            sheet.heading(chart.title)
            _table(sheet, chart.data)


def write_section(book: Workbook, section: Section, *, emulated: bool) -> None:
    tables = [table for topic in section.topics for block in topic.blocks for table in _tables(block)]
    columns = max((sum(_spans(table)) for table in tables), default=0)
    sheet = Sheet(book, section.title, (30, *[15] * max(columns, 9)), emulated=emulated)
    for topic in section.topics:
        sheet.heading(f"{topic.title} ({topic.basis})" if topic.basis else topic.title)
        for block in topic.blocks:
            _block(sheet, block)


def _tables(block: Block) -> Iterator[Table]:
    charts: tuple[Chart, ...] = block.charts if isinstance(block, Charts) else ()
    yield from [block] if isinstance(block, Table) else (chart.data for chart in charts if chart.data)


def _block(sheet: Sheet, block: Block) -> None:
    if isinstance(block, Paragraph):
        sheet.line(block.text, ASIDE if block.aside else None)
    elif isinstance(block, Bullets):
        for line in block.lines:
            sheet.line(line)
    elif isinstance(block, Table | Charts):
        for table in _tables(block):
            _table(sheet, table)
    else:
        sheet.line(f"{block.title} ({block.mark.text})" if block.mark else block.title, {"bold": True})
        sheet.line(block.text, {"font_name": "Courier New", "bg_color": WASH})


def _ranged(table: Table) -> list[bool]:
    """Say of each column whether its ranges get two columns of their own."""
    return [
        numeric and any(isinstance(cell := row[at], Figure) and cell.low is not None for row in table.rows)
        for at, numeric in enumerate(table.numeric)
    ]


def _spans(table: Table) -> list[int]:
    """Count the sheet's columns that each column takes. Long texts take three, as ranges do."""
    return [3 if ranged or _is_wordy(table, at) else 1 for at, ranged in enumerate(_ranged(table))]


def _is_wordy(table: Table, at: int) -> bool:
    """Say whether a column holds long texts. The sheet's first column is wide enough for them already."""
    texts = (cell for row in table.rows if isinstance(cell := row[at], str))
    return at > 0 and any(len(text) > LONG_TEXT_CHARS for text in texts)


def _table(sheet: Sheet, table: Table, *, narrow: bool = False) -> None:
    ranged, spans = _ranged(table), [1] * len(table.headers) if narrow else _spans(table)
    starts = [sum(spans[:at]) for at in range(len(spans))]
    headers = [
        (text, table.numeric[at])
        for at, header in enumerate(table.headers)
        for text in (header, *(_RANGE_ENDS if ranged[at] else [""] * (spans[at] - 1)))
    ]
    sheet.headers(*zip(*headers, strict=True))
    for number, row in enumerate(table.rows):
        for at, cell in enumerate(row):
            style: Style = {"bold": number == table.strong_row}
            style |= RIGHT if table.numeric[at] else INDENTED if at else {"align": "left"}
            if isinstance(cell, Figure):
                _figure(sheet, starts[at], cell, style, with_range=spans[at] > 1)
            else:
                _cell(sheet, starts[at], cell, style, spans[at])
        sheet.down()
    sheet.down()


def _figure(sheet: Sheet, column: int, figure: Figure, style: Style, *, with_range: bool) -> None:
    if figure.value is None:
        sheet.text(column, figure.text, RIGHT | style)
        return
    sheet.number(column, figure.value, style | number_style(figure.value, figure.unit))
    for offset, end in enumerate((figure.low, figure.high) if with_range else (), 1):
        if end is not None:
            sheet.number(column + offset, end, ASIDE | number_style(end, figure.unit))


def _cell(sheet: Sheet, column: int, cell: str | Mark, style: Style, span: int = 1) -> None:
    style = INDENTED | style if "align" not in style else style
    if isinstance(cell, Mark):
        sheet.text(column, cell.text, style | _toned(cell), span=span)
    else:
        sheet.text(column, cell, style, span=span)


def _toned(mark: Mark) -> Style:
    return {"bold": True, "font_color": TONES[mark.tone]}
