import json
import re
import shlex
from dataclasses import replace

import pytest

from models.decision.decide import decide
from models.economics.arrivals import Tokens
from models.evidence.experiment import Traffic
from models.planner.question import spread_lengths
from models.statistics.sums import PairSums
from router.evidence.scenario import scenario_of
from router.settings.load import load_settings
from router.workloads.demand import read_traffic
from tests.support.cli import run, run_json
from tests.support.evidence import API_PRICE, LLAMA, evidence, pairs

NARROW = ("--system", "hgx-h100", "--dtype", "fp8")
USUAL = ("plan", "--model", LLAMA, "--api-model", "gpt-4o", *NARROW)
NO_FLEET = ("--system", "vera-rubin-nvl72", "--max-gpus", 1)
CONFIG_JSON = {
    "hidden_size": 4096,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "num_hidden_layers": 32,
    "intermediate_size": 14336,
    "vocab_size": 128256,
}


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def quick(*arguments, model=LLAMA, api="gpt-4o"):
    """On hardware that has no price, so that nothing is simulated."""
    return run_json("plan", "--model", model, "--api-model", api, *NO_FLEET, *arguments)


def write_trace(path):
    rows = (f"{1_700_000_000 + n / 20},{600 + n * 37 % 801},{150 + n * 11 % 201}\n" for n in range(4000))
    path.write_text("timestamp,input_tokens,output_tokens\n" + "".join(rows))
    return path


def test_three_flags_give_a_screenful_over_the_whole_catalogue(tmp_path):
    result = run(
        "plan", "--model", LLAMA, "--api-model", "gpt-4o", "--monthly-spend", 60000, env={"COLUMNS": "80"}
    )
    lines, text = result.stdout.splitlines(), " ".join(result.stdout.split())
    assert result.exit_code == 0 and len(lines) <= 40 and max(map(len, lines)) <= 80
    for words in ("stay on gpt-4o $60,000", "hosted", "own ", "Unmeasured", "--ttft-ms=2000", "(no price)"):
        assert words in text
    assert "reserve " in text or "rent " in text
    cash, saved, payback = (
        float(re.search(pattern, text)[1].replace(",", ""))
        for pattern in (r"\$([\d,]+) up front", r"\$([\d,]+) a month in cash", r"pays back ([\d.]+)")
    )
    assert cash / saved == pytest.approx(payback, abs=0.1)
    command = result.stdout[result.stdout.index("vllm serve") :].replace("\\\n", "")
    assert shlex.split(command)[:3] == ["vllm", "serve", LLAMA] and command.count("\n") == 1
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("spend", ["$60,000", "60k", "0.06M", "60_000", "6e4", " 60 000 USD", "60000.00"])
def test_spend_as_people_write_it(spend):
    plan = quick("--monthly-spend", spend)
    assert plan["requests_per_day"] == pytest.approx(
        60_000 / (1000 * 2.5e-6 + 300 * 10e-6) / (365 / 12), rel=1e-3
    )


@pytest.mark.parametrize("name", ["llama-3.3-70b", "Llama-3.3-70B-Instruct", "llama3.3:70b", LLAMA.upper()])
def test_a_model_by_its_short_name(name):
    assert quick("--monthly-spend", "1k", model=name)["model"] == LLAMA


def test_a_rack_is_never_called_a_node():
    hardware = ("--system", "gb200-nvl72", "--max-gpus", 2, "--dtype", "fp8")
    result = run("plan", "--model", LLAMA, "--api-model", "gpt-4o", "--monthly-spend", "2M", *hardware)
    assert re.search(r"Fleet +\d+ gb200-nvl72 rack", result.stdout) and "nvl72 node" not in result.stdout


def test_a_tune_keeps_its_name_and_takes_its_siblings_shape():
    tune = "mistralai/Mixtral-8x7B-Instruct-v0.1"
    assert quick("--monthly-spend", "1k", model=tune)["model"] == tune


@pytest.mark.parametrize(("api", "maker"), [("gpt-4o", "openai"), ("claude-sonnet-4-5", "anthropic")])
def test_the_maker_is_meant_unless_another_provider_is_named(api, maker):
    assert quick("--monthly-spend", "1k", api=api)["api_provider"] == maker
    assert quick("--monthly-spend", "1k", "--api-provider", "azure", api=api)["api_provider"] == "azure"


def test_only_what_was_left_out_is_assumed():
    plan = quick("--requests-per-day", "2M", "--input-tokens", "4k", "--ttft-ms", 900, "--cached-share", 0.5)
    assert plan["assumed"] == {"--output-tokens": 300, "--peak-to-mean": 2, "--tpot-ms": 50}
    assert plan["api_usd_per_request"] == pytest.approx((2000 * 2.5 + 2000 * 1.25 + 300 * 10) / 1e6)
    assert quick("--requests-per-day", "2M", "--deadline-hours", 24)["slo"]["ttft_ms"] is None


@pytest.mark.parametrize(
    ("arguments", "remedy"),
    [
        ((), "--monthly-spend"),
        (("--monthly-spend", "60.000"), "60k"),
        (("--monthly-spend", "0,000"), "shell"),
        (("--monthly-spend", "nan"), "60k"),
        (("--monthly-spend", "-5"), "60k"),
        (("--monthly-spend", "1k", "--requests-per-day", 5), "one of them"),
        (("--monthly-spend", "1k", "--model", "llama-70b"), "Name one"),
        (("--monthly-spend", "1k", "--model", "lama-3.3-70b"), "Llama-3.3-70B"),
        (("--monthly-spend", "1k", "--model", "absent.json"), "absent.json"),
        (("--monthly-spend", "1k", "--api-model", "gpt-4oo"), "Did you mean 'gpt-4o'? Or give your own"),
        (("--monthly-spend", "1k", "--api-model", "openai/gpt-oss-120b"), "--api-provider"),
        (("--monthly-spend", "1k", "--api-provider", "groq"), "openai"),
        (("--monthly-spend", "1k", "--api-price", 0, 0), "free"),
        (("--monthly-spend", "1k", "--system", "hgx-h10"), "Did you mean"),
        (("--monthly-spend", "1k", "--api-provider", "none"), "--api-price"),
        (("--workload", "absent.csv"), "absent.csv"),
    ],
)
def test_bad_input_names_its_remedy(arguments, remedy):
    result = run(*USUAL, *arguments)
    assert result.exit_code == 2 and remedy in result.stderr and not result.stdout


def test_prompts_give_their_lengths_and_the_rest_is_assumed(tmp_path):
    (tmp_path / "prompts.jsonl").write_text(json.dumps({"prompt": "Some words. " * 100}) + "\n")
    plan = quick("--workload", "prompts.jsonl", "--requests-per-day", 1000)
    assert 200 < plan["input_tokens"] < 500 and "--input-tokens" not in plan["assumed"]
    assert plan["assumed"]["--output-tokens"] == 300 and "estimated" in plan["warnings"][-1]
    assert (
        "already gives --input-tokens"
        in run(*USUAL, "--workload", "prompts.jsonl", "--input-tokens", 5).stderr
    )


def test_a_daily_usage_table_gives_the_volume_but_not_the_peaks(tmp_path):
    rows = "".join(f"2026-01-0{day},1000,900000,200000\n" for day in (1, 2, 3))
    (tmp_path / "usage.csv").write_text(f"date,requests,input_tokens,output_tokens\n{rows}")
    plan = quick("--workload", "usage.csv")
    assert (plan["requests_per_day"], plan["input_tokens"]) == pytest.approx((1000, 900))
    assert any("Peaks are assumed" in note["text"] for note in plan["notes"])
    assert "less than a week" in plan["warnings"][0]


def equal_evidence(traffic, usd_per_request):
    """Paired tasks on which both arms are always accepted."""
    trial, ones = pairs(300), [1.0] * 300
    sums = PairSums.from_clusters(
        tasks=ones,
        baseline_accepted=ones,
        candidate_accepted=ones,
        baseline_in_time=ones,
        baseline_usd=[usd_per_request] * 300,
    )
    tokens = traffic.tokens.per_request()
    overall = replace(trial.overall, sums=sums, baseline_tokens=tokens, candidate_tokens=tokens)
    trial = replace(trial, overall=overall, by_tag={})
    return replace(evidence(sweeps=(), clusters=300), candidates={"trial": trial}, traffic=traffic)


@pytest.mark.parametrize("source", ["flags", "trace"])
def test_the_verdict_on_the_written_config_gives_the_same_fleet_and_cost(tmp_path, source):
    (tmp_path / "breakeven.toml").write_text(
        "[costs]\npeople_usd_per_year = 250_000\n"
        '[costs.quotes.acme]\nsystem = "hgx-h100"\npurchase_usd = 200_000\ndate = 2026-03-01\n'
        "[catalogue.systems.hgx-h100]\npower_kw = 9\n"
    )
    if source == "flags":
        volume, mean = ("--monthly-spend", "400k", "--growth-per-year", 0.3), Tokens(1, 1000, 0, 300)
        traffic = Traffic(tokens=mean, lengths=spread_lengths(mean))
    else:
        trace = write_trace(tmp_path / "trace.csv")
        volume, traffic = ("--workload", "trace.csv"), read_traffic(trace)
    price = ("--api-price", API_PRICE.input, API_PRICE.output, "--api-provider", "openai")
    plan = run_json(*USUAL, *volume, *price, "--write-config", "trial/breakeven.toml")
    scenario = scenario_of(load_settings(tmp_path / "trial/breakeven.toml"), "main")
    mean = traffic.tokens.per_request()
    decision = decide(equal_evidence(traffic, API_PRICE.cost_usd(mean.input, mean.output)), scenario)
    best = plan["best_fleet"]
    option = min((each for each in decision.options if each.fleet), key=lambda each: each.monthly_usd)
    assert (option.kind, option.overflow, option.quote) == (best["kind"], best["fleet"]["overflow"], "acme")
    assert (option.fleet.nodes, option.fleet.replicas) == (best["fleet"]["nodes"], best["fleet"]["replicas"])
    assert option.monthly_usd == pytest.approx(best["monthly_usd"]["value"])
    assert option.monthly_saving_usd.value == pytest.approx(best["monthly_saving_usd"]["value"])


def test_a_fleet_that_costs_nothing_is_not_said_never_to_pay(tmp_path):
    free = ("people_usd_per_year", "usd_per_kwh", "space_usd_per_kw_month", "maintenance_share")
    lines = ["[costs]", "owned_nodes.hgx-h100 = 100_000", *(f"{key} = 0" for key in free)]
    (tmp_path / "breakeven.toml").write_text("\n".join(lines))
    assert "It pays at any volume." in " ".join(run(*USUAL, "--monthly-spend", "60k").stdout.split())


def test_a_config_json_and_a_hosted_trial_reach_the_written_config(tmp_path):
    (tmp_path / "ours").mkdir()
    (tmp_path / "ours/config.json").write_text(json.dumps(CONFIG_JSON))
    host = ("--candidate-url", "https://host.example/v1", "--candidate-price", 0.2, 0.2)
    arguments = (
        "plan",
        *USUAL[3:],
        "--model",
        "ours/config.json",
        "--monthly-spend",
        "5k",
        *host,
        "--max-gpus",
        1,
    )
    assert run(*arguments, "--all", "--write-config", "trial.toml").exit_code == 0
    settings = load_settings(tmp_path / "trial.toml")
    assert settings.catalogue.models["ours"].layers == 32
    assert (settings.deployments["gpus"].model, settings.deployments["gpus"].quality_from) == (
        "ours",
        "trial",
    )
    assert (settings.endpoints["api"].provider, settings.endpoints["trial"].deployment) == ("openai", None)
    (tmp_path / "trial.toml").write_text("# mine")
    assert "--force" in run(*arguments, "--write-config", "trial.toml").stderr
    assert (tmp_path / "trial.toml").read_text() == "# mine"


def test_a_checkpoint_of_unknown_precision_needs_its_dtype(tmp_path):
    path = tmp_path / "ours.json"
    path.write_text(json.dumps(CONFIG_JSON | {"quantization_config": {"quant_method": "compressed-tensors"}}))
    assert "--dtype" in run("plan", "--model", path, "--api-model", "gpt-4o", "--monthly-spend", "5k").stderr
