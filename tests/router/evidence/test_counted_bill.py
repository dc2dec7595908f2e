"""The API's bill and the demand, from a real ledger to the verdict. An ordinary task costs $50."""

import datetime

import pytest

from router.evidence.decide import decide_experiment
from tests.support.workloads import write_lines
from tests.support.worlds import DAY_S, TODAY_S, Stream, World, open_topics, warning_codes

pytestmark = pytest.mark.system

DAYS_A_MONTH = 365 / 12
BUSY = Stream(1400, paired=0.3)
"""$150,000 a month, which pays for a node."""
QUIET = Stream(420, input_tokens=100, output_tokens=25)
"""$4,600 a month, which does not."""
REPLAY = Stream(420, days=0.01, origin="replay")


def bill_usd(decision):
    return decision.option("api").monthly_usd


def invoice(total_usd, days=14, ended_days_ago=0):
    end = datetime.datetime.fromtimestamp(TODAY_S - (ended_days_ago + 1) * DAY_S, datetime.UTC).date()
    return {"total_usd": total_usd, "start": end - datetime.timedelta(days - 1), "end": end}


def test_a_trial_on_a_day_of_long_prompts_does_not_set_the_bill(tmp_path):
    usual = Stream(1300, days=13, ended_days_ago=1, input_tokens=28, output_tokens=7, paired=0)
    trial_day = Stream(400, days=1, input_tokens=140, output_tokens=35)
    decision = World(tmp_path).add(usual, trial_day).swept().verdict()
    assert bill_usd(decision) == pytest.approx((1300 * 1.4 + 400 * 7) / 14 * DAYS_A_MONTH, rel=0.01)
    assert decision.verdict == "not_justified"


@pytest.mark.parametrize("declared", [{"requests_per_day": 3000}, {"monthly_spend_usd": 460_000}])
def test_a_declared_demand_yields_to_a_meter_that_has_seen_a_week(tmp_path, declared):
    decision = World(tmp_path, demand=declared).add(QUIET).swept().verdict()
    assert (decision.verdict, decision.demand.basis) == ("not_justified", "measured")
    assert decision.demand.requests_per_day == pytest.approx(30, rel=0.01)
    assert "declared_volume" in warning_codes(decision)


def test_a_declared_peak_yields_to_a_higher_one_that_was_metered(tmp_path):
    rushes = [Stream(200, days=1 / 48, ended_days_ago=day + 0.5, paired=0) for day in range(14)]
    decision = World(tmp_path, demand={"peak_to_mean": 1.5}).add(QUIET, *rushes).verdict()
    assert (decision.demand.peak_to_mean > 20, "declared_peak" in warning_codes(decision)) == (True, True)


def test_a_what_if_on_the_volume_is_costed_but_justifies_nothing_that_the_meter_contradicts(tmp_path):
    world = World(tmp_path, demand={"requests_per_day": 3000}).add(QUIET)
    world.swept(input_tokens=100, output_tokens=25)
    decision = decide_experiment(world.settings, overrides=["demand.requests_per_day=3000"])
    assert (decision.demand.requests_per_day, open_topics(decision)) == (pytest.approx(3000), ["demand"])
    assert "the router metered 30 a day" in decision.reasons[0].text


def test_a_declared_bill_is_kept_whatever_the_lengths_turn_out_to_be(tmp_path):
    replay = Stream(420, days=0.01, origin="replay", input_tokens=6000, output_tokens=600)
    decision = World(tmp_path, demand={"monthly_spend_usd": 12_000}).add(replay).verdict()
    assert (bill_usd(decision), decision.verdict) == (pytest.approx(12_000), "not_justified")
    assert decision.demand.requests_per_day == pytest.approx(12_000 / 210 / DAYS_A_MONTH)


def test_with_only_a_replay_the_file_defines_the_traffic_until_an_invoice_or_an_export_does(tmp_path):
    world = World(tmp_path, demand={"requests_per_day": 100}).add(REPLAY).swept()
    declared = world.verdict()
    assert (declared.verdict, bill_usd(declared)) == ("justified", pytest.approx(5000 * DAYS_A_MONTH))
    assert "replayed_traffic" in warning_codes(declared)

    world.document["costs"]["invoice"] = invoice(1400, ended_days_ago=30)
    invoiced = world.verdict()
    assert (invoiced.verdict, bill_usd(invoiced)) == ("not_justified", pytest.approx(100 * DAYS_A_MONTH))

    del world.document["costs"]["invoice"]
    usage = {"input_tokens": 1000, "cached_tokens": 1000, "output_tokens": 10}
    write_lines(tmp_path / "log.jsonl", [{"timestamp": TODAY_S - n * 3600, **usage} for n in range(240)])
    world.document["experiments"]["support"]["demand"] = {"file": "log.jsonl"}
    exported = world.verdict()
    assert bill_usd(exported) == pytest.approx(24 * 3.5 * DAYS_A_MONTH, rel=0.01)
    assert exported.verdict == "not_justified"


def test_an_invoice_below_the_meter_sets_the_bill_on_its_own_days_and_bounds_it_on_others(tmp_path):
    world = World(tmp_path).add(BUSY).swept()
    world.document["costs"]["invoice"] = invoice(7000)
    scaled = world.verdict()
    assert (scaled.verdict, bill_usd(scaled)) == (
        "not_justified",
        pytest.approx(500 * DAYS_A_MONTH, rel=0.01),
    )

    world.document["costs"]["invoice"] = invoice(7000, ended_days_ago=30)
    bounded = world.verdict()
    assert bounded.verdict == "undecided"
    assert "give an invoice for days on which" in bounded.next_step

    world.document["costs"]["invoice"] = invoice(70_000)
    assert world.verdict().verdict == "justified"


def test_a_missing_cached_rate_is_bounded_and_asked_for(tmp_path):
    cached = Stream(1400, paired=0.3, output_tokens=10, api={"cached_input_tokens": 950})
    world = World(tmp_path).add(cached).swept(output_tokens=10)
    price = world.document["endpoints"]["api"]["price"]
    del price["cached_input"]
    unknown = world.verdict()
    assert unknown.verdict == "undecided"
    assert "`endpoints.api.price.cached_input`" in unknown.next_step
    for rate, verdict in ((25_000, "justified"), (250, "not_justified")):
        price["cached_input"] = rate
        assert world.verdict().verdict == verdict


def test_the_api_costs_what_its_service_tier_costs(tmp_path):
    world = World(tmp_path).add(Stream(1400, paired=0.3, api={"service_tier": "flex"})).swept()
    flex = {"service_tier": "flex", "input": 2500, "output": 10_000}
    world.document["endpoints"]["api"]["price"]["variants"] = [flex]
    decision = world.verdict()
    assert bill_usd(decision) == pytest.approx(500 * DAYS_A_MONTH, rel=0.01)
    assert decision.verdict == "not_justified"


def test_work_that_can_wait_a_day_costs_the_listed_batch_price(tmp_path):
    world = World(tmp_path)
    world.document["endpoints"]["api"] = {
        "base_url": "http://127.0.0.1:1/v1",
        "provider": "openai",
        "model": "gpt-4o",
    }
    standard = bill_usd(world.add(Stream(1400, paired=0)).verdict())
    world.document["experiments"]["support"]["demand"] = {"deadline_hours": 24}
    assert bill_usd(world.verdict()) == pytest.approx(standard / 2)


def test_an_unknown_batch_price_is_bounded_and_asked_for(tmp_path):
    world = World(tmp_path, demand={"deadline_hours": 24}).add(
        Stream(420, input_tokens=600, output_tokens=150)
    )
    world.swept(input_tokens=600, output_tokens=150)
    assert "batch_discount" in world.verdict().option("nvswitch/owned+overflow").next_step
    world.document["endpoints"]["api"]["price"]["batch_discount"] = 0
    assert world.verdict().option("nvswitch/owned+overflow").verdict == "justified"


def test_estimated_counts_carry_a_range(tmp_path):
    estimated = Stream(420, input_tokens=200, output_tokens=50, api={"usage_source": "estimated"})
    decision = World(tmp_path).add(estimated).swept(input_tokens=200, output_tokens=50).verdict()
    ratio = decision.headline.ratio
    assert (decision.verdict, ratio.low < 1 < ratio.value) == ("undecided", True)
    assert "report usage" in decision.next_step


def test_quiet_weekends_are_a_shape_and_no_doubt(tmp_path):
    days = [
        Stream(10 if day % 7 in (2, 3) else 100, days=1, ended_days_ago=day, paired=0.2) for day in range(35)
    ]
    decision = World(tmp_path).add(*days).swept().verdict()
    assert (decision.verdict, decision.demand.spread) == ("justified", pytest.approx(0, abs=0.02))
    assert decision.demand.requests_per_day == pytest.approx(520 / 7, rel=0.01)


def test_strays_wrong_clocks_and_a_silent_meter_do_not_move_the_demand(tmp_path):
    metered = Stream(700, days=7, ended_days_ago=14, paired=0.3), Stream(900, days=9, paired=0.3)
    strays = [
        Stream(tasks, days=0.01, ended_days_ago=ago, paired=0)
        for tasks, ago in ((1, 30), (1, 11), (50, 20_000), (300, -400))
    ]
    decision = World(tmp_path).add(*metered, *strays).swept().verdict()
    assert decision.demand.requests_per_day == pytest.approx(100, rel=0.01)
    assert (decision.verdict, "meter_gap" in warning_codes(decision)) == ("justified", True)


def test_an_invoice_is_the_demand_where_there_is_no_other_and_a_test_call_is_not(tmp_path):
    world = World(tmp_path).add(REPLAY, Stream(1, days=0.01, input_tokens=90_000, paired=0)).swept()
    world.document["costs"]["invoice"] = invoice(70_000, ended_days_ago=30)
    decision = world.verdict()
    assert (decision.verdict, decision.demand.input_tokens) == ("justified", 1000)
    assert bill_usd(decision) == pytest.approx(5000 * DAYS_A_MONTH)


def test_a_short_file_with_a_declared_volume_yields_to_the_meter_too(tmp_path):
    usage = {"input_tokens": 1000, "output_tokens": 250}
    write_lines(tmp_path / "hour.jsonl", [{"timestamp": TODAY_S - n * 60, **usage} for n in range(60)])
    decision = World(tmp_path, demand={"file": "hour.jsonl", "requests_per_day": 3000}).add(QUIET).verdict()
    assert bill_usd(decision) == pytest.approx(30 * 5 * DAYS_A_MONTH, rel=0.01)


def test_an_export_without_cached_tokens_may_hide_as_many_as_the_sample_had(tmp_path):
    usage = {"input_tokens": 1000, "output_tokens": 10}
    write_lines(tmp_path / "log.jsonl", [{"timestamp": TODAY_S - n * 1200, **usage} for n in range(1008)])
    replay = Stream(420, days=0.01, origin="replay", output_tokens=10, api={"cached_input_tokens": 950})
    decision = World(tmp_path, demand={"file": "log.jsonl"}).add(replay).swept(output_tokens=10).verdict()
    assert (decision.verdict, decision.next_step) == (
        "undecided",
        "Export the usage again, with its cached tokens.",
    )


def test_experiments_that_each_fit_under_an_invoice_must_fit_under_it_together(tmp_path):
    world = World(tmp_path).add(Stream(700, paired=0.6)).swept()
    experiments = world.document["experiments"]
    experiments["search"], world.experiment = experiments["support"], "search"
    world.add(Stream(1400, input_tokens=10_000, output_tokens=2500, paired=0))
    world.experiment = "support"
    world.document["costs"]["invoice"] = invoice(70_000, ended_days_ago=30)
    decision = world.verdict()
    assert (decision.verdict, "give an invoice" in decision.next_step) == ("undecided", True)


def test_a_slump_in_the_latest_days_may_last(tmp_path):
    days = Stream(1000, days=20, ended_days_ago=4, paired=0.4), Stream(20, days=4)
    decision = World(tmp_path).add(*days).swept().verdict()
    assert (decision.verdict, "--since" in decision.next_step) == ("undecided", True)
