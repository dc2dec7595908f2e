import statistics

import pytest

from models.catalogue.catalogue import load_catalogue
from models.serving.capacity.search import capacity
from models.serving.deployment import Deployment
from models.serving.engine.replica import resolve
from models.serving.lengths import RequestLengths
from models.serving.slo import Slo
from tests.support.cli import run_json
from tests.support.configs import write_config
from tests.support.ledgers import query
from tests.support.replicas import replica
from tests.support.servers.engine import Engine
from tests.support.virtual_sweep import holds_in_the_long_run, lognormal_mix, virtual_sweep

pytestmark = pytest.mark.system


def test_a_sweep_of_the_emulator_agrees_with_the_modelled_capacity(tmp_path):
    # Short answers make short steps, and a median needs few requests and hardly feels a busy machine.
    deployment = {"model": "meta-llama/Llama-3.3-70B-Instruct", "dtype": "fp8", "system": "hgx-h100", "tp": 4}
    slo = {"latency_ms": 600, "attainment": 0.5}
    config = {
        "endpoints": {"trial": {"model": "m", "deployment": "node", "emulate": {"chunk_ms": 250}}},
        "deployments": {"node": deployment},
        "experiments": {"only": {"baseline": "trial", "slo": slo}},
    }
    flags = "--input-tokens 700 --output-tokens 4 --duration 5 --repeats 1 --start-rate 15"
    found = run_json("sweep", "trial", "--config", write_config(tmp_path, config), *flags.split())

    modelled = capacity(
        resolve(Deployment(**deployment), load_catalogue()), RequestLengths(((700, 4),)), Slo(**slo)
    )
    print(f"swept {found['requests_per_s']:.2f}, modelled {modelled.requests_per_s:.2f} requests a second")
    assert found["requests_per_s"] == pytest.approx(modelled.requests_per_s, rel=0.1), found["steps"]
    assert (found["conclusive"], found["emulated"], found["cached_share"]) == (True, True, 0)
    assert (found["input_tokens"], found["output_tokens"]) == (700, 4)
    assert max(step["engine"]["most_running"] for step in found["steps"]) > 1


def test_default_sweeps_of_a_tail_slo_agree_with_the_model_and_with_a_long_run():
    case = replica(tp=4), lognormal_mix(1000, 200, 0.7), Slo(ttft_ms=1500, tpot_ms=50, attainment=0.99)
    sweeps = [virtual_sweep(*case, seed=seed) for seed in range(5)]
    typical = statistics.median(each.requests_per_s for each in sweeps)
    assert typical == pytest.approx(capacity(*case).requests_per_s, rel=0.1)
    assert not holds_in_the_long_run(*case, typical * 1.1, 20_000)
    assert holds_in_the_long_run(*case, max(each.low_requests_per_s for each in sweeps), 20_000)
    assert all(each.conclusive and "too short" not in str(each.warnings) for each in sweeps)


def test_a_smoke_sweep_of_llama_cpp(tmp_path):
    with Engine("135m") as engine:
        config = {"endpoints": {"trial": {"base_url": engine.base_url, "model": engine.model}}}
        flags = ["--input-tokens", 12, "--output-tokens", 3, "--max-requests", 16, "--ttft-ms", 120_000]
        found = run_json("sweep", "trial", "--config", write_config(tmp_path, config), *flags)

    assert 10 <= found["requests"] <= 16
    assert (found["conclusive"], found["emulated"], found["output_tokens"]) == (False, False, 3)
    assert found["requests_per_s"] > 0
    assert found["cached_share"] is not None
    # On a busy machine an answer's three tokens may be read at once, and a reading of /metrics may time out.
    assert all(step["tpot_p50_ms"] >= 0 for step in found["steps"])
    assert any(step["engine"] and step["engine"]["most_running"] is not None for step in found["steps"])
    counted = "SELECT outcome, usage_source, count(*) AS requests FROM attempts GROUP BY ALL"
    assert query(tmp_path / "ledger", counted) == [
        {"outcome": "ok", "usage_source": "reported", "requests": found["requests"]}
    ]
