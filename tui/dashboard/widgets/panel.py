"""A titled box of text."""

from collections.abc import Iterable

from rich.console import Console, ConsoleOptions, Group, RenderableType
from rich.segment import Segment
from rich.table import Table
from textual.widgets import Static


class Panel(Static):
    def __init__(self, title: str, *, id: str) -> None:
        super().__init__(id=id, markup=False, classes="box")
        self.border_title = title
        self._shown = _RenderedOnce("")

    def show(self, parts: Iterable[RenderableType]) -> None:
        """Replace the content. A panel with nothing to say takes no room."""
        shown = list(parts)
        self.display = bool(shown)
        options, self._shown = self._shown.last_options, _RenderedOnce(Group(*shown))
        if options:  # So that a hidden panel is ready to be shown.
            self._shown.__rich_console__(self.app.console, options)
        self.update(self._shown)


class _RenderedOnce:
    """Caches a rendering, since Textual renders a widget to measure it, to paint it and whenever its tab
    is shown."""

    def __init__(self, content: RenderableType) -> None:
        self._content = content
        self.last_options: ConsoleOptions | None = None
        self._by_width: dict[int, list[Segment]] = {}

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> list[Segment]:
        self.last_options = options
        if options.max_width not in self._by_width:
            segments = console.render(self._content, options.reset_height())
            self._by_width[options.max_width] = list(Segment.simplify(segments))
        return self._by_width[options.max_width]


def spaced(table: Table) -> Table:
    """Put more room between the columns of a terminal table."""
    table.padding = (0, 2, 0, 0)
    table.collapse_padding = False
    return table
