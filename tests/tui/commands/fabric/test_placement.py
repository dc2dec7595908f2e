import pytest

from models.evidence.sweep import SweepResult
from models.serving.deployment import Deployment
from models.serving.slo import Slo
from router.ledger.schema.rows import MeasurementRow
from tests.support.cli import run, run_json
from tests.support.configs import write_config
from tests.support.fabric_text import bridged, log_text, matrix_text, write_folder
from tests.support.ledgers import NOON, attempt, grading, task, write_rows

MODEL = "meta-llama/Llama-3.3-70B-Instruct"
LAYOUT = {"model": MODEL, "dtype": "fp8", "system": "hgx-h100", "tp": 4}
SLO = {"ttft_ms": 1500, "tpot_ms": 50}


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def configure(folder, **deployment):
    url = "http://127.0.0.1:9/v1"
    endpoints = {
        "api": {"base_url": url, "model": "big", "price": {"input": 3, "output": 15}},
        "trial": {"base_url": url, "model": MODEL, "deployment": "own"},
    }
    experiment = {"baseline": "api", "candidates": ["trial"], "slo": SLO, "demand": {"requests_per_day": 5e6}}
    document = {"endpoints": endpoints, "deployments": {"own": LAYOUT | deployment}}
    write_config(folder, document | {"experiments": {"support": experiment}})


def swept(rate, nodes=None, **changes):
    fields = {
        "endpoint": "trial",
        "deployment_name": "own",
        "deployment": Deployment(**LAYOUT, nodes=nodes),
        "slo": Slo(**SLO),
        "measured_at": NOON,
        "input_tokens": 1000,
        "output_tokens": 250,
    }
    rates = dict.fromkeys(("requests_per_s", "low_requests_per_s", "high_requests_per_s"), rate)
    result = SweepResult(**fields | rates | changes).model_dump_json()
    return MeasurementRow(
        measurement_id=str(rate), written_at=NOON, kind="sweep", endpoint="trial", result_json=result
    )


def test_a_slower_network_keeps_less_of_the_capacity():
    flags = ("fabric", "placement", "--system", "hgx-h100", "--tp", 4)
    infiniband, ethernet = run_json(*flags), run_json(*flags, "--network", "ethernet-100g")
    assert ethernet["kept_share"] < infiniband["kept_share"] < 1
    assert (ethernet["basis"], ethernet["across"]["link"]) == ("modelled", "ethernet-100g")
    assert "2 nodes" in run(*flags).stdout


def test_one_gpu_has_no_other_placement():
    result = run("fabric", "placement", "--system", "hgx-h200", "--tp", 1)
    assert (result.exit_code, "has no two placements" in result.stderr) == (2, True)


@pytest.mark.parametrize(
    ("changes", "basis"),
    [
        ({}, "measured"),
        ({"conclusive": False}, "modelled"),
        ({"lower_bound": True}, "modelled"),
        ({"emulated": True}, "modelled"),
        ({"slo": Slo(ttft_ms=9000)}, "modelled"),
        ({"input_tokens": 200}, "modelled"),
        ({"deployment": Deployment(**LAYOUT | {"tp": 8}, nodes=2)}, "modelled"),
    ],
)
def test_two_sweeps_measure_it_only_if_they_compare(tmp_path, changes, basis):
    configure(tmp_path)
    write_rows(tmp_path / "ledger", [swept(10), swept(6, nodes=2, **changes)])
    found = run_json("fabric", "placement")
    assert (found["basis"], found["kept_share"] == 0.6) == (basis, basis == "measured")


def paired(number):
    name, call = f"t{number}", {"experiment": "support", "in_pair": True, "usage_source": "reported"}
    call |= {"input_tokens": 1000, "output_tokens": 250, "ttft_ms": 200, "tpot_ms": 20, "latency_ms": 5200}
    return [
        task(name, experiment="support", paired=True, pair_probability=1, started_at=NOON + number),
        attempt(name, "api", **call),
        attempt(name, "trial", role="shadow", **call),
        *(grading(name, endpoint) for endpoint in ("api", "trial")),
    ]


def test_the_evidence_folder_enters_the_verdict(tmp_path):
    write_rows(tmp_path / "ledger", [row for number in range(300) for row in paired(number)])
    write_folder(tmp_path / "node", topo=matrix_text(bridged), nvlink=None, all_reduce=log_text(busbw=30))
    configure(tmp_path)
    (sold,) = run_json("verdict")["fabrics"]
    configure(tmp_path, fabric_evidence="node")
    decision = run_json("verdict")
    (found,) = decision["fabrics"]
    assert (sold["verification"], sold["drawing_basis"], found["drawing_basis"]) == (
        None,
        "assumed",
        "measured",
    )
    assert (found["verification"]["status"], len(found["checklist"]["items"])) == ("fail", 9)
    assert (
        found["placement"]["inside"]["requests_per_s"] < 0.8 * sold["placement"]["inside"]["requests_per_s"]
    )
    assert {"name": "Fabric of own", "basis": "measured"}.items() <= next(
        each for each in decision["inputs"] if each["name"] == "Fabric of own"
    ).items()
    assert "failed verification" in run("verdict").stdout.replace("\n", " ")
    assert found["verification"]["shortfall"]["summary"] in " ".join(run("fabric", "verify").stdout.split())
