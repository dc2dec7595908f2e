import math
from dataclasses import replace
from functools import cache

import pytest

from models.catalogue.catalogue import load_catalogue
from models.catalogue.overrides import CatalogueOverrides
from models.decision.options.api_bill import usd_per_request
from models.economics.arrivals import Tokens
from models.economics.costs import Costs
from models.economics.demand import Demand
from models.economics.prices.price import Price, Tier
from models.evidence.experiment import Length, Traffic
from models.planner.finalists import simulate
from models.planner.planning import make_plan
from models.planner.question import PlanQuestion, spread_lengths
from models.planner.screen import screen
from models.serving.capacity.estimate import estimate_rate
from models.serving.deployment import Deployment
from models.serving.slo import Slo
from models.serving.studies.layout_search import AS_GOOD, SearchLimits, search_of
from tests.support.evidence import API_PRICE, LLAMA, SLO, TODAY, traffic


def question(requests_per_day=3_000_000, max_gpus=None, **changes):
    fields = {
        "model": LLAMA,
        "api_model": "frontier-1",
        "api_price": API_PRICE,
        "traffic": traffic(),
        "demand": Demand(requests_per_day=requests_per_day),
        "slo": SLO,
        "today": TODAY,
        "systems": ("hgx-h100",),
        "dtypes": ("fp8",),
        "limits": SearchLimits(max_gpus),
    }
    return PlanQuestion(**fields | changes)


@cache
def usual():
    return make_plan(question())


def notes(plan):
    return {note.topic: note.text for note in plan.notes}


def test_steady_high_volume_favours_owning_and_the_bills_add_up():
    plan = usual()
    api = next(each for each in plan.choices if each.kind == "api")
    assert api.monthly_usd.value == pytest.approx(3e6 * 365 / 12 * (1000 * 1.25 + 250 * 5) / 1e6)
    best = plan.cheapest
    assert best.kind == "owned" and best == plan.best_fleet
    assert sum(best.breakdown_usd.values()) == pytest.approx(best.monthly_usd.value)
    assert best.monthly_saving_usd.value == pytest.approx(api.monthly_usd.value - best.monthly_usd.value)
    assert best.monthly_saving_usd.high == pytest.approx(api.monthly_usd.value - best.monthly_usd.low)
    assert best.monthly_usd.low < best.monthly_usd.value < best.monthly_usd.high
    assert "Unmeasured" in notes(plan)["quality"] and "Low precision" in notes(plan)["quality"]
    assert "hosting is unknown" in notes(plan)["hosted"]


def test_with_growth_the_sentence_says_that_it_averages_and_how_the_fleet_grows():
    plan = make_plan(question(demand=Demand(requests_per_day=3e6, growth_per_year=1)))
    assert f"(growing to {plan.best_fleet.fleet.last_year_nodes})" in plan.sentence
    assert "on average over 4 years" in plan.sentence and "average" not in usual().sentence


def test_the_answer_flips_at_the_break_even_volume():
    crossing = usual().break_even[0].requests_per_day
    below, above = (make_plan(question(crossing * share)) for share in (0.8, 1.25))
    assert below.cheapest.kind == "api" and below.best_fleet.monthly_saving_usd.value < 0
    assert above.cheapest.fleet


def test_a_cheap_api_is_not_compared_with_a_fleet_that_mostly_overflows_to_it():
    plan = make_plan(question(api_price=Price(input=0.01, output=0.02)))
    assert plan.cheapest.kind == "api"
    assert plan.best_fleet.fleet.overflow_share <= 0.5


def test_a_cheaper_host_wins_and_one_listed_twice_counts_once():
    cheap, dear = Price(input=0.1, output=0.1), Price(input=0.2, output=0.2)
    plan = make_plan(question(hosts={"low": cheap, "huggingface_low": cheap, "high": dear}))
    assert [host.provider for host in plan.hosts] == ["low", "high"]
    assert plan.cheapest.kind == "hosted" and not plan.too_close_to_call
    assert plan.cheapest.monthly_usd.value == pytest.approx(3e6 * 365 / 12 * 1250 * 0.1 / 1e6)
    assert "hosting at low looks cheapest" in plan.sentence


def test_a_rival_inside_the_range_is_named():
    per_million = usual().cheapest.monthly_usd.high / (3e6 * 365 / 12 * 1250 / 1e6) * 0.999
    plan = make_plan(question(hosts={"rival": Price(input=per_million, output=per_million)}))
    assert plan.cheapest.kind == "owned"
    assert "hosted by rival" in plan.too_close_to_call and "too close to call" in plan.sentence


def test_preliminary_hardware_leads_only_where_nothing_else_serves():
    bargain = {"like": "hgx-h100", "preliminary": True, "purchase_usd": 1000}
    catalogue = load_catalogue(CatalogueOverrides(systems={"bargain": bargain}))
    both = make_plan(question(catalogue=catalogue, systems=("bargain", "hgx-h100")))
    assert both.choices[0].fleet.deployment.system == "bargain"
    assert both.cheapest.fleet.deployment.system == "hgx-h100"
    assert "preliminary" in notes(both)["set_aside"]
    assert "preliminary" in make_plan(question(catalogue=catalogue, systems=("bargain",))).sentence


def test_four_bit_weights_are_doubted_unless_asked_for_or_released_so():
    def doubted(**changes):
        found = screen(question(systems=("hgx-b200",), max_gpus=8, **changes)).screened_layouts
        return {each.replica.deployment.dtype: bool(each.doubts) for each in found}

    assert doubted(dtypes=()) == {"bf16": False, "fp8": False, "nvfp4": True}
    assert doubted(dtypes=("nvfp4",)) == {"nvfp4": False}
    assert doubted(dtypes=(), model="openai/gpt-oss-120b") == {"mxfp4": False}


@pytest.mark.parametrize(
    ("changes", "cause", "remedy"),
    [
        ({"systems": ("vera-rubin-nvl72",)}, "price", "quote"),
        ({"slo": Slo(tpot_ms=1)}, "slo", "--tpot-ms"),
        ({"dtypes": ("bf16",), "max_gpus": 1}, "memory", "--max-gpus"),
        (
            {
                "max_gpus": 2,
                "traffic": traffic(tokens=Tokens(1, 9e5, 0, 100), lengths=(Length(900_000, 100),)),
            },
            "length",
            "--kv-dtype",
        ),
    ],
)
def test_an_exclusion_is_explained(changes, cause, remedy):
    plan = make_plan(question(**changes))
    assert plan.best_fleet is None and "No fleet" in plan.sentence
    assert {each.cause for each in plan.exclusions} == {cause}
    assert remedy in notes(plan)["left_out"]


def test_a_quote_prices_what_the_catalogue_cannot():
    costs = Costs(quotes={"acme": {"system": "vera-rubin-nvl72", "reserved_usd_per_gpu_hour": 1}})
    plan = make_plan(question(systems=("vera-rubin-nvl72",), costs=costs, max_gpus=1))
    assert plan.best_fleet.kind == "reserved" and plan.best_fleet.doubts


def test_screening_finds_what_simulating_every_prospect_finds():
    asked = question(systems=("hgx-h100", "hgx-h200", "oam-mi300x", "mesh-4x-h100"), max_gpus=4)
    finalists = [simulate(asked, each) for each in screen(asked).screened_layouts]
    least = min((each.monthly_usd(way) for each in finalists for way in each.cheapest), default=math.inf)
    assert make_plan(asked).best_fleet.monthly_usd.value == pytest.approx(least, rel=0.03)


@pytest.mark.parametrize("slo", [SLO, Slo(tpot_ms=18)])
def test_screening_skips_no_layout_that_would_have_led(slo):
    asked = question(model="Qwen/Qwen3-235B-A22B", systems=("hgx-h200",), slo=slo, max_gpus=8)
    base = Deployment(model=asked.model, system="hgx-h200", dtype="fp8")
    every = [
        each.per_node(estimate_rate(each, asked.mix, slo))
        for each in search_of(base, asked.catalogue, asked.limits).layouts
    ]
    rated = search_of(base, asked.catalogue, asked.limits).rated(asked.mix, slo)
    kept = [each.replica.per_node(each.requests_per_s) for each in screen(asked).screened_layouts]
    assert max(each.per_node for each in rated if not each.replica.pools) == max(every) > 0
    assert max(kept) == max(each.per_node for each in rated)
    assert min(kept) >= min(sorted(every)[-2], AS_GOOD * max(every))


def test_assumed_lengths_keep_their_means_and_long_prompts_pay_their_tier():
    mean = Tokens(1, 1000, 200, 300)
    lengths = spread_lengths(mean)
    assert [sum(column) / len(lengths) for column in zip(*lengths, strict=True)] == pytest.approx(
        [1000, 300, 200], abs=1
    )
    tiered = Price(input=1, output=0, tiers=(Tier(above_input_tokens=1200, input=2, output=0),))
    two = Traffic(tokens=Tokens(2, 2000, 0, 2), lengths=(Length(500, 1), Length(1500, 1)))
    assert usd_per_request(tiered, two) == pytest.approx((500 + 2 * 1500) / 2 / 1e6)
    assert usd_per_request(tiered, replace(two, lengths=(Length(1000, 1),))) == pytest.approx(1e-3)


def test_an_slo_that_decides_the_answer_is_pointed_out():
    assert "slo" not in notes(usual())
    assert "--ttft-ms" in notes(make_plan(question(slo=Slo(ttft_ms=200), max_gpus=8)))["slo"]
