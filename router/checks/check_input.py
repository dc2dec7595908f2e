"""What a check is given, and what it finds."""

import json
from typing import Any, Literal

from msgspec import Struct

from router.protocols.reply import Reply
from router.protocols.request import Request

QUOTED_CHARS = 60


class CheckInput(Struct, frozen=True, kw_only=True):
    """The task and the answer to check. It names no endpoint, so every check is blind."""

    request: Request
    reply: Reply
    expected: Any = None
    tags: tuple[str, ...] = ()
    reference: Reply | None = None
    """A second answer from the baseline, for agreement checks."""
    question: str | None = None
    """The user's last turn, where `request` has been stripped of its conversation."""


class CheckFinding(Struct, frozen=True):
    """What one check found."""

    status: Literal["passed", "rejected", "irrelevant", "lacking", "unavailable"]
    """Besides passed and rejected, there are three ways to have no result.
    irrelevant: the task has nothing of this kind to check, such as a schema or tools.
    lacking: the check lacks something that it needs, such as an expected answer.
    unavailable: the check itself failed.
    """
    reason: str = ""
    """The explanation. Any text of the task comes after the first colon, so that it can be left out."""
    content: bool = False
    """Whether the check looked at what the answer says, and not only at its form."""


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
    """Return the acceptable answers. A list of expected values offers several."""
    values = case.expected if isinstance(case.expected, list) else [case.expected]
    return [text for value in values if value is not None and (text := as_text(value).strip())]


def quoted(value: object) -> str:
    text = as_text(value)
    return f'"{text[:QUOTED_CHARS]}{"..." if len(text) > QUOTED_CHARS else ""}"'
