import json
import re

import pytest

from tests.support.cli import run, run_json
from tests.support.replicas import LLAMA_8B


@pytest.fixture(autouse=True)
def no_config(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def worth(*arguments):
    return run_json("fabric", "compare", *arguments)["worth"][0]


def test_the_gap_is_split_into_fabric_and_gpu():
    found = worth()
    assert found["fabric_ratio"] > 1.5 and found["gpu_ratio"] > 1.4
    assert found["ratio"] == pytest.approx(found["fabric_ratio"] * found["gpu_ratio"])
    assert found["winner"] == "hgx-h100"
    assert found["ratio"] > 2 * found["offline_ratio"] > 2
    assert "Much depends on the SLO" in found["sentence"]
    assert worth("pcie-8x-h100", "hgx-h100") == found


def test_the_screen_has_the_sentence_the_step_and_the_collectives():
    screen = " ".join(run("fabric", "compare").stdout.split())
    assert re.match(r"hgx-h100 serves [\d.]+ times as many requests per GPU as pcie-8x-h100\.", screen)
    found = run_json("fabric", "compare")
    first, second = (each["usd_per_gpu_hour"] for each in found["frontiers"]["systems"])
    times = float(re.search(r"a request costs about ([\d.]+) times as much on hgx-h100", screen)[1])
    assert times == pytest.approx(first / second / found["worth"][0]["ratio"], rel=0.03)
    assert re.search(r"Tokens/s 15 25 .* hgx-h100 \$[\d.]+ .* pcie-8x-h100 \$[\d.]+ ", screen)
    for part in ("from the fabric times", "Communication", "all-to-all", "pcie-8x-h100 is extrapolated"):
        assert part in screen


def test_the_network_counts_as_fabric_and_not_as_gpu(tmp_path):
    (tmp_path / "breakeven.toml").write_text(
        '[catalogue.systems.tcp]\nlike = "hgx-h100"\nnetwork = "ethernet-25g"\n'
    )
    found = worth("hgx-h100", "tcp", "--tp", 16, "--offline")
    assert found["fabric_ratio"] == found["ratio"] > 2
    assert "nvswitch-nvlink4 with ethernet-25g" in found["sentence"]


def test_a_model_published_in_four_bits_is_compared_in_them():
    found = run_json("fabric", "compare", "--model", "openai/gpt-oss-20b", "--offline", "--max-gpus", 1)
    assert found["systems"][0]["deployment"]["dtype"] == "mxfp4"


def test_a_model_that_fits_one_gpu_gains_nothing():
    found = worth("--model", LLAMA_8B, "--offline")
    assert found["sentence"].startswith("Nothing: the model fits one GPU")
    assert found["fabric_ratio"] == 1


def test_for_batch_work_a_pipeline_over_pcie_is_too_close_to_call():
    found = run_json("fabric", "compare", "hgx-h100", "hgx-h100:pcie5", "--offline")
    assert found["systems"][1]["deployment"]["tp"] == 1
    assert found["worth"][0]["winner"] is None
    assert "names no winner" in found["worth"][0]["sentence"]


def test_a_system_that_cannot_serve_says_why():
    found = worth("hgx-h100", "pcie-8x-l4", "--max-gpus", 2)
    assert found["ratio"] is None
    assert "On pcie-8x-l4 the model fits no layout" in found["sentence"]


@pytest.mark.parametrize(
    "arguments",
    [["hgx-h100"], ["hgx-h100", "hgx"], ["hgx-h100", "hgx-h100:x"], ["--model", "x"], ["--ttft-ms", "nan"]],
)
def test_bad_input_is_refused(arguments):
    assert run("fabric", "compare", *arguments).exit_code == 2


def test_list_shows_the_catalogue_with_the_configs_own_entries(tmp_path):
    dimensions = {"hidden_size": 512, "num_hidden_layers": 4, "num_attention_heads": 8}
    (tmp_path / "config.json").write_text(
        json.dumps(dimensions | {"intermediate_size": 2048, "vocab_size": 100})
    )
    (tmp_path / "breakeven.toml").write_text(
        '[catalogue.models.tiny]\nhf_config = "config.json"\n'
        '[catalogue.fabrics.fusion]\nkind = "switched"\nbandwidth = "900 GB/s bidirectional"\n'
    )
    listed = run_json("fabric", "list")
    assert listed["models"]["tiny"]["head_dim"] == 64
    assert listed["fabrics"]["fusion"]["bandwidth"] == "450 GB/s per direction"
    screen = run("fabric", "list").stdout
    assert "fusion (e)" in screen and "ualink (p)" in screen and "pcie-8x-h100 (e)" in screen
