"""The verdict on owning, with its sentence and next step, even if there is nothing to own."""

import datetime
from typing import NamedTuple

from models.catalogue.hardware import node_noun
from models.decision.options.workload import Workload
from models.decision.results.money import BreakEven
from models.decision.results.options import Leaning, Reason, TagVerdict, Verdict, failed_reason
from models.decision.results.steps import NextStep, StepCommand, running
from models.decision.verdict.conditions import STRONGER_STEP
from models.decision.verdict.leaning import leaning_of
from models.decision.verdict.option_verdict import OptionVerdict
from models.decision.verdict.ordering import wait_until
from models.decision.verdict.sentences import headline_sentence, next_step, whole_bills
from models.economics.quotes import QuoteRow
from models.wording import clause, counted, dollars, listed


class Headline(NamedTuple):
    verdict: Verdict
    sentence: str
    next_step: str
    reasons: tuple[Reason, ...]
    command: StepCommand | None = None
    leaning: Leaning | None = None
    wait_until: datetime.date | None = None


def owning_answer(
    option_verdict: OptionVerdict,
    best: OptionVerdict | None,
    break_even: BreakEven | None,
    tags: tuple[TagVerdict, ...],
    quotes: tuple[QuoteRow, ...],
    *,
    judged: bool,
) -> Headline:
    """Word the verdict on the best option to own."""
    sentence = headline_sentence(option_verdict, best, break_even, judged=judged)
    step, movable = (
        next_step(option_verdict, break_even),
        [each.tag for each in tags if each.action == "move"],
    )
    if movable and option_verdict.status("quality") == "fail":
        step = running(
            "read_rejected", f"Move only the requests tagged {listed(movable)}, whose quality holds."
        )
        sentence += f" Requests tagged {listed(movable)} could move by themselves{_saving_of(tags)}."
    elif row := _worth_resizing(option_verdict, best, quotes):
        nodes = counted(row.better_nodes or 0, node_noun(row.gpus // row.nodes))
        step = NextStep(f"Ask {row.quote} to quote for {nodes}, and look again.")
        sentence += f" At the same price, {nodes} could pay."
    elif best and best.costed.kind != "owned" and option_verdict.status("cost") == "fail":
        step = NextStep(f"Do not buy yet: look at the option to {best.costed.label}.")
    if (leaning := leaning_of(option_verdict)) == "almost_surely_no":
        step = step.after("Plan not to buy.")
    verdict = option_verdict.verdict
    wait = wait_until(option_verdict.costed) if verdict == "justified" else None
    return Headline(verdict, sentence, step.text, option_verdict.reasons, step.command, leaning, wait)


def _saving_of(tags: tuple[TagVerdict, ...]) -> str:
    """Add up what the tags that move would save, if they move together and so share one fleet."""
    moving = [each for each in tags if each.action == "move"]
    usd = sum(each.monthly_saving_usd.value for each in moving if each.monthly_saving_usd)
    together = len({each.option for each in moving}) == 1
    return f", and save about {dollars(usd)} a month" if together and usd > 0 else ""


def _worth_resizing(
    refused: OptionVerdict, best: OptionVerdict | None, quotes: tuple[QuoteRow, ...]
) -> QuoteRow | None:
    """Find a quote that is refused only for its quantity."""
    failed = {each.topic for each in refused.reasons if each.status == "fail"}
    if not failed or failed - {"cost", "rival"}:
        return None
    rival_usd = best.costed.saving.value if best and best.costed.saving else 0
    owned = (each for each in quotes if each.tenure == "owned")
    return next((each for each in owned if (each.better_saving_usd or 0) > max(0, rival_usd)), None)


def nothing_to_own(workload: Workload, best: OptionVerdict | None, *, deployed: bool) -> Headline:
    """Word the verdict when no option to own can be costed, and say what the config lacks."""
    scenario = workload.scenario
    if not scenario.candidates and not deployed:
        text, step = "The experiment has no candidate.", "Add an endpoint to its `candidates`."
    elif all(_too_poor(workload, arm) for arm in scenario.compared):
        text = "The quality of every candidate is too low."
        return Headline(
            "not_justified",
            f"Not justified: {clause(text)}. The best option is to stay on the API.",
            STRONGER_STEP.text,
            (failed_reason("quality", text, STRONGER_STEP),),
            STRONGER_STEP.command,
        )
    elif deployed:
        text, step = "No deployment's cost to own is known.", "Give its price under [costs.quotes.NAME]."
    else:
        text = "No deployment says what a candidate would run on."
        step = "Add a [deployments.NAME] table whose `quality_from` names the candidate."
    lead = f"{whole_bills(best.costed)}, but " if best else ""
    reasons = (Reason(topic="setup", status="unsure", text=text, next_step=step),)
    return Headline("undecided", f"Undecided, with nothing to lean on: {lead}{clause(text)}.", step, reasons)


def _too_poor(workload: Workload, arm: str) -> bool:
    return workload.comparison(arm).quality(workload.scenario.rules.quality_margin, workload.alpha) == "fail"
