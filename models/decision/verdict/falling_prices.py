"""The test that a purchase must still pay if API prices and rents fall, unless the user states an outlook."""

from dataclasses import replace
from functools import lru_cache

from models.decision.options.costed import CostedOption
from models.decision.options.workload import Workload
from models.decision.results.steps import running
from models.decision.verdict.gap import Gap
from models.decision.verdict.host_gaps import host_gaps
from models.economics.cash import cash_committed_usd
from models.economics.outlook import assumed_falls, with_falling_prices
from models.wording import times

_SUBJECTS = {"api_price_change_per_year": "API prices", "rent_change_per_year": "rents"}


def must_survive_a_fall(costed: CostedOption) -> bool:
    """Say whether the option buys hardware, on prices whose future the user has not stated."""
    buys = costed.kind == "owned" and costed.costing is not None and cash_committed_usd(costed.costing) > 0
    return buys and bool(assumed_falls(costed.workload.scenario.costs))


@lru_cache(maxsize=64)
def as_prices_fall(costed: CostedOption) -> CostedOption:
    """Return the same option under the assumed falls. A purchase keeps the size that suits today's prices."""
    offer, fleet = costed.offer, costed.costing.fleet if costed.costing else None
    return replace(
        costed,
        workload=_falling(costed.workload),
        offer=offer and replace(offer, costs=with_falling_prices(offer.costs)),
        least_nodes=fleet.nodes if fleet and costed.kind == "owned" and costed.overflow else 0,
    )


def falling_price_gap(costed: CostedOption) -> Gap | None:
    """Test a purchase that pays today against the API and the untried hosts, at falling prices."""
    rules, today = costed.workload.scenario.rules, costed.ratio
    limit = 1 - rules.required_saving
    if rules.api_excluded or today is None or today.high >= limit or not must_survive_a_fall(costed):
        return None
    later = as_prices_fall(costed)
    if later.ratio and later.ratio.high >= limit:
        return outlook_gap(costed, f"its cost per accepted output would be {times(later.ratio)}")
    if any(host_gaps(later)) and not any(host_gaps(costed)):
        return outlook_gap(costed, "a host that has not been tried would become cheaper")
    return None


def outlook_gap(costed: CostedOption, outcome: str) -> Gap:
    """Ask for the user's outlook, saying what would happen to the purchase under the assumed one."""
    falls = assumed_falls(costed.workload.scenario.costs)
    assumed = " and ".join(f"{_SUBJECTS[key]} fall {-change:.0%} a year" for key, change in falls.items())
    keys = " and ".join(f"`costs.{key}`" for key in falls)
    return Gap(
        topic="outlook",
        holds_up="commitment",
        text=f"Owning pays at today's prices, but if {assumed}, {outcome}.",
        step=running(
            "try_outlook",
            f"State your own outlook in {keys}: 0 for flat prices, or -0.2 for a fall of 20% a year.",
        ),
    )


@lru_cache(maxsize=8)
def _falling(workload: Workload) -> Workload:
    scenario = workload.scenario
    return replace(workload, scenario=replace(scenario, costs=with_falling_prices(scenario.costs)))
