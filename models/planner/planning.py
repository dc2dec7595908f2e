"""From a question to its plan: screen the catalogue, simulate the finalists, rank them with the APIs."""

from collections.abc import Iterator

from models.economics.arrivals import DAY_S, HOUR_S
from models.economics.break_even import Crossing, volume_curve
from models.economics.case import FleetCase
from models.economics.costing import Costing
from models.planner.choices import api_choice, fleet_choice, hosted_choice, hosts_of
from models.planner.finalists import Finalist, simulate_finalists
from models.planner.plan import Choice, Plan, Screened
from models.planner.question import PlanQuestion
from models.planner.quoted import quote_rows, quoted_finalists
from models.planner.screen import Exclusion, ScreenedLayout, screen
from models.planner.sentences import notes_on, sentence_on
from models.wording import rounded

CLOSE = 1.1
"""Costs within this ratio are too close to call, since a real quote is assumed to move a price by 10%."""


def make_plan(question: PlanQuestion) -> Plan:
    screening = screen(question)
    finalists = simulate_finalists(question, screening.screened_layouts)
    finalists += list(quoted_finalists(question, finalists))
    api, hosts, fleets = api_choice(question), hosts_of(question), _fleets(finalists)
    managed = [api, *([hosted_choice(hosts, api.monthly_usd.value)] if hosts else [])]
    choices = sorted([*managed, *(choice for choice, _ in fleets)], key=_usd)
    best, costing = min(fleets, key=lambda pair: (bool(pair[0].doubts), _usd(pair[0])), default=(None, None))
    cheapest = min([*managed, best] if best else managed, key=_usd)
    rivals = [each for each in choices if each is not cheapest and (each is best or not each.doubts)]
    mean = question.traffic.tokens.per_request()
    plan = Plan(
        sentence="",
        cheapest=cheapest,
        too_close_to_call=tuple(each.label for each in rivals if _close(cheapest, each)),
        best_fleet=best,
        break_even=_crossings(costing),
        choices=tuple(choices),
        hosts=hosts,
        quotes=quote_rows(question, finalists, choices),
        notes=(),
        layouts_screened=screening.layouts,
        layouts_simulated=len(finalists),
        screened=_screened(screening.screened_layouts),
        exclusions=(*screening.exclusions, *_missed(finalists)),
        date=question.today,
        model=question.model,
        parameters=question.catalogue.models[question.model].total_params,
        api_lines=question.api_lines,
        api_model=question.api_model,
        api_price=question.api_price,
        api_usd_per_request=question.costed_demand.api_usd_per_task,
        requests_per_day=question.costed_demand.requests_per_s * DAY_S,
        peak_to_mean=_busiest_hour(question),
        input_tokens=mean.input,
        cached_input_tokens=mean.cached,
        output_tokens=mean.output,
        slo=question.slo,
        demand=question.demand,
        costs=question.costs,
    )
    fleet_rivals = [
        each.label for each in rivals if best and each.fleet and each is not best and _close(best, each)
    ]
    return plan.model_copy(
        update={"sentence": sentence_on(plan), "notes": notes_on(plan, question, fleet_rivals)}
    )


def _busiest_hour(question: PlanQuestion) -> float | None:
    arrivals = question.traffic.arrivals
    if arrivals is None or arrivals.bin_s > HOUR_S or arrivals.span_s < HOUR_S:
        return None
    return rounded(min(24, max(1, float(question.load.shape.hourly_mean.max()))))


def _usd(choice: Choice) -> float:
    return choice.monthly_usd.value


def _close(cheaper: Choice, costlier: Choice) -> bool:
    # A host's range is a choice between hosts, and not a doubt about the cheapest one's price.
    high = _usd(cheaper) if cheaper.kind == "hosted" else cheaper.monthly_usd.high
    return high >= costlier.monthly_usd.low or _usd(cheaper) * CLOSE >= _usd(costlier)


def _fleets(finalists: list[Finalist]) -> list[tuple[Choice, Costing]]:
    """Keep the cheapest layout of each system and way to pay, and a doubtful one if that is cheaper still."""
    priced = [
        (fleet_choice(finalist, costing), costing)
        for finalist in finalists
        for costing in finalist.cheapest.values()
    ]
    kept: list[tuple[Choice, Costing]] = []
    seen: set[tuple[str, bool, bool]] = set()
    for choice, costing in sorted(priced, key=lambda pair: (_usd(pair[0]), bool(pair[0].doubts))):
        assert choice.fleet
        offer = choice.fleet.deployment.system, choice.kind == "owned"
        if not seen & {(*offer, False), (*offer, bool(choice.doubts))}:
            seen.add((*offer, bool(choice.doubts)))
            kept.append((choice, costing))
    return kept


def _crossings(costing: Costing | None) -> tuple[Crossing, ...]:
    return volume_curve(costing.case)[1] if costing and isinstance(costing.case, FleetCase) else ()


def _screened(screened_layouts: list[ScreenedLayout]) -> tuple[Screened, ...]:
    rows: dict[tuple[str, str], Screened] = {}
    for screened in sorted(screened_layouts, key=lambda each: min(each.monthly_usd.values())):
        deployment = screened.replica.deployment
        row = Screened(
            deployment=deployment,
            replica_requests_per_s=screened.requests_per_s,
            monthly_usd=screened.monthly_usd,
            doubts=screened.doubts,
        )
        rows.setdefault((deployment.system, deployment.dtype), row)
    return tuple(rows.values())


def _missed(finalists: list[Finalist]) -> Iterator[Exclusion]:
    for finalist in finalists:
        deployment = finalist.screened.replica.deployment
        if finalist.capacity.reason:
            reason = f"Simulated at {deployment.layout}, {finalist.capacity.reason}."
            yield Exclusion(system=deployment.system, dtype=deployment.dtype, cause="slo", reason=reason)
