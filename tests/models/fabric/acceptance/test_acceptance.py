import csv
from dataclasses import replace

import pytest

from models.catalogue.catalogue import load_catalogue
from models.fabric.acceptance.gpus import compare_gpu
from models.fabric.acceptance.sold import Sold
from models.fabric.acceptance.verify import verify_fabric
from models.fabric.readers.gathered import Gathered
from models.fabric.readers.inventory import FoundGpu, read_inventory
from models.fabric.readers.nccl_text import read_runs
from router.files.fabric_folder import read_fabric_folder
from tests.support.fabric_text import (
    GIB,
    bridged,
    gpus_text,
    log_text,
    matrix_text,
    nvlink_text,
    pcie,
    ports_text,
    switched,
    write_folder,
)
from tests.support.outside import shared_data

CATALOGUE = load_catalogue()
SHORT = [2**power for power in range(10, 31)]


@pytest.fixture
def verify(tmp_path):
    def verified(system="hgx-h100", network=None, across_nodes=False, **files):
        gathered = read_fabric_folder(write_folder(tmp_path, **files))
        return verify_fabric(gathered, Sold.of(system, CATALOGUE, None, network), across_nodes=across_nodes)

    return verified


def doubts(verification):
    return {line.check: line for line in verification.lines if line.status != "pass"}


def test_a_healthy_node_passes_and_says_what_was_not_checked(verify):
    verification = verify()
    assert (verification.status, len(verification.lines)) == ("pass", 6)
    assert verification.not_checked == ("The network between nodes.",)


def two_nodes(collective, busbw):
    return log_text(collective, busbw, ranks=16, nodes=2)


ONE, TWO = "all_reduce, 8 ranks", "16 ranks on 2 nodes"
FAULTS = {
    "PCIe sold as NVSwitch": ({"topo": matrix_text(pcie)}, "Topology", "No NVLink"),
    "bridged pairs": ({"topo": matrix_text(bridged)}, "Topology", "bridged in pairs"),
    "a GPU off the switch": (
        {"topo": matrix_text(lambda a, b: "SYS" if 7 in (a, b) else "NV18")},
        "Topology",
        "Links are missing",
    ),
    "a pair without links": (
        {"topo": matrix_text(lambda a, b: "SYS" if a + b == 1 else "NV18")},
        "Topology",
        "Links are missing",
    ),
    "fewer links in the matrix": ({"topo": matrix_text(switched(8))}, "NVLinks", "H800"),
    "one link down": ({"nvlink": nvlink_text(down={(3, 5)})}, "NVLinks", "Links are down"),
    "slow links": ({"nvlink": nvlink_text(rate=20)}, "NVLinks", "down or slow"),
    "a slice": ({"topo": matrix_text(gpus=4)}, "GPU count", "slice of a board"),
    "cards": ({"gpus": gpus_text("NVIDIA H100 PCIe")}, "GPU model", "PCIe part"),
    "few NICs": ({"nics": ports_text(4)}, "NICs", "Too few"),
    "few NICs in the matrix": ({"nics": None, "topo": matrix_text(nics=1)}, "NICs", "Too few"),
    "slow NICs": ({"nics": ports_text(gbit_s=200)}, "NICs", "slower"),
    "Ethernet sold as InfiniBand": ({"nics": ports_text(layer="Ethernet")}, "NICs", "another kind"),
    "a port down, beside storage ports": (
        {"nics": ports_text().replace("4: ACTIVE", "1: DOWN", 1) + ports_text(4, 100)},
        "NICs",
        "Too few",
    ),
    "every port down, with no rate": ({"nics": "port mlx5_0 1: DOWN  InfiniBand"}, "NICs", "Too few"),
    "just under the mark": ({"all_reduce": log_text(busbw=431)}, ONE, "Links are down"),
    "in-switch reduction off": ({"all_reduce": log_text(busbw=366)}, ONE, "NVLS"),
    "the rate of PCIe, in a short sweep": ({"all_reduce": log_text(busbw=20, sizes=SHORT)}, ONE, "PCIe"),
    "one NIC at work": ({"net": two_nodes("all_reduce", 92)}, f"all_reduce, {TWO}", "one port"),
    "half the network, flattered": (
        {"net": two_nodes("all_reduce", 340)},
        f"all_reduce, {TWO}",
        "slow network",
    ),
    "half the network": ({"net": two_nodes("alltoall", 45)}, f"alltoall, {TWO}", "slow network"),
    "sockets": (
        {
            "net": two_nodes("all_gather", 70).replace(
                "#  size", "n0:1:1 [0] NCCL INFO Using network Socket\n# size"
            )
        },
        f"all_gather, {TWO}",
        "TCP sockets",
    ),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_each_fault_fails_its_line_with_its_cause(verify, fault):
    files, check, cause = FAULTS[fault]
    verification = verify(**files)
    assert (verification.status, doubts(verification)[check].status) == ("fail", "fail")
    assert cause in doubts(verification)[check].cause


@pytest.mark.parametrize(
    ("files", "check"),
    [
        ({"all_reduce": None}, "Every GPU tested"),
        ({"all_reduce": log_text(ranks=4, busbw=350)}, "Every GPU tested"),
        ({"all_reduce": log_text("sendrecv", ranks=1, busbw=2000)}, "sendrecv, 1 rank"),
        ({"all_reduce": log_text(sizes=SHORT)}, ONE),
        ({"all_reduce": log_text(sizes=[2**18, 2**19, 2**20])}, ONE),
        (
            {
                "all_reduce": log_text(sizes=[GIB]).split("#  size")[0]
                + "n0: Test CUDA failure 'out of memory'"
            },
            ONE,
        ),
        ({"topo": matrix_text(pcie).replace("NIC Legend", "PIX = one bridge\nNIC Legend")}, "Topology"),
    ],
)
def test_evidence_that_proves_nothing_is_inconclusive(verify, files, check):
    verification = verify(**files)
    assert (verification.status, check in doubts(verification)) == ("inconclusive", True)


def test_latency_and_a_short_sweep_beside_a_full_one_fail_nothing(verify):
    assert verify(all_reduce=log_text(latency_us=300), short=log_text(sizes=SHORT)).status == "pass"


def test_only_a_test_that_does_not_flatter_it_proves_the_network(verify):
    flattering = two_nodes("all_reduce", 468)
    assert list(doubts(verify(across_nodes=True, net=flattering))) == ["Network tested"]
    assert verify(across_nodes=True, net=flattering + two_nodes("alltoall", 84)).status == "pass"


def test_nics_are_held_against_the_network_that_was_sold(verify):
    assert verify(network="efa", nics=ports_text(32, 100, "Unknown")).status == "pass"
    assert verify(network="ethernet-100g", nics=None, topo=matrix_text(nics=1)).status == "pass"


def test_a_pcie_server_is_held_to_its_slots(verify):
    card = "NVIDIA H100 PCIe"
    files = {"topo": matrix_text(pcie), "nvlink": None, "all_reduce": log_text(busbw=22, gpu=card)}
    assert verify("pcie-8x-h100", gpus=gpus_text(card), **files).status == "pass"
    assert list(doubts(verify("pcie-8x-h100", gpus=gpus_text(card, lanes=8), **files))) == ["PCIe slots"]


def test_a_tray_is_not_taken_for_a_slice_of_its_rack(verify):
    gpu = "NVIDIA GB200"
    tray = {
        "topo": matrix_text(gpus=4, nics=4),
        "gpus": gpus_text(gpu, 4, 189471, 4, 1),
        "nics": ports_text(4),
    }
    tray["nvlink"] = nvlink_text(gpu, 4, rate=50)
    assert (
        verify("gb200-nvl72", all_reduce=log_text(busbw=800, ranks=72, nodes=18, gpu=gpu), **tray).status
        == "pass"
    )
    slow = verify("gb200-nvl72", all_reduce=log_text(busbw=190, ranks=72, nodes=18, gpu=gpu), **tray)
    assert slow.status == "fail"


def test_one_bad_node_among_good_ones_is_named(tmp_path):
    write_folder(tmp_path / "a")
    write_folder(tmp_path / "b", nvlink=nvlink_text(down={(0, 0)}))
    (tmp_path / "b" / "core").write_bytes(b"\xff\x00\xfe")
    verification = verify_fabric(read_fabric_folder(tmp_path), Sold.of("hgx-h100", CATALOGUE))
    assert [(line.check, line.source) for line in doubts(verification).values()] == [("NVLinks", "b")]
    assert "core" in verification.not_checked[-1]


@pytest.mark.parametrize(
    ("found", "sold", "status"),
    [
        ("NVIDIA H200", "H200-SXM-141GB", "pass"),
        ("NVIDIA H20", "H200-SXM-141GB", "fail"),
        ("NVIDIA H200 NVL", "H200-SXM-141GB", "fail"),
        ("NVIDIA A100 80GB PCIe", "A100-PCIe-80GB", "pass"),
        ("NVIDIA A100-SXM4-40GB", "A100-SXM-80GB", "fail"),
        ("NVIDIA GH200 120GB", "GH200-96GB", "pass"),
        ("NVIDIA L40", "L40S-48GB", "fail"),
        ("NVIDIA RTX PRO 6000 Blackwell Server Edition", "RTX-PRO-6000-Server-96GB", "pass"),
        ("NVIDIA RTX 6000 Ada Generation", "RTX-PRO-6000-Server-96GB", "fail"),
        ("AMD Instinct MI300X VF", "MI300X-192GB", "pass"),
        ("NVIDIA Graphics Device", "B200-SXM-180GB", "inconclusive"),
    ],
)
def test_gpu_names(found, sold, status):
    assert compare_gpu(FoundGpu(index=0, name=found), sold, CATALOGUE.gpus[sold].memory_gib)[0] == status


SYSTEMS = {
    "A100": "hgx-a100-40gb",
    "H100": "hgx-h100",
    "H200": "hgx-h200",
    "GH200": "mesh-4x-gh200",
    "B200": "hgx-b200",
    "GB200": "gb200-nvl72",
    "L40S": "pcie-4x-l40s",
    "T4": "pcie-8x-l4",
    "RTX": "pcie-4x-l40s",
}
NETWORKS = {
    "efa-4x100": "efa-p4d",
    "slingshot": "slingshot",
    "roce-16x100": "roce-200g",
    "roce": "roce-400g",
    "gcp-tcpxo": "roce-200g",
    "efa-1nic": "ethernet-25g",
}


def test_real_logs_pass_if_and_only_if_they_are_healthy():
    with shared_data("nccl/expected.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    for row in rows:
        runs = read_runs((shared_data("nccl") / row["file"]).read_text(), row["file"])
        run = runs[int(row["test_index"])]
        network = next((name for start, name in NETWORKS.items() if row["fabric"].startswith(start)), None)
        sold = Sold.of(SYSTEMS[row["gpu"].replace("-", " ").split()[0]], CATALOGUE, None, network)
        verification = verify_fabric(Gathered(runs=(run,)), sold)
        (status,) = (line.status for line in verification.lines if line.source == run.source)
        assert status == {"ok": "pass", "invalid": "inconclusive"}.get(row["health"], "fail"), row["file"]
        if run.ranks == run.nodes == 2:
            # These machines have one GPU each, and such a log cannot vouch for a server of several.
            assert verification.status != "pass", row["file"]
            sold = replace(sold, system=sold.system.model_copy(update={"gpus_per_node": 1}))
            verification = verify_fabric(Gathered(runs=(run.model_copy(update={"gpu_names": ()}),)), sold)
        if row["health"] == "ok":
            assert verification.status == "pass", row["file"]


@pytest.mark.parametrize(
    ("name", "sold", "status"),
    [
        ("AMD Instinct MI355 OAM", "MI355X-288GB", "pass"),
        ("AMD Instinct MI300A", "MI300X-192GB", "fail"),
        ("NVIDIA RTX PRO 6000 Blackwell Server Edition", "RTX-PRO-6000-Server-96GB", "pass"),
        ("NVIDIA RTX PRO 6000 Blackwell Max-Q Workstation Edition", "RTX-PRO-6000-Server-96GB", "fail"),
        ("NVIDIA RTX PRO 6000 Blackwell Max-Q Workstation Edition", "RTX-PRO-6000-Workstation-96GB", "fail"),
    ],
)
def test_a_gpu_is_known_by_its_chip_and_its_edition(name, sold, status):
    assert compare_gpu(FoundGpu(index=0, name=name), sold, 96)[0] == status


def test_a_link_that_trained_narrow_counts_at_its_current_width():
    [gpu] = read_inventory("0, NVIDIA L40S, 46068 MiB, 00000000:01:00.0, 4, 16, 4").gpus
    assert (gpu.pcie_generation, gpu.pcie_lanes) == (4, 4)
