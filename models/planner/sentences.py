"""Write a plan's summary sentence and its notes."""

import math
from collections.abc import Iterator, Sequence

from models.catalogue.hardware import node_noun
from models.decision.options.api_bill import DAYS_PER_MONTH
from models.decision.verdict.sentences import DOING
from models.planner.plan import Choice, Plan, PlanNote
from models.planner.question import PlanQuestion
from models.planner.screen import Cause, is_narrower
from models.provenance import is_guess, quote_advice
from models.wording import counted, dollars, short_model

_CAUSES: dict[Cause, str] = {
    "price": "no price",
    "slo": "misses the SLO",
    "length": "requests overrun the KV cache",
    "memory": "weights do not fit",
}
_REMEDIES: dict[Cause, str] = {
    "price": "Add a quote under [costs.quotes] in a config.",
    "slo": "Loosen --ttft-ms or --tpot-ms, or raise --max-gpus.",
    "length": "Raise --max-gpus, or try --kv-dtype fp8.",
    "memory": "Raise --max-gpus, or try a narrower --dtype.",
}
MOST_NAMED = 2


def sentence_on(plan: Plan) -> str:
    """Answer in the reader's terms: what they pay, the cheapest way to serve it, and what GPUs would cost."""
    cheapest, best, model = plan.cheapest, plan.best_fleet, short_model(plan.model)
    if cheapest.kind == "api":
        text = f"{_today(plan)} Staying there looks cheapest, even if {model} is as good"
    else:
        way = f"{_named(cheapest, plan)} looks cheapest, at {_about(cheapest)} a month"
        text = f"{_today(plan)} If {model} answers as well, {way}"
    if plan.too_close_to_call:
        text += f", but it is too close to call against {_listed(plan.too_close_to_call)}"
    if best is None:
        return f"{text}. No fleet was found that serves this traffic."
    if best == cheapest:
        return f"{text}.{_guesses([best])}"
    return f"{text}. Your own GPUs would cost {_about(best)} at best, by {_named(best, plan)}." + _guesses(
        [best]
    )


def sentence_on_models(ranked: Sequence[Plan]) -> str:
    """Answer for several open models, of which the cheapest comes first."""
    saving = [plan for plan in ranked if plan.cheapest.kind != "api"]
    if not saving:
        return f"{_today(ranked[0])} Staying there looks cheaper than any of these {len(ranked)} open models."
    named = [saving[0], saving[-1]] if len(saving) > 1 else saving
    moves = (
        f"On {short_model(plan.model)} it would cost {_about(plan.cheapest)}, "
        f"by {_named(plan.cheapest, plan)}"
        + (
            f" (too close to call against {_listed(plan.too_close_to_call)})."
            if plan.too_close_to_call
            else "."
        )
        for plan in named
    )
    gpus = "" if any(plan.cheapest.fleet for plan in saving) else " Hosting looks cheaper than your own GPUs."
    gpus += _guesses([plan.cheapest for plan in named])
    return f"{_today(ranked[0])} {' '.join(moves)}{gpus} All of this assumes that the answers are as good."


def _guesses(choices: Sequence[Choice]) -> str:
    fleets = (each.fleet for each in choices if each.fleet and is_guess(each.fleet.price_source))
    systems = list(dict.fromkeys(each.deployment.system for each in fleets))
    return f" {quote_advice(_listed(systems, quote=''))}" if systems else ""


def _today(plan: Plan) -> str:
    today_usd = plan.requests_per_day * DAYS_PER_MONTH * plan.api_usd_per_request
    moving = [each for each in plan.api_lines if not each.stays_because]
    models = list(dict.fromkeys(each.model or each.provider or "unnamed models" for each in moving))
    on = _listed(models, quote="") if len(models) > 1 else plan.api_model
    text = f"This traffic costs about {dollars(today_usd, 3)} a month on {on}."
    if not math.isclose(today_usd, plan.api.monthly_usd.value, rel_tol=0.005):
        years = plan.costs.term_years
        text += f" As volume and prices change, that is {_about(plan.api)} on average over {years:g} years."
    staying_usd = sum(each.monthly_usd or 0 for each in plan.api_lines if each.stays_because)
    return text + f" Another {dollars(staying_usd, 3)} stays on the APIs." * (staying_usd >= 1)


def notes_on(plan: Plan, question: PlanQuestion, fleet_rivals: Sequence[str]) -> tuple[PlanNote, ...]:
    notes = [PlanNote(topic="quality", text=_quality(plan, question))]
    if fleet_rivals and plan.best_fleet is not plan.cheapest:
        text = f"The cheapest fleet is too close to call against {_listed(fleet_rivals)}."
        notes.append(PlanNote(topic="close", text=text))
    notes += [PlanNote(topic="set_aside", text=text) for text in _set_aside(plan)]
    notes += [PlanNote(topic="slo", text=text) for text in _tight_slo(plan)]
    if not plan.hosts:
        notes.append(
            PlanNote(topic="hosted", text="No host lists a price for this model, so hosting is unknown.")
        )
    if question.batch_price:
        text = "The work can wait a day, so the API is costed at its batch price."
        notes.append(PlanNote(topic="demand", text=text))
    load = question.load
    if question.traffic.arrivals and load.shape_basis == "assumed":
        notes.append(PlanNote(topic="demand", text=f"Peaks are assumed from {load.shape_source}."))
    return (*notes, PlanNote(topic="left_out", text=_left_out(plan)))


def _named(choice: Choice, plan: Plan) -> str:
    if choice.fleet is None:
        return (
            f"staying on {plan.api_model}" if choice.kind == "api" else f"hosting at {plan.hosts[0].provider}"
        )
    doubts = f" (although {' and '.join(choice.doubts)})" if choice.doubts else ""
    fleet = choice.fleet
    most = "up to " if choice.kind == "on_demand" and fleet.nodes > 1 else ""
    growing = f" (growing to {fleet.last_year_nodes:,})" if fleet.last_year_nodes > fleet.nodes else ""
    overflow = ", with the API taking the peaks" if fleet.overflow and fleet.overflow_share >= 0.005 else ""
    nodes = counted(fleet.nodes, f"{fleet.deployment.system} {node_noun(fleet.gpus // fleet.nodes)}")
    return f"{DOING[choice.kind]} {most}{nodes}{growing}{overflow}{doubts}"


def _about(choice: Choice) -> str:
    return f"about {dollars(choice.monthly_usd.value)}"


def _listed(names: Sequence[str], quote: str = '"') -> str:
    shown = [f"{quote}{name}{quote}" for name in names[:MOST_NAMED]]
    return (
        f"{', '.join(shown)} and {len(names) - MOST_NAMED} more"
        if len(names) > MOST_NAMED
        else " and ".join(shown)
    )


def _quality(plan: Plan, question: PlanQuestion) -> str:
    text = "Unmeasured: every row assumes answers as good and as long as today's."
    deployment = plan.best_fleet.fleet.deployment if plan.best_fleet and plan.best_fleet.fleet else None
    if deployment and (
        is_narrower(deployment.dtype, question.released_dtype) or deployment.kv_dtype == "fp8"
    ):
        text += " Low precision may hurt."
    return text + " A cheap host may quantise or cut the context." * bool(plan.hosts)


def _tight_slo(plan: Plan) -> Iterator[str]:
    fleet = plan.best_fleet.fleet if plan.best_fleet else None
    if fleet and (share := fleet.replica_requests_per_s.value / fleet.saturation_requests_per_s) < 0.5:
        yield (
            f"The SLO holds a replica to {share:.0%} of what it could serve, so it may decide this answer. "
            "Check --ttft-ms and --tpot-ms."
        )


def _set_aside(plan: Plan) -> Iterator[str]:
    doubts = list(dict.fromkeys(doubt for choice in plan.choices for doubt in choice.doubts))
    if doubts and plan.best_fleet and plan.best_fleet.doubts:
        yield f"No fleet without a doubt was found: {'; '.join(doubts)}."
    elif doubts:
        yield f"These are shown but never recommended, because {' or '.join(doubts)}."


def _left_out(plan: Plan) -> str:
    """Say which systems were left out and why. A system that runs at some precision is not named."""
    ranked = {row.deployment.system for row in plan.screened} if plan.best_fleet else set()
    parts, remedy = [], ""
    for cause, words in _CAUSES.items():
        systems = {each.system for each in plan.exclusions if each.cause == cause} - ranked
        if systems:
            ranked |= systems
            parts.append(f"{_listed(sorted(systems), quote='')} ({words})")
            remedy = remedy if cause == "price" else remedy or _REMEDIES[cause]
    text = f"It tried {counted(plan.layouts_screened, 'layout')}."
    if parts:
        text += f" It left out {'; '.join(parts)}."
    return text if plan.best_fleet else f"{text} {remedy or _REMEDIES['price']}"
