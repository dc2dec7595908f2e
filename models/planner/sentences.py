"""Write a plan's summary sentence and its notes."""

from collections.abc import Iterator, Sequence

from models.decision.verdict.sentences import DOING
from models.planner.plan import Choice, Plan, PlanNote
from models.planner.question import PlanQuestion
from models.planner.screen import Cause, is_narrower
from models.wording import counted, dollars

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
_NAMED = 2


def sentence_on(plan: Plan) -> str:
    cheapest, best = plan.cheapest, plan.best_fleet
    api = next(each for each in plan.choices if each.kind == "api")
    against = "" if cheapest is api else f" against the API's {dollars(api.monthly_usd.value)}"
    costs = plan.costs
    moving = plan.demand.growth_per_year or costs.api_price_change_per_year or costs.rent_change_per_year
    month = f"a month on average over {costs.term_years:g} years" if moving else "a month"
    text = (
        f"If quality is equal, {_named(cheapest, plan)} looks cheapest: {_about(cheapest)} {month}{against}"
    )
    if plan.too_close_to_call:
        text += f", but it is too close to call against {_listed(plan.too_close_to_call)}"
    if best is None:
        return f"{text}. No fleet was found that serves this traffic."
    if best is cheapest:
        return f"{text}."
    return f"{text}. The cheapest fleet, {_named(best, plan)}, costs {_about(best)}."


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
    load = question.workload.load
    if question.traffic.arrivals and load.shape_basis == "assumed":
        notes.append(PlanNote(topic="demand", text=f"Peaks are assumed: {load.shape_source}."))
    return (*notes, PlanNote(topic="left_out", text=_left_out(plan)))


def _named(choice: Choice, plan: Plan) -> str:
    if choice.fleet is None:
        return f"staying on {plan.api_model}" if choice.kind == "api" else "the open model on a managed host"
    doubts = f" (although {' and '.join(choice.doubts)})" if choice.doubts else ""
    fleet = choice.fleet
    most = "up to " if choice.kind == "on_demand" and fleet.nodes > 1 else ""
    growing = f" (growing to {fleet.last_year_nodes:,})" if fleet.last_year_nodes > fleet.nodes else ""
    overflow = " with overflow" if fleet.overflow else ""
    return (
        f"{DOING[choice.kind]} {most}{fleet.nodes:,} x {fleet.deployment.system}{growing}{overflow}{doubts}"
    )


def _about(choice: Choice) -> str:
    return f"about {dollars(choice.monthly_usd.value)}"


def _listed(names: Sequence[str], quote: str = '"') -> str:
    shown = [f"{quote}{name}{quote}" for name in names[:_NAMED]]
    return (
        f"{', '.join(shown)} and {len(names) - _NAMED} more" if len(names) > _NAMED else " and ".join(shown)
    )


def _quality(plan: Plan, question: PlanQuestion) -> str:
    text = f"Unmeasured: every row assumes answers as good, and as long, as {plan.api_model}'s."
    deployment = plan.best_fleet.fleet.deployment if plan.best_fleet and plan.best_fleet.fleet else None
    if deployment and (
        is_narrower(deployment.dtype, question.released_dtype) or deployment.kv_dtype == "fp8"
    ):
        text += " Lower precision may change quality."
    return text + " Hosts may quantise too, and their latency is unknown." * bool(plan.hosts)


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
        yield f"Shown, but never chosen: {'; '.join(doubts)}."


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
    text = f"{counted(plan.layouts_screened, 'layout')} by formula, {plan.layouts_simulated} simulated."
    if parts:
        text += f" Left out: {'; '.join(parts)}. See --all."
    return text if plan.best_fleet else f"{text} {remedy or _REMEDIES['price']}"
