"""The line of tabs. Textual's own wraps each page in three more layers, all of which a key must repaint."""

from collections.abc import Mapping

from textual.content import Content
from textual.style import Style
from textual.widgets import Static

_ACTIVE = "bold $block-cursor-foreground on $block-cursor-background"


class Tabs(Static):
    auto_links = False

    def show(self, titles: Mapping[int, str], active: int) -> None:
        tabs = (_tab(number, title, number == active) for number, title in titles.items())
        self.update(Content(" ").join(tabs), layout=False)


def _tab(number: int, title: str, active: bool) -> Content:
    text = Content.styled(f"[{number} {title}]", _ACTIVE) if active else Content(f" {number} {title} ")
    return text.stylize(Style.from_meta({"@click": f"app.go_to({number})"}))
