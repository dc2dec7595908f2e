"""What the dashboard's tabs have in common."""

from collections.abc import Iterable
from functools import cached_property
from typing import ClassVar

from rich.console import RenderableType
from rich.text import Text
from textual.binding import Binding
from textual.containers import Container, VerticalScroll

from tui.dashboard.colours import series_colour, status_style
from tui.dashboard.data import DashboardData
from tui.dashboard.widgets.table import SortableTable
from tui.terminal.console import plain
from tui.terminal.tables import hanging


class SideBySide(Container):
    """Two boxes, side by side where there is room."""

    BLANK = True


class Page(VerticalScroll):
    BLANK = True  # It has only a background of its own, which Textual then paints far faster.
    TITLE: ClassVar[str]
    EXPLANATIONS: ClassVar[dict[str, str]]
    """What `?` says of each figure."""

    # These come before a table's own, or what lies below it could only be reached with the mouse.
    BINDINGS = [
        Binding("pageup", "page_up", show=False, priority=True),
        Binding("pagedown", "page_down", show=False, priority=True),
    ]

    data: DashboardData | None = None

    @cached_property
    def tables(self) -> list[SortableTable]:
        return list(self.query(SortableTable))

    def show(self, data: DashboardData, *, again: bool = False) -> None:
        shown, self.data = self.data, data
        if again or shown is None or self.differs(shown, data):
            self.draw(data)

    def watch_has_focus(self, _has_focus: bool) -> None:
        """Ignore the focus. No style depends on it, so Textual need not restyle everything inside."""

    def differs(self, shown: DashboardData, data: DashboardData) -> bool:
        return shown.decision is not data.decision

    def draw(self, data: DashboardData) -> None:
        raise NotImplementedError

    def sign(self, status: str, text: str = "") -> Text:
        sign, colour = status_style(self.app, status)
        return plain(f"{sign} {text}".strip(), f"bold {colour}")

    def signed(self, lines: Iterable[tuple[str, str]]) -> RenderableType:
        """Lay out lines of text, each after the sign of its status."""
        return hanging((self.sign(status), text) for status, text in lines)

    def colour(self, index: int) -> str:
        return series_colour(self.app, index).hex6
