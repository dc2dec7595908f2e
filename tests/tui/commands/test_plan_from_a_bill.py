import json
import shlex
from importlib.resources import files

import pytest

from router.settings.load import load_settings
from tests.router.bills.test_exports import BILLS, FILES
from tests.support.cli import run, run_json
from tests.support.evidence import LLAMA
from tests.tui.commands.test_plan import NARROW, NO_FLEET

SAMPLES = sorted(map(str, files("configs").joinpath("bills").iterdir()))
DAYS_PER_MONTH = 365 / 12
SMALL = ("--model", "llama-3.1-8b", *NARROW, "--max-gpus", 1)


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def quick(*arguments):
    return run_json("plan", "--model", LLAMA, *NO_FLEET, *arguments)


def api_usd(plan):
    return plan["requests_per_day"] * DAYS_PER_MONTH * plan["api_usd_per_request"]


@pytest.fixture
def three_models(tmp_path):
    """Each day, a million tokens in and 100,000 out on each model, of which gpt-4.1 is in batch."""
    header = "start_time,end_time,model,batch,num_model_requests,input_tokens,output_tokens\n"
    rows = (
        f"{at_s},{at_s + 86_400},{model},{model == 'gpt-4.1'},1000,1000000,100000\n"
        for at_s in range(1_794_787_200, 1_795_392_000, 86_400)
        for model in ("gpt-4o-2024-08-06", "gpt-4o-mini", "gpt-4.1")
    )
    (tmp_path / "usage.csv").write_text(header + "".join(rows))


@pytest.mark.parametrize("flag", ["--bill", "--workload"])
def test_each_model_is_at_its_own_price_and_the_others_are_named(three_models, flag):
    whole = quick(flag, "usage.csv")
    assert api_usd(whole) == pytest.approx((3.5 + 0.21 + 2.8 / 2) * DAYS_PER_MONTH)
    assert (whole["requests_per_day"], whole["input_tokens"]) == pytest.approx((3000, 1000))
    one = quick(flag, "usage.csv", "--api-model", "gpt-4o")
    assert api_usd(one) == pytest.approx(3.5 * DAYS_PER_MONTH)
    assert {line["model"] for line in one["api_lines"] if line["stays_because"]} == {"gpt-4o-mini", "gpt-4.1"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("--bill", "usage.csv", "--api-model", "o3"), "It has gpt-4o-2024-08-06 (openai)"),
        (("--bill", "usage.csv", "--api-price", 1, 2), "--api-model"),
        (("--bill", "usage.csv", "--input-tokens", 5), "already gives --input-tokens"),
        (("--bill", "usage.csv", "--context-tokens", "50M"), "Name one with --model"),
        (("usage.csv",), "put --bill before it"),
        ((), "--bill FILE"),
    ],
)
def test_bad_input_names_its_remedy(three_models, arguments, message):
    result = run("plan", *NO_FLEET, *arguments)
    assert result.exit_code == 2 and message in result.stderr


@pytest.mark.parametrize("name", FILES)
def test_a_plan_accounts_for_all_that_the_bill_shows(name):
    plan, bill = quick("--bill", BILLS / name), run_json("bill", BILLS / name)
    staying_usd = sum(line["monthly_usd"] for line in plan["api_lines"] if line["stays_because"])
    assert api_usd(plan) + staying_usd == pytest.approx(bill["monthly_usd"])
    assert all(line["model"] is None for line in plan["api_lines"] if line["stays_because"])


def test_a_page_given_as_a_workload_has_its_writes_priced_and_its_missing_pages_named(tmp_path):
    page = json.loads((BILLS / "openai-usage.json").read_text()) | {"has_more": True}
    (tmp_path / "page.json").write_text(json.dumps(page))
    plan = quick("--workload", "page.json", "--api-model", "gpt-6-astra")
    usd = (12_989_911 * 10 + 41_588_588 * 1 + 2_668_520 * 12.5 + 2_055_454 * 50) / 1e6
    assert api_usd(plan) == pytest.approx(usd / 3 * DAYS_PER_MONTH) and "has_more" in plan["warnings"][0]


def test_a_bill_without_a_count_of_requests_says_what_length_is_assumed():
    plan = quick("--bill", BILLS / "anthropic-usage.csv")
    assert plan["assumed"]["--output-tokens"] == plan["output_tokens"] == 300
    shorter = quick("--bill", BILLS / "anthropic-usage.csv", "--input-tokens", 5000)
    assert shorter["input_tokens"] == pytest.approx(5000) and api_usd(shorter) == pytest.approx(api_usd(plan))


def test_the_list_price_typed_in_keeps_its_cache_discount():
    traffic = ("--api-model", "claude-sonnet-4-5", "--requests-per-day", 1000, "--cached-share", 0.9)
    prices = [(), ("--api-price", 3, 15), ("--api-discount", 0.2), ("--api-cached-price", 3)]
    listed = (100 * 3 + 900 * 0.3 + 300 * 15) / 1e6
    found = [quick(*traffic, *each)["api_usd_per_request"] for each in prices]
    assert found == pytest.approx([listed, listed, 0.8 * listed, (1000 * 3 + 300 * 15) / 1e6])


@pytest.mark.system
def test_columns_named_by_flags_keep_the_files_peak(tmp_path):
    hours = (
        f"{1_794_787_200 + 3600 * n},{(count := 9000 if n % 24 == 9 else 1000)},{count}000,{count}00\n"
        for n in range(168)
    )
    rows = "".join(hours)
    (tmp_path / "known.csv").write_text(f"timestamp,requests,input_tokens,output_tokens\n{rows}")
    (tmp_path / "ours.csv").write_text(f"wann,zahl,rein,raus\n{rows}")
    flags = "--time-column wann --requests-column zahl --input-tokens-column rein --output-tokens-column raus"
    known = run_json("plan", *SMALL, "--api-model", "gpt-4o", "--workload", "known.csv")
    ours = run_json(
        "plan", *SMALL, "--api-model", "gpt-4o", "--workload", "ours.csv", *flags.split(), "--write-config"
    )
    assert ours["choices"] == known["choices"] and ours["peak_to_mean"] == pytest.approx(6.75)
    demand = load_settings(tmp_path / "breakeven.toml").experiments["main"].demand
    assert (demand.file, demand.peak_to_mean, demand.requests_per_day) == (None, 6.75, pytest.approx(32_000))


def test_two_models_are_both_ranked_and_the_headline_names_the_cheapest_host():
    plan = quick("--model", "llama-3.1-8b", "--api-model", "gpt-4o", "--monthly-spend", "60k")
    assert [each["model"] for each in plan["models"]] == ["meta-llama/Llama-3.1-8B-Instruct", LLAMA]
    cheapest = min(plan["hosts"], key=lambda host: host["monthly_usd"])
    assert f"hosting at {cheapest['provider']}" in plan["sentence"]
    assert plan["cheapest"]["monthly_usd"]["value"] == cheapest["monthly_usd"]


def test_the_shortlist_has_what_the_traffic_needs(tmp_path):
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    (tmp_path / "prompts.jsonl").write_text(json.dumps({"messages": [{"role": "user", "content": [image]}]}))
    needs = ("--workload", "prompts.jsonl", "--context-tokens", "200k", "--needs", "tools")
    plan = run_json("plan", *NO_FLEET, "--api-model", "gpt-4o", "--monthly-spend", "9k", *needs)
    catalogue = run_json("fabric", "list", "models")["models"]
    chosen = [catalogue[each["model"]] for each in plan["models"]]
    assert len(chosen) == 3 and all(each["takes_images"] and each["takes_tools"] for each in chosen)
    assert min(each["context_tokens"] for each in chosen) >= 200_000
    assert (
        "cannot take 200,000 tokens of context or images"
        in quick("--api-model", "gpt-4o", "--monthly-spend", "9k", *needs)["warnings"][0]
    )


def test_a_typed_bill_is_written_as_dollars(tmp_path):
    run_json("plan", *SMALL, "--api-model", "claude-sonnet-4-5", "--monthly-spend", "12k", "--write-config")
    settings = load_settings(tmp_path / "breakeven.toml")
    demand = settings.experiments["main"].demand
    assert (demand.monthly_spend_usd, demand.requests_per_day) == (12_000, None)
    assert settings.endpoints["api"].serves("messages") and settings.storage.keep_text_days


@pytest.mark.system
def test_the_command_to_paste_writes_an_experiment_for_each_large_line(tmp_path):
    (command,) = run_json("plan", "--bill", *SAMPLES, *SMALL)["next_steps"]
    written = run(*shlex.split(command)[1:])
    assert written.exit_code == 0
    assert "replay FILE --experiment gpt-4-1" in " ".join(written.output.split())
    (again,) = run_json("plan", "--bill", *SAMPLES, *SMALL)["next_steps"]
    assert again.endswith("--write-config trial-2/breakeven.toml")
    settings = load_settings(tmp_path / "trial/breakeven.toml")
    assert list(settings.experiments) == ["gpt-4-1", "claude-sonnet-4-5", "gpt-5-mini"]
    assert settings.endpoints["gpt-4-1-api"].discount == 0.1 and settings.endpoints["trial"].provider
    assert settings.deployments["gpus"].quality_from == "trial" and not settings.experiments["gpt-5-mini"].slo


@pytest.mark.system
def test_quotes_are_ranked_and_a_commitment_is_charged_only_for_its_provider(tmp_path):
    (tmp_path / "breakeven.toml").write_text(
        '[costs.quotes.acme]\nsystem = "hgx-h100"\npurchase_usd = 200_000\nquantity = 3\n'
        '[costs.quotes.part]\nsystem = "gb200-nvl72"\nslice_gpus = 4\nquantity = 1\npurchase_usd = 190_000\n'
        "[costs.api_commitments.azure]\nusd_per_month = 50_000\nuntil = 2099-01-01\n"
    )
    arguments = ("plan", *SMALL, "--system", "gb200-nvl72", "--api-model", "gpt-4o", "--monthly-spend", "60k")
    plan, on_azure = run_json(*arguments), run_json(*arguments, "--api-provider", "azure")
    assert [(row["quote"], row["gpus"]) for row in plan["quotes"]] == [("part", 4), ("acme", 24)]
    assert plan["quotes"][1]["walk_away_usd"] is None and "rack-scale" in plan["quotes"][0]["premium"]
    assert "unused_commitment" not in plan["best_fleet"]["breakdown_usd"]
    assert on_azure["best_fleet"]["breakdown_usd"]["unused_commitment"] > 40_000
    assert "Walk away above" in run(*arguments).stdout
