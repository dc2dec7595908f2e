"""The command that carries out a decision's next step, complete enough to be pasted."""

import re
import shlex
from pathlib import Path
from typing import NamedTuple

from models.decision.results.decision import Decision
from models.economics.outlook import API_PRICE_FALL
from models.portfolio.results import PortfolioDecision
from models.wording import rounded
from tui.terminal.summary import break_even_volume

DEFAULT_CONFIG = Path("breakeven.toml")
# A step may quote a client's tag, so only the name of a known command is ever taken from it.
_NAMED = re.compile(r"`breakeven (sweep|label|grade|check|dashboard|verdict|fabric compare)\b([^`]*)`")
_WITHOUT_EXPERIMENT = ("check", "serve", "fabric")


class NextCommand(NamedTuple):
    purpose: str
    """The words that lead up to it."""
    line: str


def next_command(decision: Decision | PortfolioDecision, config_path: Path = DEFAULT_CONFIG) -> NextCommand:
    if decision.emulated and "real endpoints" in decision.next_step:
        return NextCommand("To set that up, run:", "breakeven init --config trial/breakeven.toml")
    purpose, words = _words(decision)
    experiment = _experiment(decision)
    whole_bill = words[0] in ("verdict", "report") and isinstance(decision, PortfolioDecision)
    if experiment and words[0] not in _WITHOUT_EXPERIMENT and not whole_bill and words != ["verdict", ""]:
        words += ["--experiment", experiment]
    words += ["--config", str(config_path)] * (config_path != DEFAULT_CONFIG)
    redirection = " > gather.sh" * (words[:2] == ["fabric", "script"])
    return NextCommand(purpose, shlex.join(["breakeven", *filter(None, words)]) + redirection)


def _words(decision: Decision | PortfolioDecision) -> tuple[str, list[str]]:
    step = decision.next_step
    if "`breakeven fabric verify`" in step and (system := _system_bought(decision)):
        return "To write the vendor's test script, run:", ["fabric", "script", "--system", system]
    if named := _NAMED.search(step):
        endpoint = [each for each in _endpoints(decision) if named[2].startswith(f" {each} --")]
        if named[1] == "verdict":
            return "Run:", ["verdict", ""]
        if named[1] != "sweep" or endpoint:
            return "Run:", [*named[1].split(), *endpoint[:1]]
    reason = next((each for each in decision.reasons if each.next_step and each.next_step in step), None)
    topic = reason.topic if reason else None
    if topic == "outlook":
        return "To try one, run:", [
            "verdict",
            "--set",
            f"costs.api_price_change_per_year={-API_PRICE_FALL:g}",
        ]
    if re.search(r"\b(Collect|canary|let the router)\b", step, re.IGNORECASE):
        return "The router does that, so keep it running:", ["serve"]
    if decision.verdict == "not_justified" and isinstance(decision, Decision):
        volume = break_even_volume(decision.break_even) if decision.break_even else None
        if decision.reasons[0].topic == "cost" and volume and "look again at" in step:
            change = f"demand.requests_per_day={rounded(volume, 2):.0f}"
            return "To see the verdict at that volume, run:", ["verdict", "--set", change]
        if decision.reasons[0].topic == "quality":
            return "To read rejected answers, run:", ["report", "-o", "rejected.html", "--examples", "10"]
    if decision.verdict == "not_justified":
        return "To keep the figures, run:", ["report", "-o", "decision.html"]
    return "Then run:", ["verdict"]


def _experiment(decision: Decision | PortfolioDecision) -> str | None:
    """Name the experiment that the step is about. A reason of the whole bill starts with its workload."""
    if isinstance(decision, Decision):
        return decision.experiment
    text = next((each.text for each in decision.reasons if each.next_step == decision.next_step), "")
    tested = {name: each.experiment for name, each in decision.workloads.items() if each.experiment}
    return next((each for name, each in tested.items() if text.startswith(f"{name}: ")), None)


def _endpoints(decision: Decision | PortfolioDecision) -> list[str]:
    if isinstance(decision, Decision):
        return list(decision.arms)
    return [trial.endpoint for each in decision.workloads.values() for trial in each.candidates]


def _system_bought(decision: Decision | PortfolioDecision) -> str | None:
    if isinstance(decision, PortfolioDecision):
        return next((each.system for each in decision.fleets if each.cash_committed_usd), None)
    name = decision.headline.deployment if decision.headline else None
    return next((each.deployment.system for each in decision.deployments if each.name == name), None)
