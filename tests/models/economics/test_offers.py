import pytest

from models.catalogue.catalogue import load_catalogue
from models.economics.costs import Costs
from models.economics.offers import offers_for
from models.errors import InputError
from models.serving.engine.replica import resolve
from tests.support.evidence import NVSWITCH


def offers(costs=None, **changes):
    catalogue = load_catalogue()
    found, unknown = offers_for(
        resolve(NVSWITCH.model_copy(update=changes), catalogue), catalogue, Costs(**costs or {})
    )
    return {(offer.tenure, offer.quote): offer for offer in found}, unknown


def test_a_reservation_is_a_named_share_of_on_demand():
    found, unknown = offers({"reserved_share": 0.6})
    assert found["reserved", None].price_usd == pytest.approx(0.6 * found["on_demand", None].price_usd)
    assert "assumed 0.6" in found["reserved", None].source
    assert unknown == []


def test_a_quote_brings_its_own_terms():
    found, _ = offers(
        {"quotes": {"acme": {"system": "HGX-H100", "purchase_usd": 2e5, "lead_time_months": 6}}}
    )
    assert [found[key].costs.lead_time_months for key in (("owned", "acme"), ("reserved", None))] == [6, 2]


def test_a_quote_replaces_the_list_price_even_if_it_is_dearer():
    found, _ = offers({"quotes": {"acme": {"system": "hgx-h100", "on_demand_usd_per_gpu_hour": 10}}})
    rents = {key: offer.price_usd for key, offer in found.items() if key[0] != "owned"}
    assert rents == {("on_demand", "acme"): 10, ("reserved", None): pytest.approx(7)}


def test_only_a_replica_that_crosses_nodes_buys_a_network():
    port_usd = load_catalogue().networks["ib-ndr"].usd_per_port.value
    assert [offers(nodes=nodes)[0]["owned", None].network_usd for nodes in (1, 2)] == [0, 8 * port_usd]


def test_an_unknown_price_is_no_offer_and_is_named():
    found, unknown = offers(system="vera-rubin-nvl72")
    assert (found, len(unknown)) == ({}, 2)
    found, unknown = offers(nodes=2, network="efa")
    assert ("owned", None) not in found
    assert "costs.network_usd_per_node" in unknown[0]


def test_a_quote_for_an_unknown_system_is_refused():
    with pytest.raises(InputError, match=r"costs\.quotes\.acme\.system.*hgx-h100"):
        offers({"quotes": {"acme": {"system": "hgx-h1000", "purchase_usd": 1}}})
