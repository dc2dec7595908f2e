"""The help screen, which explains each figure on the current tab and lists the keys."""

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import Static

from tui.dashboard.page import Page
from tui.dashboard.widgets.keys import Keys
from tui.terminal.tables import labelled_lines

_KEYS = {
    "1 to 5": "Go to a tab. Page Up and Page Down scroll, and Tab moves between tables and fields.",
    "0": "With several experiments, go to the decision for the whole bill.",
    "/": "Filter the tab's tables. Esc clears the filter.",
    "s": "Sort a table by its next column. Clicking a heading does the same.",
    "w": "On the Traffic tab, change the time span.",
    "x": "Switch to the next experiment.",
    "p, r": "Pause or resume the updates; read everything again now.",
    "e": "Export what is shown as an HTML report.",
    "t, q": "Switch between dark and light; quit.",
}


class Help(ModalScreen[None]):
    BINDINGS = [Binding("escape,question_mark,q", "dismiss", "Close", key_display="esc")]

    def __init__(self, page: Page) -> None:
        super().__init__()
        self._page = page

    def compose(self) -> ComposeResult:
        with VerticalScroll(classes="box") as box:
            box.border_title = f"Help: {self._page.TITLE}"
            yield Static(labelled_lines([*self._page.EXPLANATIONS.items(), ("", ""), *_KEYS.items()]))
        yield Keys()
