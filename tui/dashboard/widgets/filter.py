"""The input line that `/` opens to filter the rows of a tab's tables."""

from collections.abc import Sequence

from textual.binding import Binding
from textual.widgets import Input

from tui.dashboard.widgets.table import SortableTable


class Filter(Input):
    BINDINGS = [Binding("escape", "close", "Clear the filter")]

    def __init__(self) -> None:
        super().__init__(placeholder="Filter: type, then Enter to keep it or Esc to clear it", compact=True)
        self.display = False
        self._tables: Sequence[SortableTable] = ()

    def open(self, tables: Sequence[SortableTable]) -> None:
        self._tables, self.display = tables, True
        self.screen.set_focus(self)  # At once, or a fast typist's next key would be taken for a command.

    def close(self) -> None:
        for table in self._tables:
            table.keep_matching("")
        self._tables, self.display, self.value = (), False, ""

    def action_close(self) -> None:
        self.on_input_submitted()
        self.close()

    def on_input_changed(self) -> None:
        for table in self._tables:
            table.keep_matching(self.value)

    def on_input_submitted(self) -> None:
        if self._tables:
            self._tables[0].focus()
