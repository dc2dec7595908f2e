"""A report as the HTML and PDF templates take it: plain data, each part with its kind, and charts drawn."""

from collections.abc import Iterator
from dataclasses import fields, is_dataclass, replace
from typing import Any

from tui.report import palette
from tui.report.charts.spec import Font, can_draw, draw
from tui.report.document import COMMAND, Block, Chart, Charts, Paragraph, Report

NO_CHARTS = "Charts cannot be drawn while the address space is limited (ulimit -v), so they are left out."


def page_data(report: Report, chart_font: Font) -> dict[str, Any]:
    report = report if can_draw() else _without_charts(report)
    colours = {"ink": palette.INK, "muted": palette.MUTED, "rule": palette.RULE, "wash": palette.WASH}
    return {
        "report": _plain(report, chart_font),
        "colours": colours | {"accent": palette.ACCENT},
        "tones": palette.TONES,
        "command": COMMAND,
    }


def _without_charts(report: Report) -> Report:
    sections = tuple(
        replace(
            section,
            topics=tuple(replace(each, blocks=tuple(_figures(each.blocks))) for each in section.topics),
        )
        for section in report.sections
    )
    cover = replace(report.cover, charts=(), more=f"{report.cover.more} {NO_CHARTS}".strip())
    return replace(report, cover=cover, sections=sections)


def _figures(blocks: tuple[Block, ...]) -> Iterator[Block]:
    """Replace each chart by the table of its points, if it has one."""
    for block in blocks:
        if not isinstance(block, Charts):
            yield block
            continue
        for chart in block.charts:
            yield chart.data or Paragraph(f'The chart "{chart.title}" is left out.', aside=True)


def _plain(part: object, font: Font) -> object:
    if isinstance(part, Chart):
        return {"title": part.title, "legend": _plain(part.legend, font), "svg": draw(part.spec, font)}
    if is_dataclass(part):
        values = {each.name: _plain(getattr(part, each.name), font) for each in fields(part)}
        return {"kind": type(part).__name__, **values}
    return [_plain(each, font) for each in part] if isinstance(part, tuple) else part
