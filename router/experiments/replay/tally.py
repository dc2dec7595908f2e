"""How each arm has done on a replay's requests."""

from collections.abc import Iterable
from dataclasses import dataclass

from router.attempts.attempt import Attempt
from router.ledger.schema.rows import Outcome


@dataclass
class ArmTally:
    tasks: int = 0
    """The tasks that the arm answered, or failed to answer by its own fault."""
    accepted: int = 0
    errors: int = 0
    ungraded: int = 0
    emulated: bool = False
    last_error: str | None = None
    last_ungraded: str | None = None
    """The check that could not be made, and why."""

    def note_reasons(self, attempt: Attempt) -> None:
        self.last_error = attempt.row.error or self.last_error
        if attempt.grading and attempt.accepted is None:
            unmade = (
                f"{each.check}: {each.reason}" for each in attempt.grading.results if each.passed is None
            )
            self.last_ungraded = "; ".join(unmade) or self.last_ungraded


class ReplayTally:
    def __init__(self, arms: Iterable[str]) -> None:
        self.arms = {name: ArmTally() for name in arms}

    def add(self, name: str, outcome: Outcome, accepted: bool | None, emulated: bool) -> None:
        arm = self.arms[name]
        arm.tasks += 1
        arm.accepted += accepted is True
        arm.errors += outcome != "ok"
        arm.ungraded += accepted is None and outcome == "ok"
        arm.emulated |= emulated
