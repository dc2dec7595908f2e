"""What a check is given, and what it finds."""

import json
from typing import Any, Literal

from msgspec import Struct

from router.protocols.reply import Reply
from router.protocols.request import Request

QUOTED_CHARS = 60


class CheckInput(Struct, frozen=True, kw_only=True):
    """It names no endpoint, so every check is blind."""

    request: Request
    reply: Reply
    expected: Any = None
    tags: tuple[str, ...] = ()
    reference: Reply | None = None
    """A second answer from the baseline, for agreement checks."""


class CheckFinding(Struct, frozen=True):
    status: Literal["passed", "rejected", "irrelevant", "lacking", "unavailable"]
    """irrelevant: the task has nothing of this kind to check, such as a schema or tools.
    lacking: it does, but the check lacks what it needs, such as an expected answer.
    unavailable: the check itself failed."""
    reason: str = ""
    """Whatever it quotes of a task comes after the first colon, so that it can be left out."""
    content: bool = False


NO_EXPECTED = CheckFinding("lacking", "the task has no expected answer")


def found(passed: bool, reason_if_rejected: str, *, content: bool = False) -> CheckFinding:
    return (
        CheckFinding("passed", "", content)
        if passed
        else CheckFinding("rejected", reason_if_rejected, content)
    )


def as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def expected_texts(case: CheckInput) -> list[str]:
    """The answers that would do: a list offers several."""
    values = case.expected if isinstance(case.expected, list) else [case.expected]
    return [text for value in values if value is not None and (text := as_text(value).strip())]


def quoted(value: object) -> str:
    text = as_text(value)
    return f'"{text[:QUOTED_CHARS]}{"..." if len(text) > QUOTED_CHARS else ""}"'
