"""The command that carries out a decision's next step, complete enough to be pasted."""

import shlex
from pathlib import Path
from typing import NamedTuple

from models.decision.results.decision import Decision
from models.decision.results.steps import Errand, StepCommand
from models.economics.outlook import API_PRICE_FALL
from models.portfolio.results import PortfolioDecision

DEFAULT_CONFIG = Path("breakeven.toml")


class NextCommand(NamedTuple):
    purpose: str
    """The words that lead up to it."""
    line: str


class _Invocation(NamedTuple):
    purpose: str
    words: str
    """The words after `breakeven`, with the fields of a `StepCommand` in braces."""
    takes_experiment: bool = True
    takes_config: bool = True
    redirection: str = ""


_INVOCATIONS: dict[Errand, _Invocation] = {
    "init": _Invocation(
        "To set that up, run:",
        "init --config trial/breakeven.toml",
        takes_experiment=False,
        takes_config=False,
    ),
    "check": _Invocation("Run:", "check", takes_experiment=False),
    "serve": _Invocation("The router does that, so keep it running:", "serve", takes_experiment=False),
    "sweep": _Invocation("Run:", "sweep {subject}"),
    "grade": _Invocation("Run:", "grade"),
    "label": _Invocation("Run:", "label"),
    "dashboard": _Invocation("Run:", "dashboard"),
    "fabric_compare": _Invocation("Run:", "fabric compare", takes_experiment=False),
    "fabric_script": _Invocation(
        "To write the vendor's test script, run:",
        "fabric script --system {subject}",
        takes_experiment=False,
        redirection=" > gather.sh",
    ),
    "whole_bill": _Invocation("Run:", "verdict", takes_experiment=False),
    "try_volume": _Invocation(
        "To see the verdict at that volume, run:",
        "verdict --set demand.requests_per_day={requests_per_day:.0f}",
    ),
    "try_outlook": _Invocation(
        "To try one, run:", f"verdict --set costs.api_price_change_per_year={-API_PRICE_FALL:g}"
    ),
    "read_rejected": _Invocation("To read rejected answers, run:", "report -o rejected.html --examples 10"),
}
_KEEP_THE_FIGURES = _Invocation("To keep the figures, run:", "report -o decision.html")
_LOOK_AGAIN = _Invocation("Then run:", "verdict")


def next_command(decision: Decision | PortfolioDecision, config_path: Path = DEFAULT_CONFIG) -> NextCommand:
    command, experiment = decision.command, decision.experiment if isinstance(decision, Decision) else None
    invocation = _KEEP_THE_FIGURES if decision.verdict == "not_justified" else _LOOK_AGAIN
    if command:
        invocation, experiment = _INVOCATIONS[command.run], command.experiment or experiment
    words = _filled(invocation, command)
    if experiment and invocation.takes_experiment:
        words += ["--experiment", experiment]
    if config_path != DEFAULT_CONFIG and invocation.takes_config:
        words += ["--config", str(config_path)]
    return NextCommand(invocation.purpose, shlex.join(["breakeven", *words]) + invocation.redirection)


def _filled(invocation: _Invocation, command: StepCommand | None) -> list[str]:
    """Fill each word by itself, so that a name with spaces in it stays one argument."""
    return [word.format_map(dict(command or ())) for word in invocation.words.split()]
