import pytest

from models.catalogue.catalogue import load_catalogue
from models.catalogue.overrides import CatalogueOverrides
from models.economics.case import FleetCase, supply_of
from models.economics.cash import cash_committed_usd
from models.economics.costing import cost_case
from models.economics.costs import Costs
from models.economics.offers import offers_for
from models.errors import InputError
from models.serving.engine.replica import resolve
from tests.support.evidence import NVSWITCH
from tests.support.fleets import fleet_case

SLICE = {"system": "gb200-nvl72", "slice_gpus": 16, "purchase_usd": 800_000}


def quoted(quote, **layout):
    catalogue = load_catalogue()
    replica = resolve(NVSWITCH.model_copy(update={"system": quote["system"], **layout}), catalogue)
    offers, unknown = offers_for(replica, catalogue, Costs(quotes={"acme": quote}))
    return replica, {each.tenure: each for each in offers if each.quote}, unknown


@pytest.mark.parametrize("overflow", [False, True])
def test_the_whole_quantity_is_paid_for_although_one_node_would_do(overflow):
    costing = cost_case(fleet_case(5, overflow=overflow, offer={"quantity": 4}))
    assert (costing.fleet.nodes, costing.usd, cash_committed_usd(costing)) == (4, 4000, 4 * 48_000)
    assert costing.as_offered


def test_a_quantity_that_is_too_small_leaves_the_rest_on_the_api():
    dear = {"api_usd_per_task": 1e-2}
    costing = cost_case(fleet_case(50, overflow=True, offer={"quantity": 2}, workload=dear))
    assert costing.fleet.nodes == 2 and costing.fleet.overflow_share == pytest.approx(0.6, abs=0.01)
    assert not cost_case(fleet_case(50, offer={"quantity": 2})).as_offered


def test_a_node_left_over_from_whole_replicas_is_still_paid_for():
    costing = cost_case(fleet_case(5, overflow=True, supply={"block_nodes": 2}, offer={"quantity": 3}))
    assert (costing.fleet.nodes, costing.fleet.replicas, costing.bill["servers"]) == (3, 1, 3000)


def test_on_demand_a_quantity_is_only_a_limit():
    assert cost_case(fleet_case(5, "on_demand", offer={"quantity": 4})).fleet.nodes == 1


def test_a_slice_has_its_own_price_power_and_replicas():
    replica, offers, _ = quoted(SLICE | {"quantity": 1}, tp=4)
    workload = fleet_case(1).workload
    costing = cost_case(FleetCase(workload=workload, supply=supply_of(replica, 10), offer=offers["owned"]))
    assert offers["owned"].power_kw == pytest.approx(120 * 16 / 72)
    # One of its four replicas is the spare.
    assert (costing.fleet.nodes, costing.fleet.replicas, cash_committed_usd(costing)) == (1, 3, 810_000)
    assert quoted(SLICE | {"power_kw": 30})[1]["owned"].power_kw == 30


def test_a_slice_must_hold_a_replica_and_be_part_of_its_system():
    _, offers, unknown = quoted(SLICE | {"slice_gpus": 2}, tp=4)
    assert not offers and "does not fit in the 2-GPU slice" in unknown[0]
    with pytest.raises(InputError, match="has 8 GPUs"):
        quoted(SLICE | {"system": "hgx-h100"})


def test_a_smaller_copy_of_a_rack_does_not_keep_its_price_and_power():
    own = CatalogueOverrides(systems={"part": {"like": "gb200-nvl72", "gpus_per_node": 18}})
    part = load_catalogue(own).systems["part"]
    assert (part.purchase_usd.value, part.power_kw.value) == (3_100_000 / 4, 30)


def test_a_term_is_the_life_of_a_purchase_or_the_length_of_a_reservation():
    quote = {"system": "hgx-h100", "purchase_usd": 2e5, "reserved_usd_per_gpu_hour": 2, "term_years": 3}
    offers = quoted(quote)[1]
    assert offers["owned"].costs.term_years == offers["reserved"].costs.reserved_years == 3
    assert offers["reserved"].costs.term_years == Costs().term_years
