"""What could make a plan's figures wrong, and how each quote would do instead."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from models.decision.figures.weighty import is_weighty, unsaid_cautions
from models.economics.case import FleetCase
from models.economics.costing import Costing
from models.economics.outlook import assumed_falls
from models.economics.quotes import QuotedFleet, QuoteRow, rank_quotes
from models.portfolio.costing import AssignmentCost, Coster, Stress
from models.portfolio.hurdles import Hurdles
from models.portfolio.results import Allocation
from models.portfolio.search import Choices, best_on_fleet
from models.portfolio.sentences import falls_in_words, listed
from models.portfolio.workloads import STAY, Assignment
from models.wording import dollars


def risks_of(hurdles: Hurdles, plan: Allocation) -> Iterator[str]:
    assignment, saving = hurdles.plan.assignment, plan.monthly_saving_usd
    if plan.fleets and saving:
        if falls := assumed_falls(hurdles.portfolio.costs):
            fallen_usd = hurdles.coster(Stress(falling_prices=True)).saving_usd(assignment)
            yield f"If {falls_in_words(falls)}, the whole plan {_outcome(fallen_usd)} against the APIs."
        yield f"With volume, capacity and the bill all at their worst, the whole plan {_outcome(saving.low)}."
    bought = {name for fleet in plan.fleets if fleet.cash_committed_usd for name in fleet.workloads}
    if len(bought) > 1 and saving:
        largest = max(sorted(bought), key=lambda name: plan.workloads[name].monthly_api_usd or 0)
        if any(at.fleet == assignment[largest].fleet for name, at in assignment.items() if name != largest):
            left_usd = hurdles.coster(Stress()).saving_usd({**assignment, largest: STAY})
            yield f"If {largest} has to go back to its API after the order, the plan {_outcome(left_usd)}."
    for name, each in hurdles.portfolio.workloads.items():
        if each.bill_note and assignment[name] != STAY:
            yield f"{name}: {each.bill_note}"
    yield from _warnings(hurdles, plan)
    if unquoted := [
        f"{each.system} at {dollars(each.price_usd, 3)}" for each in plan.fleets if not each.quote
    ]:
        yield f"No vendor has quoted for {listed(unquoted)}: that is the catalogue's price."
    if unknown := [name for name, each in plan.workloads.items() if each.monthly_api_usd is None]:
        yield f"The bill of {listed(unknown)} is unknown, and is in no total."


def _warnings(hurdles: Hurdles, plan: Allocation) -> Iterator[str]:
    """Give the weighty warnings of the experiments that move, and each kind of them only once."""
    by_kind: dict[tuple[str, int], dict[str, str]] = {}
    for name in sorted(plan.workloads, key=lambda name: -(plan.workloads[name].monthly_api_usd or 0)):
        workload, at = hurdles.portfolio.workloads[name], hurdles.plan.assignment[name]
        if at == STAY:
            continue
        seen: Counter[str] = Counter()
        for each in unsaid_cautions(workload.cautions, workload.destinations[at].gaps):
            if is_weighty(each, [at.server]) and each.text != workload.bill_note:
                seen[each.code] += 1
                by_kind.setdefault((each.code, seen[each.code]), {})[workload.experiment or name] = each.text
    for texts in by_kind.values():
        text = next(iter(texts.values()))
        same, similar = (
            [name for name in texts if (texts[name] == text) == wanted] for wanted in (True, False)
        )
        yield f"{listed(same)}: {text}" + f" A similar warning applies to {listed(similar)}." * bool(similar)


def _outcome(saving_usd: float) -> str:
    return f"{'saves' if saving_usd >= 0 else 'loses'} {dollars(abs(saving_usd), 3)} a month"


def quote_rows(
    coster: Coster, choices: Choices, plan: AssignmentCost, hosted: Assignment
) -> tuple[QuoteRow, ...]:
    """Rank the quotes for the workloads that `plan` puts on fleets or, if it has none, for any that suit.

    `hosted` is the best plan without a fleet. Unused commitments are charged to workloads and not to fleets,
    so they are left out on every side.
    """
    choices = {name: each for name, each in choices.items() if plan.assignment[name].fleet or not plan.fleets}
    offered = {at.fleet for each in choices.values() for at in each if at.fleet and at.fleet.quote}
    chosen = {(each.quote, each.tenure) for each in plan.fleets}
    fleets = [fleet for choice, fleet in plan.fleets.items() if choice.quote]
    for choice in sorted(each for each in offered if (each.quote, each.tenure) not in chosen):
        fleets += coster.cost(best_on_fleet(coster, choices, choice)).fleets.values()
    quoted = []
    for fleet in fleets:
        cases = {name: coster.alone(name, at).case for name, at in fleet.members}
        members = {name: case for name, case in cases.items() if isinstance(case, FleetCase)}
        largest, _ = fleet.members[fleet.shares.index(max(fleet.shares))]
        quoted.append(QuotedFleet(members[largest].tenant.job.replica, _uncommitted(fleet.costing), members))
    hosts = (coster.hosted(name, hosted[name])[0] for name in choices if hosted[name] != STAY)
    return rank_quotes(quoted, {"the hosts": sum(each.saving_usd for each in hosts)})


def _uncommitted(costing: Costing) -> Costing:
    """Keep the commitment out of the search for a walk-away price, as it is out of the saving to match."""
    demand = replace(costing.case.workload, commitment_months=0)
    return replace(costing, case=replace(costing.case, workload=demand))
