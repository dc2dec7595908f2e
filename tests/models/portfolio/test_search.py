"""The search for the best assignment, and the properties that every decision for a whole bill must have."""

from dataclasses import replace

import pytest

from models.portfolio.costing import Coster, Stress
from models.portfolio.decide import decide_portfolio
from models.portfolio.search import choices_of, enumerated, searched
from models.portfolio.workloads import STAY
from tests.support.companies import random_portfolio


@pytest.mark.parametrize("seed", range(24))
def test_the_search_gains_as_much_as_trying_every_assignment(seed):
    portfolio = random_portfolio(seed)
    coster = Coster(portfolio, Stress())
    choices = choices_of(coster, lambda *_: True)
    found, best = (coster.cost(each(coster, choices)) for each in (searched, enumerated))
    assert found.gain_usd == pytest.approx(best.gain_usd, abs=0.01)


@pytest.mark.parametrize("seed", range(4))
def test_the_parts_add_up_and_the_order_of_the_workloads_changes_nothing(seed):
    portfolio = random_portfolio(seed, workloads=7)
    decision = decide_portfolio(portfolio)
    rows = decision.workloads.values()
    assert sum(each.monthly_api_usd for each in rows) == pytest.approx(decision.monthly_api_usd)
    assert sum(each.monthly_usd for each in rows) == pytest.approx(decision.monthly_usd)
    assert sum(decision.breakdown_usd.values()) == pytest.approx(decision.monthly_usd)
    assert decision.monthly_api_usd - decision.monthly_usd == pytest.approx(decision.monthly_saving_usd.value)
    assert decision.monthly_saving_usd.value >= 0
    for fleet in decision.fleets:
        members = [decision.workloads[name] for name in fleet.workloads]
        assert sum(each.fleet_share for each in members) == pytest.approx(1)
        assert sum(each.monthly_usd - each.stays_usd for each in members) == pytest.approx(fleet.monthly_usd)
    assert decision.breakdown_usd.get("people", 0) == pytest.approx(100_000 / 12 * bool(decision.fleets))
    backwards = replace(portfolio, workloads=dict(reversed(portfolio.workloads.items())))
    assert decide_portfolio(backwards).model_dump() == decision.model_dump()


def test_staying_costs_nothing_and_gains_nothing():
    portfolio = random_portfolio(0)
    cost = Coster(portfolio, Stress()).cost(dict.fromkeys(portfolio.workloads, STAY))
    assert (cost.gain_usd, cost.people_usd, cost.fleets) == (0, 0, {})
