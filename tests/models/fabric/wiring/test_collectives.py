from dataclasses import replace
from typing import get_args

import pytest

from models.errors import InputError
from models.fabric.wiring.collectives import PCIE_MEASURED_SHARES, bus_factor, collective_cost
from models.fabric.wiring.curve import Collective, MeasuredCurve
from models.fabric.wiring.interconnect import Degradation, MeasuredWiring, Placement, interconnect_of
from tests.support.replicas import CATALOGUE

GIB, TOKEN = 2**30, 16 * 2**10


def wiring(system="hgx-h100", measured=None, degradation=None, **parts):
    return interconnect_of(
        CATALOGUE.systems[system].model_copy(update=parts), CATALOGUE, measured, degradation
    )


def bus_gbyte_s(wires, *placement, collective="all_reduce"):
    took_s = collective_cost(collective, wires, Placement(*placement)).time_s(16 * GIB)
    return bus_factor(collective, placement[0]) * 16 * GIB / took_s / 1e9


def test_bus_factors_are_those_of_nccl_tests():
    assert [bus_factor(collective, 8) for collective in get_args(Collective)] == [
        1.75,
        0.875,
        0.875,
        0.875,
        1,
    ]


@pytest.mark.parametrize("collective", get_args(Collective))
def test_one_rank_sends_nothing(collective):
    assert collective_cost(collective, wiring(), Placement(1)).time_s(GIB) == 0


def test_reduction_in_the_switch_helps_only_an_all_reduce_over_the_whole_board():
    sharp, plain = wiring(), wiring(fabric="nvswitch-nvlink4-no-sharp")
    assert bus_gbyte_s(sharp, 8) > 1.15 * bus_gbyte_s(plain, 8)
    assert bus_gbyte_s(sharp, 4) == bus_gbyte_s(plain, 4)
    assert bus_gbyte_s(sharp, 8, collective="all_gather") == bus_gbyte_s(plain, 8, collective="all_gather")


def test_part_of_a_mesh_gets_part_of_the_links():
    """Published: two MI300X reach 48 GB/s, eight 313."""
    mesh = wiring("oam-mi300x")
    assert (bus_gbyte_s(mesh, 2), bus_gbyte_s(mesh, 8)) == pytest.approx((48, 313), rel=0.2)


def test_bridged_gpus_fall_to_pcie_and_lose_the_engines_kernel_beyond_a_pair():
    bridged = wiring("bridged-8x-h100-nvl")
    assert bus_gbyte_s(bridged, 2) > 150 > 63 > bus_gbyte_s(bridged, 4)

    def saving(ranks):
        nccl, own = (
            collective_cost("all_reduce", bridged, Placement(ranks), engine_kernels=on) for on in (0, 1)
        )
        return nccl.time_s(TOKEN) - own.time_s(TOKEN)

    assert saving(2) > saving(4) == 0


@pytest.mark.parametrize("system", ["pcie-8x-h100", "pcie-8x-l40s"])
@pytest.mark.parametrize("placement", [(2, 1, 1), (2, 1, 4), (4, 1, 2), (8, 1, 1)])
def test_pcie_stays_within_the_measured_range(system, placement):
    wires = wiring(system)
    assert (
        PCIE_MEASURED_SHARES[0]
        <= bus_gbyte_s(wires, *placement) / wires.pcie.gbyte_s
        <= PCIE_MEASURED_SHARES[1]
    )


def test_neighbours_share_pcie_but_not_a_switch():
    pcie = wiring("pcie-8x-h100")
    assert bus_gbyte_s(pcie, 2, 1, 4) == pytest.approx(bus_gbyte_s(pcie, 2) / 2, rel=0.01)
    assert bus_gbyte_s(wiring(), 2, 1, 4) == bus_gbyte_s(wiring(), 2)


def test_a_degraded_link_or_nic_slows_only_what_crosses_it():
    bad_link, bad_nic = (
        wiring(degradation=Degradation(link_share=0.5)),
        wiring(degradation=Degradation(nic_share=0.5)),
    )
    assert bus_gbyte_s(bad_link, 8) == pytest.approx(bus_gbyte_s(wiring(), 8) / 2, rel=0.01)
    assert bus_gbyte_s(bad_nic, 8) == bus_gbyte_s(wiring(), 8)
    assert bus_gbyte_s(bad_nic, 16, 2) == pytest.approx(8 * 50 * 0.9 / 2, rel=0.01)


def test_rails_keep_a_ring_off_an_oversubscribed_spine():
    def slowdown(collective, **network):
        thin = replace(
            wiring(), network=wiring().network.model_copy(update={"oversubscription": 4, **network})
        )
        return bus_gbyte_s(wiring(), 32, 4, collective=collective) / bus_gbyte_s(
            thin, 32, 4, collective=collective
        )

    slowdowns = slowdown("all_reduce"), slowdown("all_to_all"), slowdown("all_reduce", rail_aligned=False)
    assert slowdowns == pytest.approx((1, 4, 4), rel=0.01)


def test_a_measured_curve_replaces_the_formula_for_its_own_placement():
    curve = MeasuredCurve.of("all_reduce", 8, 1, [(GIB, 50_000), (TOKEN, 40)])
    slow = wiring(measured=MeasuredWiring((curve,)))
    assert collective_cost("all_reduce", slow, Placement(8)).time_s(GIB) == pytest.approx(0.05)
    assert bus_gbyte_s(slow, 4) == bus_gbyte_s(wiring(), 4)


def test_a_matrix_without_nvlink_overrules_the_catalogue():
    assert wiring(measured=MeasuredWiring(nvlink_domain=1)).fabric.kind == "pcie"


def test_a_curve_is_straight_on_log_axes():
    curve = MeasuredCurve.of(
        "all_reduce", 8, 1, [(0, 1), (100, 10), (10_000, 1000), (10_000, 900), (10_000, 5000)]
    )
    assert [curve.time_s(size) * 1e6 for size in (1, 1000, 20_000)] == pytest.approx([10, 100, 2000])
    with pytest.raises(InputError, match="no timed message"):
        MeasuredCurve.of("all_reduce", 8, 1, [(0, 1)])
