import pytest

from router.proxy.matching import Matcher
from router.settings.load import load_settings
from tests.router.bills.test_exports import BILLS, FILES
from tests.support.cli import run, run_json

HEADER = "date,provider,model,batch,requests,input_tokens,output_tokens,usd\n"


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def written(tmp_path, *rows):
    days = (f"2026-11-{day:02},{row}\n" for day in range(1, 15) for row in rows)
    (tmp_path / "bill.csv").write_text(HEADER + "".join(days))
    steps = run_json("bill", "bill.csv", "--write-config")["next_steps"]
    return load_settings(tmp_path / "breakeven.toml"), " ".join(steps)


def test_each_line_worth_testing_gets_an_experiment_that_keeps_its_bill(tmp_path):
    settings, steps = written(
        tmp_path,
        "openai,gpt-4o-2024-08-06,false,100000,200000000,50000000,800",
        "anthropic,Claude Sonnet 4.5,true,50000,100000000,20000000,",
        "openai,gpt-4o-mini,false,1000,1000000,100000,",
        "openai,text-embedding-3-large,false,1000,900000000,0,117",
    )
    assert list(settings.experiments) == ["gpt-4o", "claude-sonnet-4-5"]
    live, batch = settings.experiments.values()
    assert live.demand.monthly_spend_usd == pytest.approx(800 * 365 / 12, rel=1e-5)
    assert settings.endpoints[live.baseline].discount == 0.2 and live.candidates == batch.candidates
    assert batch.demand.deadline_hours == 24 and settings.endpoints[batch.baseline].batch
    assert "gpt-4o-mini has no experiment: it is under 5%" in steps and "not text generation" in steps
    assert settings.storage.keep_text_days == 30
    assert "--force" in run("bill", "bill.csv", "--write-config").stderr


def test_one_model_at_two_providers_is_told_apart_by_a_header(tmp_path):
    settings, steps = written(
        tmp_path, "openai,gpt-4.1,false,9,9000,900,9", "azure,gpt 4.1,false,5,5000,500,5"
    )
    taken = [Matcher(settings).experiment_for("gpt-4.1", each) for each in ({}, {b"x-provider": b"azure"})]
    assert taken == ["gpt-4-1", "gpt-4-1-azure"] and "with your address at azure" in steps


@pytest.mark.parametrize("name", FILES)
def test_every_export_gives_a_config_that_loads(name, tmp_path):
    run_json("bill", BILLS / name, "--write-config", "trial.toml")
    assert all(
        each.demand.monthly_spend_usd for each in load_settings(tmp_path / "trial.toml").experiments.values()
    )
