from functools import cache

import pytest

from models.decision.decide import decide
from models.economics.costs import Costs
from tests.support.evidence import NVSWITCH, evidence, scenario

QUOTES = {
    "acme": {"system": "hgx-h100", "purchase_usd": 250_000, "quantity": 4, "lead_time_months": 5},
    "budget": {"system": "pcie-8x-h100", "purchase_usd": 200_000, "quantity": 1},
    "rack": {"system": "gb200-nvl72", "slice_gpus": 16, "quantity": 1, "purchase_usd": 900_000},
}


def decided(quotes):
    return decide(evidence(), scenario(deployments={"nvswitch": NVSWITCH}, costs=Costs(quotes=quotes)))


@cache
def usual():
    return decided(QUOTES)


def test_a_quote_needs_no_deployment_and_is_costed_as_offered():
    rows = {row.quote: row for row in usual().quotes}
    assert {name: row.gpus for name, row in rows.items()} == {"acme": 32, "budget": 8, "rack": 16}
    assert rows["acme"].cash_committed_usd == 4 * 250_000 + Costs().setup_usd
    assert rows["budget"].fit < 0.9 and rows["budget"].spare_room < 0 < rows["acme"].spare_room
    assert "quote_unused" not in {warning.code for warning in usual().warnings}
    assert all(each.overflow for each in usual().options if each.quote == "budget")
    savings = [row.monthly_saving_usd for row in usual().quotes]
    assert savings == sorted(savings, reverse=True)


def test_the_premium_is_the_difference_from_the_plainer_quote():
    rows = {row.quote: row for row in usual().quotes}
    unlimited = decided({name: QUOTES[name] | {"quantity": None} for name in ("acme", "budget")}).quotes
    assert rows["acme"].premium_saves_usd == pytest.approx(
        unlimited[1].monthly_usd - unlimited[0].monthly_usd
    )
    assert "(NVSwitch) costs $6,200 more a GPU" in rows["acme"].premium and rows["budget"].premium is None


def test_at_its_walk_away_price_the_best_quote_only_ties():
    best = usual().quotes[0]
    assert best.walk_away_usd > best.price_usd
    for share, leads in ((0.98, True), (1.02, False)):
        dearer = QUOTES[best.quote] | {"purchase_usd": best.walk_away_usd * share}
        row = next(each for each in decided(QUOTES | {best.quote: dearer}).quotes if each.quote == best.quote)
        assert (row.price_usd < row.walk_away_usd) is leads
        assert row.walk_away_usd == pytest.approx(best.walk_away_usd, rel=1e-3)


def test_the_inputs_give_the_lead_time_that_is_used():
    inputs = {each.name: each.value for each in decided({"acme": QUOTES["acme"]}).inputs}
    assert inputs["Lead time, acme"] == 5 and "Lead time" not in inputs
