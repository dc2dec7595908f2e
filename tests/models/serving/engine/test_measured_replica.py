import pytest

from models.catalogue.catalogue import load_catalogue
from models.fabric.wiring.collectives import collective_cost
from models.fabric.wiring.interconnect import Placement
from models.serving.deployment import Deployment
from models.serving.engine.measured_replica import resolve_found
from router.files.fabric_folder import read_fabric_folder
from tests.support.fabric_text import (
    GIB,
    bridged,
    log_text,
    matrix_text,
    nvlink_text,
    ports_text,
    write_folder,
)

CATALOGUE = load_catalogue()
DEPLOYMENT = Deployment(model="meta-llama/Llama-3.3-70B-Instruct", system="hgx-h100", tp=4)
SOLD = resolve_found(DEPLOYMENT, CATALOGUE, None).wiring


@pytest.fixture
def found(tmp_path):
    def wiring(**files):
        return resolve_found(
            DEPLOYMENT, CATALOGUE, read_fabric_folder(write_folder(tmp_path, **files))
        ).wiring

    return wiring


def time_s(wiring, ranks, nodes=1):
    return collective_cost("all_reduce", wiring, Placement(ranks, nodes)).time_s(4 * GIB)


@pytest.mark.parametrize("busbw", [470, 100])
def test_a_measured_curve_gives_its_own_time_and_a_fault_is_not_counted_twice(found, busbw):
    wiring = found(all_reduce=log_text(busbw=busbw), nvlink=nvlink_text(down={(0, 0)}))
    assert time_s(wiring, 8) == pytest.approx(20e-6 + 1.75 * 4 * GIB / (busbw * 1e9), rel=1e-4)


def test_a_slow_test_on_eight_gpus_slows_four(found):
    assert time_s(found(all_reduce=log_text(busbw=183)), 4) == pytest.approx(2 * time_s(SOLD, 4), rel=0.05)


def test_losing_in_switch_reduction_does_not_slow_four(found):
    assert time_s(found(all_reduce=log_text(busbw=366)), 4) == time_s(SOLD, 4)


def test_bridged_pairs_leave_four_gpus_on_pcie(found):
    wiring = found(topo=matrix_text(bridged), nvlink=None, all_reduce=None)
    assert (wiring.stays_on_links(Placement(2)), wiring.stays_on_links(Placement(4))) == (True, False)


def test_missing_nics_slow_only_what_crosses_nodes(found):
    wiring = found(nics=ports_text(2))
    assert time_s(wiring, 4) == time_s(SOLD, 4)
    assert time_s(wiring, 16, 2) > 3 * time_s(SOLD, 16, 2)


def test_a_log_that_proves_nothing_replaces_nothing(found):
    assert found(all_reduce=log_text(ranks=4).replace("0000:01:00", "0000:00:00")) == SOLD


def test_a_healthy_node_does_not_average_a_slow_one_away(found):
    wiring = found(second=log_text(), third=log_text(busbw=100))
    assert time_s(wiring, 8) == pytest.approx(1.75 * 4 * GIB / 100e9, rel=0.01)
