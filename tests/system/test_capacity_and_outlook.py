"""Capacity, falling prices and the costs beyond the term, from a real ledger to the verdict."""

import pytest

from models.evidence.sweep import LengthSpread
from models.serving.slo import Slo
from tests.support.cli import run
from tests.support.ledgers import attempt, task, write_rows
from tests.support.servers.upstream import DONE, Script, Upstream, delta, event
from tests.support.worlds import DAY_S, TODAY_S, Stream, World, open_topics, warning_codes

pytestmark = pytest.mark.system

BUSY = Stream(1400, paired=0.3)
MEANS_ONLY = {"input_spread": None, "output_spread": None}


def capacity(decision):
    found = decision.deployments[0]
    return found.basis, found.requests_per_s.value


@pytest.mark.parametrize(
    ("swept", "why", "most_per_s"),
    [
        ({"requests_per_s": 14, "cached_share": 0.9}, "found 90% of its input in the prefix cache", 11),
        ({"measured_at": TODAY_S - 730 * DAY_S}, "730 days old", 10),
        ({"requests_per_s": 35, "measured_at": TODAY_S - 730 * DAY_S}, "could serve at most", 10),
        ({"requests_per_s": 35}, "could serve at most", 10),
    ],
)
def test_a_sweep_of_something_else_is_no_measurement_until_it_is_run_again(tmp_path, swept, why, most_per_s):
    world = World(tmp_path).add(BUSY).swept(**swept)
    decision = world.verdict()
    basis, rate = capacity(decision)
    assert (basis, rate <= most_per_s, open_topics(decision)) == ("modelled", True, ["capacity"])
    assert why in decision.reasons[0].text
    assert "`breakeven sweep trial --experiment support`" in decision.next_step
    assert world.swept().verdict().verdict == "justified"


def test_a_sweep_with_a_colder_cache_than_the_traffic_counts_and_earns_no_credit(tmp_path):
    cached = Stream(1400, paired=0.3, api={"cached_input_tokens": 900})
    decision = World(tmp_path).add(cached).swept(cached_share=0).verdict()
    assert (decision.verdict, capacity(decision)) == ("justified", ("measured", pytest.approx(10, rel=0.02)))
    assert decision.deployments[0].requests_per_s.high > 12


def test_a_sweep_with_only_mean_lengths_counts_where_the_lengths_hardly_vary(tmp_path):
    def world(name, lengths):
        counts = lambda number: {"input_tokens": lengths[number % len(lengths)]}  # noqa: E731
        (tmp_path / name).mkdir()
        return World(tmp_path / name).add(Stream(1400, paired=0.3, api=counts, trial=counts))

    assert world("even", [900, 1000, 1100]).swept(**MEANS_ONLY).verdict().verdict == "justified"
    lengths = [300] * 9 + [7300]
    uneven = world("uneven", lengths).swept(**MEANS_ONLY)
    decision = uneven.verdict()
    assert (open_topics(decision), capacity(decision)[1] < 10) == (["capacity"], True)
    assert uneven.swept(5, input_spread=LengthSpread.of(lengths)).verdict().verdict == "justified"


def test_with_no_slo_the_planners_limits_are_assumed_and_labelled(tmp_path):
    world = World(tmp_path, slo={}).add(BUSY).swept(12)
    saturated = world.verdict()
    assert (open_topics(saturated), capacity(saturated)[1] < 10) == (["capacity"], True)
    swept = world.swept(slo=Slo(ttft_ms=2000, tpot_ms=50)).verdict()
    [slo] = [each for each in swept.inputs if each.name == "SLO"]
    assert (swept.verdict, slo.basis, "no_slo" in warning_codes(swept)) == ("justified", "assumed", True)


def test_the_sweep_that_the_next_step_names_closes_the_gap(tmp_path):
    """The traffic's lengths vary, the candidate writes twice as much as the API, and no SLO is set."""

    def answer(received):
        if received.method == "GET":
            return Script.json({}, status=404)
        body = received.json
        usage = {
            "prompt_tokens": len(body["messages"][0]["content"]) // 4,
            "completion_tokens": body["max_tokens"],
        }
        return Script.stream(delta("Paris", "stop"), event({"choices": [], "usage": usage}), DONE)

    def lengths(output_tokens):
        return lambda number: {"input_tokens": 100 * (1 + number % 5), "output_tokens": output_tokens}

    with Upstream() as server:
        server.respond = answer
        world = World(tmp_path, slo={})
        world.document["endpoints"]["trial"]["base_url"] = server.base_url
        world.add(Stream(4000, paired=0.1, api=lengths(20), trial=lengths(40))).swept(**MEANS_ONLY)
        command = world.verdict().next_step.split("`")[1].split()[1:]
        brief = "--duration 0.5 --repeats 1 --start-rate 30 --max-rate 30"
        assert run(*command, *brief.split(), "--config", world.settings.path).exit_code == 0
    decision = world.verdict()
    assert (decision.verdict, decision.deployments[0].sweep.output_tokens) == ("justified", 40)


def test_an_assumed_slo_refuses_nothing(tmp_path):
    decision = World(tmp_path, slo={}).add(Stream(420, input_tokens=60_000)).verdict()
    assert decision.verdict == "undecided"
    assert decision.next_step.startswith("Set `slo`")


def test_a_purchase_that_needs_flat_api_prices_waits_for_an_outlook(tmp_path):
    world = World(tmp_path).add(Stream(420, input_tokens=600, output_tokens=150))
    flat = world.swept(input_tokens=600, output_tokens=150).verdict()
    world.document["costs"] = {}
    unstated = world.verdict()
    assert (flat.verdict, open_topics(unstated)) == ("justified", ["outlook"])
    assert "`costs.api_price_change_per_year`" in unstated.next_step
    assert unstated.headline.monthly_saving_usd == flat.headline.monthly_saving_usd


def test_a_purchase_must_also_survive_falling_rents(tmp_path):
    world = World(tmp_path).add(BUSY).swept()
    world.document["costs"] = {}
    assert world.verdict().verdict == "justified"
    quote = {"system": "hgx-h100", "reserved_usd_per_gpu_hour": 2.3}
    world.document["costs"] = {"quotes": {"cloud": quote}, "api_price_change_per_year": 0}
    decision = world.verdict()
    assert open_topics(decision) == ["outlook"]
    assert "if rents fall 10% a year, it may be cheaper to reserve" in decision.reasons[0].text
    world.document["costs"]["rent_change_per_year"] = 0
    assert world.verdict().verdict == "justified"


def test_the_rent_owed_after_the_term_is_charged(tmp_path):
    world = World(tmp_path).add(BUSY).swept()
    world.document["costs"] |= {"term_years": 1, "reserved_years": 3, "discount_rate": 0}
    reserved = world.verdict().option("nvswitch/reserved")
    assert reserved.breakdown_usd["rent"] * 12 == pytest.approx(reserved.cash_committed_usd)


def test_the_realised_saving_is_unknown_until_the_running_fleet_is_declared(tmp_path):
    world = World(tmp_path).add(BUSY)
    rows = []
    for number in range(100):
        name, when = f"routed{number}", {"experiment": "support", "started_at": TODAY_S - 600 * number}
        rows.append(task(name, policy="canary", served_by="trial", **when))
        rows.append(attempt(name, "trial", input_tokens=1000, output_tokens=250, **when))
    write_rows(world.settings, rows)
    unknown = world.verdict().realised
    assert (unknown.saving_usd, unknown.api_only_usd) == (None, pytest.approx(5000))
    assert "[costs.running.nvswitch]" in unknown.fleet
    world.document["costs"]["running"] = {"nvswitch": {"replicas": 2}}
    declared = world.verdict().realised
    assert declared.saving_usd == pytest.approx(5000 - declared.fixed_usd)
