"""A next step, in words and as the command that carries it out."""

from typing import Literal, NamedTuple

from models.frozen import Frozen

Errand = Literal[
    "init", "check", "serve", "sweep", "grade", "label", "dashboard", "fabric_compare", "fabric_script",
    "whole_bill", "try_volume", "try_outlook", "read_rejected",
]  # fmt: skip


class StepCommand(Frozen):
    """What to run for a step. It is data, since the step's words may quote a client's text."""

    run: Errand
    experiment: str | None = None
    """The experiment to run it on. Null for the decision's own, or for the whole bill."""
    subject: str | None = None
    """The endpoint to sweep, or the system whose fabric is to be tested."""
    requests_per_day: float | None = None
    """The volume to try."""


class NextStep(NamedTuple):
    text: str
    command: StepCommand | None = None

    def after(self, words: str) -> "NextStep":
        """Put words before the step, and keep its command."""
        return self._replace(text=f"{words} {self.text}")

    def about(self, experiment: str | None) -> "NextStep":
        """Point the command at an experiment, for a step that is shown outside that experiment's verdict."""
        command = self.command and self.command.model_copy(update={"experiment": experiment})
        return self._replace(command=command)


def running(errand: Errand, text: str, subject: str | None = None) -> NextStep:
    return NextStep(text, StepCommand(run=errand, subject=subject))
