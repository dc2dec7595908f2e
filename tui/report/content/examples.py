"""Prompts and answers, which a report holds only when it is asked to."""

from collections.abc import Iterator, Sequence

from models.provenance import Basis
from router.evidence.examples import Example, ExampleAnswer
from tui.report.content import cells
from tui.report.document import Block, Listing, Paragraph, Topic, clipped

MOST_CHARS = 1500
MOST_LINES = 30
NOT_KEPT = "Its text was not kept."


def example_topics(examples: Sequence[Example]) -> Iterator[Topic]:
    for number, example in enumerate(examples, 1):
        tags = f": {', '.join(example.task.tags)}" if example.task.tags else ""
        basis: Basis | None = "emulated" if any(answer.emulated for answer in example.answers) else None
        yield Topic(f"Example {number}{tags}", tuple(_example(example)), basis)


def _example(example: Example) -> Iterator[Block]:
    prompt = "\n".join(f"{role}: {text}" for role, text in example.messages)
    yield Listing("Prompt", _abridged(prompt)) if prompt else Paragraph(NOT_KEPT, aside=True)
    if example.expected is not None:
        yield Listing("Expected", _abridged(example.expected))
    for answer in example.answers:
        yield from _answer(answer)
    yield Paragraph(f"Task {example.task.task_id}", aside=True)


def _answer(answer: ExampleAnswer) -> Iterator[Block]:
    mark = cells.status_mark({True: "accepted", False: "rejected", None: "ungraded"}[answer.accepted])
    text = "(No text was given or kept.)" if answer.text is None else _abridged(answer.text)
    yield Listing(f"Answer of {answer.endpoint}", text, mark)
    yield from (Paragraph(clipped(reason, 400), aside=True) for reason in answer.reasons)


def _abridged(text: str) -> str:
    """Keep the start and the end of a long text, which hold the instructions and the final answer."""
    head = "".join(text[: MOST_CHARS // 2].splitlines(keepends=True)[: MOST_LINES // 2])
    tail = "".join(text[-MOST_CHARS // 2 :].splitlines(keepends=True)[-MOST_LINES // 2 :])
    left_out = len(text) - len(head) - len(tail)
    return f"{head}\n[{left_out:,} characters left out]\n{tail}" if left_out > 0 else text
