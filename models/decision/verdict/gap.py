"""A difference between what was measured and what would be bought, which no correction removes."""

from dataclasses import dataclass
from typing import Literal

from models.decision.results.options import Kind, Reason, Topic, open_reason
from models.decision.results.steps import NextStep

COMMITMENTS: tuple[Kind, ...] = ("owned", "reserved")


@dataclass(frozen=True, kw_only=True)
class Gap:
    """A gap can hold an option at undecided. It never refuses one."""

    topic: Topic
    """The topic of the reason that it gives for the verdict."""
    holds_up: Literal["all", "commitment", "none"]
    """The options that it holds up. A commitment is a purchase or a reservation."""
    text: str
    step: NextStep
    """What closes the gap."""
    code: str | None = None
    """The code of its warning, if it also gives one."""
    withholds: tuple[Topic, ...] = ()
    """The findings that it makes provisional, so that they cannot refuse the option either."""

    def holds(self, kind: Kind) -> bool:
        return self.holds_up == "all" or (self.holds_up == "commitment" and kind in COMMITMENTS)

    @property
    def reason(self) -> Reason:
        return open_reason(self.topic, self.text, self.step)
