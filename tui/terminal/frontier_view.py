"""Cost per million tokens against speed per user, as a chart of characters."""

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from models.serving.studies.frontier import Frontiers
from tui.terminal.console import plain
from tui.terminal.drawing import MARKERS, ChartLine, Drawing, plot_rows
from tui.terminal.figures import usd
from tui.terminal.tables import figures_table

TITLE = "Cost per million output tokens against tokens a second per user"
_WIDTH, _HEIGHT = 76, 14


def frontier_note(frontiers: Frontiers) -> str:
    prices = "; ".join(
        f"{each.system} {usd(each.usd_per_gpu_hour)} ({each.price_source})" for each in frontiers.systems
    )
    return f"Modelled by formula, each point at its best layout and fully loaded. A GPU-hour costs: {prices}."


def render_frontiers(frontiers: Frontiers) -> RenderableType:
    """Draw as many systems on each chart as there are textures for their lines."""
    lines = [
        ChartLine(
            each.system,
            [(point.user_tokens_per_s, point.usd_per_million_output_tokens) for point in each.points],
        )
        for each in frontiers.systems
    ]
    parts = [plain(TITLE, "bold"), plain(frontiers.sentence)]
    for start in range(0, len(lines), len(MARKERS)):
        drawn = lines[start : start + len(MARKERS)]
        rows = plot_rows(Drawing(TITLE, drawn, y_text=usd, logarithmic=True), _WIDTH, _HEIGHT)
        legend = "  ".join(
            f"{sample} {line.label}" for (_, sample), line in zip(MARKERS, drawn, strict=False)
        )
        parts += [Text("\n".join(map(str.rstrip, rows)), no_wrap=True, overflow="crop"), plain(legend)]
    return Group(*parts, Text(), _costs_table(frontiers), plain(frontier_note(frontiers), "dim"))


def _costs_table(frontiers: Frontiers) -> Table:
    """The chart's figures, since characters cannot show which of two close lines is the lower."""
    costs = [
        {point.user_tokens_per_s: usd(point.usd_per_million_output_tokens) for point in each.points}
        for each in frontiers.systems
    ]
    speeds = sorted({speed for each in costs for speed in each})
    rows = (
        (each.system, *(own.get(speed, "-") for speed in speeds))
        for each, own in zip(frontiers.systems, costs, strict=True)
    )
    return figures_table(("Tokens/s", *(f"{speed:g}" for speed in speeds)), rows)
