"""Colours from the current theme, for text and charts that Textual's styles do not reach."""

from textual.app import App
from textual.color import Color

_SERIES = ("text-primary", "text-accent", "text-error", "text-success")
_BY_STATUS = {
    **dict.fromkeys(("justified", "pass", "move"), ("✓", "text-success")),
    **dict.fromkeys(("not_justified", "fail", "keep"), ("×", "text-error")),
    **dict.fromkeys(("undecided", "unsure", "inconclusive"), ("?", "text-warning")),
}


def series_colour(app: App[None], index: int) -> Color:
    return Color.parse(app.theme_variables[_SERIES[index % len(_SERIES)]])


def status_style(app: App[None], status: str) -> tuple[str, str]:
    """Return the sign and the colour of a status. The sign serves where colour cannot be seen."""
    sign, variable = _BY_STATUS[status]
    return sign, Color.parse(app.theme_variables[variable]).hex6
