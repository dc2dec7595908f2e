from dataclasses import replace

import pytest

from models.economics.break_even import first_volume, gpu_hour_prices_usd, utilisations, volume_curve
from models.economics.case import MONTH_S
from models.economics.cash import cash_committed_usd, cash_flows, net_present_value_usd, payback_month
from models.economics.costing import cost_case
from models.economics.costs import Commitment
from tests.support.fleets import FOREVER, fleet_case


def costed(*arguments, **changes):
    return cost_case(fleet_case(*arguments, **changes))


@pytest.mark.parametrize(
    ("rate", "supply", "nodes"),
    [(0.1, {}, 2), (10, {}, 2), (10.1, {}, 3), (41, {"block_replicas": 4}, 3), (11, {"block_nodes": 2}, 5)],
)
def test_a_fleet_is_whole_nodes_and_a_spare(rate, supply, nodes):
    costing = costed(rate, supply=supply, spare_nodes=1)
    assert (costing.fleet.nodes, costing.usd) == (nodes, pytest.approx(nodes * 1000))


def test_the_spare_of_a_rack_is_a_replica():
    rack = {"supply": {"block_replicas": 9}, "offer": {"gpus_per_node": 72}, "spare_nodes": 1}
    assert [costed(rate, **rack).fleet.nodes for rate in (80, 81)] == [1, 2]


def test_owning_pays_for_the_peak_and_renting_for_each_hour():
    assert costed(20, hours=(1, 3)).usd == pytest.approx(3000)
    rented = costed(20, "on_demand", hours=(1, 3), startup_minutes=30, failed_run_share=0.2)
    # One node, then three: two nodes start every other hour, and each start costs half an hour.
    assert (rented.bill["rent"], rented.bill["startup"]) == pytest.approx((2 * 730, 0.5 * 730))
    assert rented.usd == pytest.approx(2.5 * 730 / 0.8)


def test_overflow_keeps_the_nodes_that_are_busy_enough():
    # A full node displaces $2,628 a month. The second is busy half the time, and the rest a quarter.
    costing = costed(25, hours=(1, 1, 2, 6), overflow=True, spare_nodes=1)
    assert (costing.fleet.nodes, costing.fleet.overflow_share) == (2, pytest.approx(0.4))
    assert costing.usd == pytest.approx(2000 + 0.4 * 25 * MONTH_S * 1e-4)


def test_overflow_blends_acceptance_and_keeps_one_replica():
    costing = costed(
        20, overflow=True, workload={"api_usd_per_task": 1e-6, "api_accepted": 0.9, "own_accepted": 0.8}
    )
    assert costing.fleet.nodes == 1
    assert costing.usd_per_accepted == pytest.approx((1000 + 10 * MONTH_S * 1e-6) / (20 * MONTH_S * 0.85))


def test_a_very_large_fleet_is_searched_in_steps_without_losing_much():
    small, large = (costed(rate, "on_demand", hours=(1, 1, 2, 6), overflow=True) for rate in (250, 250_000))
    assert large.ratio == pytest.approx(small.ratio, rel=0.01)


def test_lateness_follows_the_planned_load():
    supply = {"attainment": ((0.5, 1.0), (1.0, 0.9))}
    assert [costed(rate, supply=supply).fleet.in_time for rate in (2, 7.5, 10)] == pytest.approx(
        [1, 0.95, 0.9]
    )


def test_hardware_that_is_already_owned_is_sunk_but_still_runs():
    terms = {"owned_nodes": {"box": 2}, "maintenance_share": 0.1, "setup_usd": 4800, "lead_time_months": 3}
    enough, short = costed(20, **terms), costed(30, **terms)
    assert (enough.usd, cash_committed_usd(enough), payback_month(cash_flows(enough))) == (
        pytest.approx(800),
        0,
        0,
    )
    assert (short.usd, cash_committed_usd(short)) == pytest.approx((1200 + 1000 + 100, 52_800))


def test_network_storage_and_licences_are_in_the_bill():
    costing = costed(
        10, offer={"network_usd": 9600}, storage_usd_per_node=4800, licences_usd_per_gpu_year=600
    )
    assert [costing.bill[line] for line in ("network", "storage", "licences")] == pytest.approx(
        [200, 100, 50]
    )


def test_the_fleet_follows_growth_and_bought_nodes_stay():
    def nodes(tenure, growth):
        return [year.fleet.nodes for year in costed(40, tenure, workload={"growth_per_year": growth}).years]

    assert nodes("owned", 1) == [8, 16, 32, 64]
    assert nodes("owned", -0.5) == [4, 4, 4, 4]
    assert nodes("reserved", -0.5) == [4, 2, 1, 1]


def test_a_reservation_takes_a_new_rent_only_when_it_is_renewed():
    years = costed(10, "reserved", reserved_years=2, rent_change_per_year=-0.5).years
    assert [year.bill["rent"] for year in years] == pytest.approx([511, 511, 511 / 4, 511 / 4])


def test_prices_and_volume_move_on_during_the_lead_time():
    waiting = {"lead_time_months": 12, "api_price_change_per_year": -0.5, "rent_change_per_year": -0.5}
    own, reserved = (costed(10, tenure, **waiting) for tenure in ("owned", "reserved"))
    first_in_service = cash_flows(own)[13]
    assert first_in_service.api_only_usd == pytest.approx(2628 * 0.5**1.5)
    assert (reserved.api_usd, reserved.years[0].bill["rent"]) == pytest.approx((own.api_usd, 511 / 2))
    assert costed(10, workload={"growth_per_year": 1}, lead_time_months=12).fleet.nodes == 4


@pytest.mark.parametrize(("tenure", "terms"), [("owned", {}), ("reserved", {"reserved_years": 4})])
def test_base_load_takes_no_node_that_later_years_would_regret(tenure, terms):
    """Each of four nodes displaces more than it costs in the first year, but less over the term."""
    costing = costed(40, tenure, overflow=True, api_price_change_per_year=-0.85, **terms)
    assert [year.fleet.nodes for year in costing.years] == [1, 1, 1, 1]
    renewed = costed(40, "reserved", overflow=True, api_price_change_per_year=-0.85)
    assert [year.fleet.nodes for year in renewed.years] == [4, 1, 1, 1]
    slowly = costed(40, tenure, overflow=True, api_price_change_per_year=-0.4, **terms)
    assert slowly.fleet.nodes == 4


def test_the_first_volume_is_the_curves_first_crossing():
    for break_even_rate in (0.5, 7.9, 9.85):
        case = fleet_case(3, workload={"api_usd_per_task": 1000 / (break_even_rate * MONTH_S)})
        assert first_volume(case) == pytest.approx(break_even_rate * 86_400, rel=2e-4)
    growing = fleet_case(3, workload={"growth_per_year": 1, "api_usd_per_task": 5.5e-5}, lead_time_months=7)
    assert first_volume(growing) == volume_curve(growing)[1][0].requests_per_day
    assert first_volume(fleet_case(3, workload={"api_usd_per_task": 1e-5})) is None


def test_a_running_commitment_is_not_saved():
    terms = {"api_commitment": Commitment(usd_per_month=2000, until=FOREVER)}
    free, bound = costed(10), costed(10, workload={"commitment_months": 24}, **terms)
    assert free.saving_usd - bound.saving_usd == pytest.approx(1000)
    met = costed(10, workload={"commitment_months": 24, "unmovable_usd_per_task": 1e-4}, **terms)
    assert met.saving_usd == pytest.approx(free.saving_usd)


def test_batch_work_on_demand_pays_for_the_work_alone():
    case = fleet_case(5, "on_demand", hours=(24,) + (0,) * 23, spare_nodes=1)
    shape = replace(case.workload.shape, deadline_hours=24)
    assert cost_case(replace(case, workload=replace(case.workload, shape=shape))).usd == pytest.approx(365)


def test_cash_flows_payback_and_net_present_value():
    costing = costed(
        10, lead_time_months=2, residual_share=0.1, people_usd_per_year=7535.99, discount_rate=0.1
    )
    flows = cash_flows(costing)
    assert [flow.saving_usd for flow in flows] == pytest.approx([-48_000, 0, 0, *[2000] * 47, 6800])
    assert payback_month(flows) == 26
    monthly = 1.1 ** (1 / 12) - 1
    annuity = 2000 * (1 - (1 + monthly) ** -48) / monthly / (1 + monthly) ** 2
    assert net_present_value_usd(flows, 0.1) == pytest.approx(-48_000 + annuity + 4800 / 1.1 ** (50 / 12))


def test_a_purchase_that_never_pays_back_has_no_payback():
    assert payback_month(cash_flows(costed(1))) is None


def test_a_reservation_commits_its_whole_term():
    assert cash_committed_usd(costed(20, "reserved", reserved_years=3)) == pytest.approx(2 * 0.7 * 8760 * 3)


def test_every_crossing_of_the_staircase_is_found():
    # A node pays for itself at 7.9 requests a second: n nodes pay from 7.9n, and are outgrown at 10n.
    crossings = volume_curve(fleet_case(3, workload={"api_usd_per_task": 1000 / (7.9 * MONTH_S)}))[1]
    assert [each.requests_per_day / 86_400 for each in crossings] == pytest.approx(
        [7.9, 10, 15.8, 20, 23.7, 30, 31.6], rel=2e-4
    )
    assert [each.cheaper_above for each in crossings] == [True, False] * 3 + [True]


def test_crossings_are_found_far_up_the_staircase():
    crossings = volume_curve(fleet_case(3, workload={"api_usd_per_task": 1000 / (9.85 * MONTH_S)}))[1]
    assert len(crossings) == 2 * 65 + 1


def test_a_node_that_never_pays_has_no_crossing():
    assert volume_curve(fleet_case(3, workload={"api_usd_per_task": 1e-5}))[1] == ()


def test_break_even_price_and_utilisation():
    costing = costed(5, people_usd_per_year=1200)
    assert gpu_hour_prices_usd(costing) == pytest.approx((1000 / 730, (1314 - 100) / 730))
    assert utilisations(costing) == pytest.approx((0.5, 1100 / 2628))


def test_a_commitment_is_filled_by_overflow_rather_than_by_more_nodes():
    # The API bill is 4 x $2,628, and three quarters of it are owed anyway: a second node would save nothing.
    terms = {"api_commitment": Commitment(usd_per_month=3 * 2628, until=FOREVER)}
    bound = costed(40, overflow=True, workload={"commitment_months": 48}, **terms)
    assert (bound.fleet.nodes, bound.saving_usd) == (1, pytest.approx(2628 - 1000))


def test_a_small_base_load_is_found_under_a_vast_spike():
    # 30 requests a second fill three nodes. The spike, one hour in ten, would need 3,000.
    costing = costed(3027, hours=(30,) * 9 + (30_000,), overflow=True)
    assert costing.fleet.nodes == 3
