import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from router.settings.load import load_settings
from router.setup.starter import config_text
from tests.support.cli import run, run_json


@pytest.fixture
def config(tmp_path):
    return tmp_path / "breakeven.toml"


def test_the_defaults_make_a_short_config_with_no_fault(config, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    assert "put OPENAI_API_KEY=" in run("init", "--config", config, "--yes").stdout
    lines = config.read_text().splitlines()
    assert len(lines) < 35 and sum("# " in line for line in lines) > 8
    config.with_name(".env").write_text("OPENAI_API_KEY=unused\n")
    assert run_json("check", "--config", config, "--offline")["faults"] == 0


def test_it_asks_and_wants_a_price_for_an_unknown_api(config):
    answers = [
        "http://127.0.0.1:1/v1",
        "house-model",
        "HOUSE_KEY",
        "2.5",
        "10",
        "",
        "llama",
        "Qwen/Qwen3-32B",
    ]
    result = run("init", "--config", config, input="\n".join([*answers, "pcie-8x-h100", "bf16", "exact", ""]))
    settings = load_settings(config)
    api, own = settings.endpoints["api"], settings.deployments["gpus"]
    assert (result.exit_code, api.api_key_env, api.price.output) == (0, "HOUSE_KEY", 10)
    assert (settings.endpoints["trial"].model, own.model, own.tp) == ("llama", "Qwen/Qwen3-32B", 2)
    assert [check.kind for check in settings.experiments["main"].checks] == ["exact"]


def test_a_slip_is_asked_again_and_part_of_a_name_is_enough(config):
    answers = ["localhost:1", "http://127.0.0.1:1/v1", "house", "sk-pasted-key", "", "2.5", "10"]
    answers += ["127.0.0.1:2", "http://127.0.0.1:2/v1", "mine", "?", "llama-3.1", "llama-3.1-8b"]
    result = run("init", "--config", config, input="\n".join([*answers, "HGX-H100", "fp9", "BF16", "exact"]))
    assert result.exit_code == 0 and result.stderr.count("write a whole address") == 2
    assert "\n  Qwen/Qwen3-32B\n" in result.stderr and "sk-pasted" not in config.read_text()
    (deployment,) = load_settings(config).deployments.values()
    assert deployment.model == "meta-llama/Llama-3.1-8B-Instruct"
    assert (deployment.system, deployment.dtype) == ("hgx-h100", "bf16")


def test_a_hosted_candidate_lends_its_quality_to_the_deployment(config):
    run_json(
        "init",
        "--config",
        config,
        "--candidate-price",
        0.9,
        0.9,
        "--ttft-ms",
        1500,
        "--requests-per-day",
        2e6,
    )
    settings = load_settings(config)
    assert (settings.endpoints["trial"].deployment, settings.deployments["gpus"].quality_from) == (
        None,
        "trial",
    )
    assert "requests_per_day = 2_000_000" in config.read_text()
    assert settings.experiments["main"].slo.ttft_ms == 1500


def test_it_never_overwrites_unasked(config):
    config.write_text("mine")
    result = run("init", "--config", config, "--yes")
    assert (result.exit_code, config.read_text()) == (2, "mine") and "--force" in result.stderr
    assert run("init", "--config", config, "--force", "--tp", 3).exit_code == 2
    assert config.read_text() == "mine"
    assert run("init", "--config", config, "--force", "--yes").exit_code == 0
    assert load_settings(config).experiments


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--system", "hgx-h10"], "Did you mean 'hgx-h100'"),
        (["--api-model", "gpt-4o-mni"], "--api-price"),
        (["--candidate-model", "mine"], "--weights"),
        (["--candidate-url", "localhost:8000"], "write a whole address"),
        (["--api-key-env", "sk-pasted-key"], "not the key"),
        (["--ttft-ms", "nan"], "finite"),
    ],
)
def test_what_would_not_load_is_not_written(config, flags, message):
    result = run("init", "--config", config, *flags)
    assert result.exit_code == 2 and message in result.stderr
    assert "sk-pasted" not in result.output and ".draft" not in result.output
    assert list(config.parent.iterdir()) == []


@given(st.text(st.characters(codec="utf-8")))
def test_any_text_reads_back(text):
    document = {"endpoints": {text: {"model": text, "price": {text: [0.5, 20_000, True]}}}}
    assert tomllib.loads(config_text(document)) == document
