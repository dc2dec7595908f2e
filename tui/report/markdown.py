"""GitHub-flavoured Markdown, for a ticket. A chart is replaced by its figures if they are few."""

import re
from collections.abc import Iterable, Iterator

from tui.report.document import COMMAND, Block, Bullets, Charts, Cover, Paragraph, Report, Table, cell_text

MOST_CHART_ROWS = 16

# These characters could start markup inside a line. An underscore inside a word cannot.
_MARKUP = re.compile(r"[\\`*\[\]<>|~&#$!]|(?<![^\W_])_|_(?![^\W_])")
_LINE_START = re.compile(r"^(?:[-+=]|\d+[.)](?=\s|$))")
# Trackers link addresses, and notify whoever is mentioned, even through an escape. Code spans are spared.
_LIVE = re.compile(r"://|www\.|@\w|#\d")
_PIECE = re.compile(rf"{COMMAND}|[^\s`|\\]+|.")


def render_markdown(report: Report) -> bytes:
    parts = [*_cover(report.cover), f"{inert(report.scope)} · {inert(report.identity)}"]
    for section in report.sections:
        parts.append(f"## {section.title}")
        for topic in section.topics:
            if blocks := [text for block in topic.blocks for text in _block(block)]:
                parts += [f"### {inert(topic.title)}{f' ({topic.basis})' if topic.basis else ''}", *blocks]
    return ("\n\n".join(parts) + "\n").encode()


def _cover(cover: Cover) -> Iterator[str]:
    yield f"# {cover.question} {cover.answer.text}."
    yield from (f"> **{each.mark.text.capitalize()}:** {inert(each.text)}" for each in cover.notices)
    yield inert(cover.sentence)
    if cover.table:
        yield _table(cover.table)
    yield f"**Next step:** {inert(cover.next_step)}"
    yield _fenced(cover.command, "sh")
    rows = ((each.label, each.figure.text, each.figure.note, each.basis) for each in cover.figures)
    yield _grid(("Figure", "Value", "Note", "Basis"), (False, True, False, False), rows)
    if cover.facts:
        yield "\n".join(f"- **{label}:** {inert(text)}" for label, text in cover.facts)
    if cover.reversals:
        yield from ("**What could make it wrong:**", *_block(Bullets(cover.reversals)))
    yield "**Inputs:** " + ", ".join(f"{share.inputs} {share.basis}" for share in cover.shares) + "."


def _block(block: Block) -> Iterator[str]:
    if isinstance(block, Paragraph):
        yield inert(block.text)
    elif isinstance(block, Bullets):
        yield "\n".join(f"- {inert(line)}" for line in block.lines)
    elif isinstance(block, Table):
        yield _table(block)
    elif isinstance(block, Charts):
        tables = (chart.data for chart in block.charts if chart.data)
        yield from (_table(table) for table in tables if len(table.rows) <= MOST_CHART_ROWS)
    else:
        yield f"{inert(block.title)}{f' ({block.mark.text})' if block.mark else ''}:"
        yield _fenced(block.text, "text")


def _fenced(text: str, language: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text}\n{fence}"


def _table(table: Table) -> str:
    rows = [list(map(cell_text, row)) for row in table.rows]
    return _grid(table.headers, table.numeric, rows, table.strong_row)


def _grid(
    headers: Iterable[str],
    numeric: Iterable[bool],
    rows: Iterable[Iterable[str]],
    strong_row: int | None = None,
) -> str:
    lines = [list(map(inert, headers)), ["--:" if each else "---" for each in numeric]]
    for at, row in enumerate(rows):
        first, *rest = map(inert, row)
        lines.append([f"**{first}**" if at == strong_row else first, *rest])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def inert(text: str) -> str:
    """Put a text on one line, and escape it so that it is shown letter for letter."""
    line = _PIECE.sub(_escaped, " ".join(text.split()))
    return _LINE_START.sub(lambda found: f"{found[0][:-1]}\\{found[0][-1]}", line)


def _escaped(piece: re.Match[str]) -> str:
    if piece[1] or _LIVE.search(piece[0]):
        return f"`{piece[1] or piece[0]}`"
    return _MARKUP.sub(r"\\\g<0>", piece[0])
