"""The screen for one task, with every arm's answer side by side above the conversation."""

from rich.console import RenderableType
from rich.text import Text
from textual.app import App, ComposeResult
from textual.binding import Binding
from textual.containers import Container, VerticalScroll
from textual.screen import Screen
from textual.widgets import Static

from router.evidence.examples import Example, ExampleAnswer
from tui.dashboard.colours import status_style
from tui.dashboard.widgets.keys import Keys
from tui.terminal.console import plain
from tui.terminal.figures import marked
from tui.terminal.tables import labelled_lines

MOST_CHARACTERS = 8000
MOST_MESSAGES = 20
_NOT_KEPT = "The text was not kept: see `storage.text` and `storage.keep_text_days`."
_GRADES = {True: ("pass", "accepted"), False: ("fail", "rejected"), None: ("unsure", "ungraded")}


def graded(app: App[None], accepted: bool | None) -> tuple[str, str, str]:
    """Return the sign, the word and the colour of a grade."""
    status, word = _GRADES[accepted]
    sign, colour = status_style(app, status)
    return sign, word, colour


class AnswersScreen(Screen[None]):
    BINDINGS = [Binding("escape", "dismiss", "Back")]

    def __init__(self, example: Example, crumbs: str) -> None:
        super().__init__()
        self._example, self._crumbs = example, crumbs

    def compose(self) -> ComposeResult:
        example = self._example
        yield Static(plain(f"{self._crumbs} > {example.task.task_id}"), classes="crumbs")
        with VerticalScroll():
            if example.expected is not None:
                yield _box("Expected", plain(_clipped(example.expected)))
            with Container(id="answers", classes=f"of-{min(4, len(example.answers))}"):
                yield from map(self._answer, example.answers)
            messages = [(role, _clipped(text)) for role, text in example.messages[-MOST_MESSAGES:]]
            yield _box("Request", labelled_lines(messages) if messages else Text(_NOT_KEPT, "dim"))
        yield Keys()

    def _answer(self, answer: ExampleAnswer) -> Static:
        sign, word, colour = graded(self.app, answer.accepted)
        lines = [plain(f"{sign} {word}", f"bold {colour}"), *(plain(each, colour) for each in answer.reasons)]
        lines.append(Text("No text.", "dim") if answer.text is None else plain(_clipped(answer.text)))
        return _box(marked(answer.endpoint, emulated=answer.emulated), Text("\n").join(lines))


def _box(title: str, content: RenderableType) -> Static:
    box = Static(content, classes="box")
    box.border_title = plain(title)
    return box


def _clipped(text: str) -> str:
    """Keep both ends of a long text, since a check often looks at the last line."""
    if len(text) <= MOST_CHARACTERS:
        return text
    half = MOST_CHARACTERS // 2
    return f"{text[:half]}\n[{len(text) - MOST_CHARACTERS:,} characters left out]\n{text[-half:]}"
