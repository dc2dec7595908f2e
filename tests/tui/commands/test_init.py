import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from router.proxy.matching import Matcher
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
    assert len(lines) < 40 and sum("# " in line for line in lines) > 8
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


def test_a_request_for_another_model_is_not_taken_and_text_is_not_kept_for_ever(config):
    run_json("init", "--config", config, "--yes", "--api-model", "gpt-4o")
    settings = load_settings(config)
    taken = [
        Matcher(settings).experiment_for(name, {}) for name in ("gpt-4o", "gpt-4o-2024-08-06", "gpt-4o-mini")
    ]
    assert taken == ["main", "main", None] and settings.storage.keep_text_days == 30


@pytest.mark.parametrize("price", [(), ("--api-price", 4, 16)])
def test_a_model_of_anthropic_needs_no_address(config, price):
    run_json("init", "--config", config, "--yes", "--api-model", "claude-sonnet-4-5", *price)
    api = load_settings(config).endpoints["api"]
    assert (api.base_url, api.api_key_env) == ("https://api.anthropic.com/v1", "ANTHROPIC_API_KEY")
    assert api.serves("messages")


@pytest.mark.parametrize(
    ("flags", "cached_usd"),
    [
        (("--api-price", 3, 15), 0.3),
        (("--api-price", 2.4, 12), 0.24),
        (("--api-price", 6, 15), 0.6),
        (("--api-discount", 0.5), 0.15),
        (("--api-price", 3, 15, "--api-cached-price", 1), 1),
    ],
)
def test_an_own_price_keeps_the_cache_discount(config, flags, cached_usd):
    run_json("init", "--config", config, "--yes", "--api-model", "claude-sonnet-4-5", *flags)
    price = load_settings(config).endpoints["api"].resolved_price()
    assert price.cost_usd(1000, 0, 1000) * 1000 == pytest.approx(cached_usd)


def test_an_experiment_is_added_and_every_line_of_the_config_is_kept(config):
    run_json("init", "--config", config, "--yes")
    before = config.read_text() + "# Ask finance before changing this.\n[costs]\npue = 1.2  # our site\n"
    config.write_bytes(before.replace("\n", "\r\n").encode())
    config.chmod(0o640)
    run_json("init", "--config", config, "--experiment", "legal", "--api-model", "claude-sonnet-4-5")
    assert config.read_bytes().startswith(before.replace("\n", "\r\n").encode())
    settings = load_settings(config)
    legal = settings.experiments["legal"]
    assert (legal.baseline, legal.candidates, legal.checks[0].endpoint) == (
        "legal-api",
        ("trial",),
        "legal-api",
    )
    assert list(settings.deployments) == ["gpus"] and config.stat().st_mode & 0o777 == 0o640
    other = ("--candidate-model", "Qwen/Qwen3-32B", "--candidate-url", "http://127.0.0.1:8001/v1")
    run_json("init", "--config", config, "--experiment", "mail", "--api-model", "gpt-4o", *other)
    settings = load_settings(config)
    assert settings.deployments[settings.endpoints["mail-trial"].deployment].model == "Qwen/Qwen3-32B"


def test_an_added_experiment_is_not_hidden_by_one_that_takes_every_model(config):
    run_json("init", "--config", config, "--yes")
    config.write_text(
        "".join(line for line in config.read_text().splitlines(True) if not line.startswith("match"))
    )
    run_json("init", "--config", config, "--experiment", "big", "--api-model", "gpt-4o")
    matcher = Matcher(load_settings(config))
    assert [matcher.experiment_for(name, {}) for name in ("gpt-4o", "gpt-4o-mini")] == ["big", "main"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--experiment", "main", "--api-model", "gpt-4o"), "already has an experiment"),
        (("--experiment", "again"), "already takes the requests"),
        (("--experiment", "two words", "--api-model", "gpt-4o"), "was not written"),
    ],
)
def test_an_experiment_that_cannot_be_added_changes_nothing(config, flags, message):
    run_json("init", "--config", config, "--yes")
    before, result = config.read_text(), run("init", "--config", config, *flags)
    assert result.exit_code == 2 and message in result.stderr and config.read_text() == before
