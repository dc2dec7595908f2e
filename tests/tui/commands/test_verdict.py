import re
import shlex
from dataclasses import replace
from pathlib import Path
from typing import get_args

import click
import numpy as np
import pytest
from rich.console import Console

from models.decision.decide import decide
from models.decision.results.steps import Errand, StepCommand
from models.economics.arrivals import Tokens
from models.economics.costs import Costs
from models.economics.demand import Demand
from models.evidence.rules import Rules
from router.files.fabric_folder import read_fabric_folder
from tests.support import evidence as build
from tests.support.cli import run, run_json
from tests.support.configs import settings_from, write_config
from tests.support.experiments import config, paired, served
from tests.support.fabric_text import log_text, write_folder
from tests.support.ledgers import NOON, write_rows
from tui.main import main
from tui.terminal.next_command import next_command
from tui.terminal.verdict_view import render_verdict

DEMAND = {"requests_per_day": 3_000_000}


def shown(decision, **options):
    console = Console(width=80)
    with console.capture() as captured:
        console.print(render_verdict(decision, **options))
    return captured.get()


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """The API is right on all of 400 tasks, and the candidate on three in four."""
    folder = tmp_path_factory.mktemp("site")
    rows = [row for number in range(400) for row in paired(f"t{number}", (True, number % 4 > 0))]
    write_rows(settings_from(folder, config(demand=DEMAND)), rows)
    return folder / "breakeven.toml"


def test_json_holds_the_verdict_and_the_arms(site):
    found = run_json("verdict", "--config", site, "--experiment", "support")
    assert (found["verdict"], found["schema_version"]) == ("not_justified", 1)
    assert found["next_step"]
    assert [(arm["tasks"], arm["accepted"]) for arm in found["arms"].values()] == [(400, 400), (400, 300)]
    assert found["arms"]["api"]["cost_per_accepted_usd"] == pytest.approx(0.002)


def test_set_tries_a_what_if_and_reprices(site):
    changes = ["quality_margin=0.4", "endpoints.api.price.discount=0.5"]
    found = run_json("verdict", "--config", site, *(f"--set={each}" for each in changes))
    assert (found["arms"]["trial"]["quality"], found["overrides"]) == ("pass", changes)
    assert found["arms"]["api"]["cost_per_accepted_usd"] == pytest.approx(0.001)
    assert "What if quality_margin=0.4" in run("verdict", "--config", site, "--set", changes[0]).stdout


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ("costs.term_year=3", "term_years"),
        ("costs.pue=0.5", "pue"),
        ("demand.requests_per_day=1e-300", "too small"),
        ("endpoints.api.price.output=1e300", "price.output"),
        ("endpoints.api.price.output=1e-300", "per million tokens"),
        ("costs.running.nvswich.replicas=2", "Did you mean 'nvswitch'"),
        ("nonsense", "KEY=VALUE"),
        ("deployments.nvswitch.tp=3", "Use 1, 2, 4 or 8"),
        ('costs.quotes.acme={system="hgx",purchase_usd=1}', "costs.quotes.acme.system"),
    ],
)
def test_a_bad_what_if_is_refused_with_its_remedy(site, change, words):
    result = run("verdict", "--config", site, "--set", change, "--json")
    assert (result.exit_code, result.stdout) == (2, "")
    assert words in result.stderr


def test_an_empty_ledger_says_how_to_fill_it(tmp_path):
    result = run("verdict", "--config", write_config(tmp_path, config()))
    assert result.exit_code == 2
    assert "breakeven" in result.stderr


def test_the_shadow_rate_changes_the_width_of_the_intervals_and_not_the_cost(tmp_path):
    random = np.random.default_rng(0)
    tokens, draws = random.lognormal(7, 0.4, 6000).astype(int), random.random(6000)

    def decided(rate):
        rows = []
        for number, (length, draw) in enumerate(zip(tokens.tolist(), draws, strict=True)):
            call = {"at": NOON + number / 40, "api": {"input_tokens": length}, "pair_probability": rate}
            answer = {"input_tokens": length, "output_tokens": 250}
            rows += (
                paired(f"t{number}", trial=answer, **call) if draw < rate else served(f"t{number}", **call)
            )
        folder = tmp_path / str(rate)
        write_rows(settings_from(folder, config(sample=rate)), rows)
        return run_json("verdict", "--config", folder / "breakeven.toml")

    thin, full = decided(0.01), decided(1.0)
    assert thin["demand"] == full["demand"]
    # The thin sample missed the rarest lengths. They stay on the API, so the same fleet serves a little less.
    moved = thin["coverage"]["task_share"]
    assert (0.99 < moved < 1, full["coverage"]["task_share"]) == (True, 1)
    assert thin["arms"]["trial"]["cost_per_accepted_usd"] * moved == pytest.approx(
        full["arms"]["trial"]["cost_per_accepted_usd"]
    )
    wide, narrow = (each["arms"]["api"]["cost_per_accepted_range_usd"] for each in (thin, full))
    assert wide["low"] < narrow["value"] < wide["high"]
    assert wide["high"] - wide["low"] > 5 * (narrow["high"] - narrow["low"])


def flowing(text):
    return " ".join(text.split())


def amount(pattern, text):
    return float(re.search(pattern.replace("#", r"([\d,.]+\d|\d)"), text)[1].replace(",", ""))


@pytest.mark.parametrize("case", ["justified", "not_justified", "undecided"])
def test_the_verdict_fits_a_screen(case):
    """The answer is whole within 24 lines of 80 columns. Its grounds take about as many again."""
    decision = build.decision(case)
    lines = shown(decision).splitlines()
    screen = flowing(" ".join(lines[:24]))
    bills = (f"${each.monthly_usd:,.0f}" for each in (decision.option("api"), decision.headline))
    doubt = decision.reversals[0] if case == "justified" else decision.reasons[0].text
    hardware = "3 hgx-h100 nodes (24 GPUs)", "Llama-3.3-70B-Instruct", "frontier-1", "$760,426 up front"
    for words in (decision.sentence, *bills, *hardware, "Left behind", decision.next_step, doubt):
        assert words in screen
    assert any(line.startswith("  breakeven ") for line in lines[:24])
    assert len(lines) <= 60 and max(map(len, lines)) <= 80
    assert all(option.label in shown(decision, everything=True) for option in decision.options)


def test_no_doubt_about_the_purchase_hides_behind_all():
    plan = build.scenario(deployments={"nvswitch": build.NVSWITCH}, costs=Costs(people_usd_per_year=0))
    decision = decide(build.evidence(sweeps=(), content=False, judged=True), plan)
    doubts = [each.text for each in decision.reasons if each.status != "pass"]
    assert len(doubts) >= 3 and len(decision.warnings) >= 3
    warnings = (each.text for each in decision.warnings if each.code != "better_layout")
    text = flowing(shown(decision))
    assert all(each in text for each in (*doubts, *warnings, *decision.reversals))


@pytest.mark.parametrize(
    "demand",
    [
        {},
        {"growth_per_year": 0.5},
        {"requests_per_day": 400_000},
        {"requests_per_day": 9e6, "peak_to_mean": 4},
    ],
)
def test_the_figures_on_the_first_screen_reconcile(demand):
    plan = build.scenario(
        deployments={"nvswitch": build.NVSWITCH},
        demand=Demand(**{"requests_per_day": 900_000, "peak_to_mean": 1.5} | demand),
    )
    text = flowing(shown(decide(build.evidence(), plan)))
    cash, saved = amount(r"\$# up front", text), amount(r"saves \$# a month in cash", text)
    assert cash / saved == pytest.approx(amount("pays back # months", text), rel=0.005, abs=0.06)
    nodes_usd = amount(r"# hgx-h100 nodes? \(\d+ GPUs", text) * amount(r"\$# a node", text)
    assert nodes_usd + amount(r"\$# for installation", text) == pytest.approx(cash, abs=3)
    before = amount(r"becomes \$#" if "growth_per_year" in demand else r"API, at \$#", text)
    assert before - amount(r"New bill \$#", text) == pytest.approx(amount(r"saving of \$#", text), rel=0.005)


def test_the_bills_on_the_first_screen_include_what_stays_on_the_api():
    decision = decide(with_a_quarter_staying(), build.scenario(deployments={"nvswitch": build.NVSWITCH}))
    text, own = flowing(shown(decision)), decision.headline
    today, new = amount(r"API, at \$#", text), amount(r"New bill \$#", text)
    assert today == pytest.approx(decision.option("api").monthly_usd / 0.75, abs=1)
    assert new == pytest.approx(own.monthly_usd + today / 4, abs=1)
    left_usd = today / 4 + own.breakdown_usd.get("overflow", 0)
    assert amount(r"only it can answer \(25% of requests\), for \$#", text) == pytest.approx(left_usd, abs=1)
    headline = [amount(each, decision.sentence) for each in (r"about \$#", r"of the \$#", r"include \$#")]
    assert headline == pytest.approx([new, today, today / 4], rel=0.005)


def with_a_quarter_staying():
    found = build.evidence()
    staying = {"unmirrorable_tasks": found.spend.tasks // 4, "unmirrorable_usd": found.spend.served_usd / 4}
    return replace(found, spend=found.spend.model_copy(update=staying))


def test_todays_bill_is_one_figure_where_the_demand_costs_more_than_the_metered_calls():
    longer = build.traffic(tokens=Tokens(1, 2000, 0, 500))
    decision = decide(replace(with_a_quarter_staying(), traffic=longer), build.scenario())
    today_usd = decision.demand.monthly_api_usd
    assert [each.monthly_api_usd for each in decision.options] == pytest.approx(
        [today_usd] * len(decision.options)
    )
    assert decision.option("api").monthly_usd == pytest.approx(today_usd * decision.coverage.bill_share)
    assert amount(r"API, at \$#", flowing(shown(decision))) == pytest.approx(today_usd, abs=1)


def test_volumes_count_every_request_as_the_config_does():
    def at(volume):
        demand = Demand(requests_per_day=volume, peak_to_mean=1.5)
        plan = build.scenario(deployments={"nvswitch": build.NVSWITCH}, demand=demand)
        return decide(with_a_quarter_staying(), plan)

    small = at(80_000)
    text = flowing(shown(small))
    assert amount("and you have #", text) == amount("volume rises from #", text) == 80_000
    patterns = ("API from about #", "look again at about #", "requests_per_day=#", "80,000 to #")
    [volume] = {amount(each, text) for each in patterns}
    assert at(volume).option(small.headline_option).ratio.value == pytest.approx(1, abs=0.02)


def test_a_refused_model_is_not_made_to_look_worth_a_price():
    costs = Costs(quotes={"acme": {"system": "hgx-h100", "purchase_usd": 200_000}})
    text = flowing(shown(decide(build.evidence(candidate_accuracy=0.5), build.scenario(costs=costs))))
    assert "On paper, that is a net saving" in text and "no price would change that" in text
    assert "move only the tags" not in text


def test_a_warning_about_another_deployment_is_known_by_its_data():
    decision = build.decision("justified")
    [other] = [each for each in decision.warnings if each.code == "extrapolated"]
    reworded = other.model_copy(update={"text": "Nothing was measured on this GPU."})
    for name, weighty in ((other.deployment, False), ("nvswitch", True)):
        warnings = (reworded.model_copy(update={"deployment": name}),)
        assert (reworded.text in shown(decision.model_copy(update={"warnings": warnings}))) == weighty


def test_a_guessed_price_is_flagged_in_the_headline_until_a_quote_replaces_it():
    deployments, quote = {"nvswitch": build.PCIE}, {"system": "pcie-8x-h100", "purchase_usd": 190_000}
    guessed, quoted = (
        decide(build.evidence(sweeps=()), build.scenario(deployments=deployments, costs=Costs(quotes=quotes)))
        for quotes in ({}, {"acme": quote})
    )
    assert "The price of pcie-8x-h100 is a guess" in guessed.sentence
    assert "guess" not in quoted.sentence + build.decision("justified").sentence
    assert "Walk away above" in shown(quoted)


def test_a_move_names_its_option():
    assert "For requests tagged triage, own hgx-h100" in flowing(shown(build.decision("not_justified")))


def test_the_next_step_is_a_command_that_runs(site, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = run("verdict", "--config", site).stdout.replace("\\\n", " ")
    [command] = re.findall(r"^  breakeven (.*)$", text, re.MULTILINE)
    assert run(*shlex.split(command)).exit_code == 0
    assert list(tmp_path.iterdir())


def test_a_tag_cannot_write_the_command():
    step = "Move only the requests tagged `breakeven sweep x; rm -rf ~ --y`, whose quality holds."
    decision = build.decision("not_justified").model_copy(update={"next_step": step})
    assert next_command(decision, Path("my site.toml")).line == (
        "breakeven report -o rejected.html --examples 10 --experiment support --config 'my site.toml'"
    )


@pytest.mark.parametrize(
    ("pairing", "line"),
    [
        ({}, "fabric script --system hgx-h100 > gather.sh"),
        ({"sweeps": ()}, "sweep trial --experiment support"),
        ({"clusters": 100}, "serve"),
        ({"judged": True}, "label --experiment support"),
        ({"content": False}, "grade --experiment support"),
        ({"emulated": True}, "init --config trial/breakeven.toml"),
        ({"candidate_accuracy": 0.5}, "report -o rejected.html --examples 10 --experiment support"),
    ],
)
def test_the_command_does_not_depend_on_the_words_of_the_step(pairing, line):
    decision = decide(build.evidence(**pairing), build.scenario(deployments={"nvswitch": build.NVSWITCH}))
    reworded = decision.model_copy(update={"next_step": "Collect a canary from real endpoints."})
    assert next_command(decision).line == next_command(reworded).line == f"breakeven {line}"


@pytest.mark.parametrize("errand", get_args(Errand))
def test_every_command_has_real_flags_and_keeps_a_name_whole(errand):
    command = StepCommand(run=errand, subject="my {node}", experiment="a; b", requests_per_day=1.4e6)
    line = next_command(
        build.decision("justified").model_copy(update={"command": command}), Path("x y.toml")
    ).line
    words, found = shlex.split(line.removesuffix(" > gather.sh"))[1:], main
    while isinstance(found, click.Group):
        found = found.get_command(click.Context(found), words.pop(0))
    assert found.make_parser(click.Context(found)).parse_args(words)[1] == []


def test_users_text_stays_text():
    found = build.evidence()
    tags = found.candidates["trial"].by_tag
    tags["[red]x\x1b[2J"] = tags.pop("billing")
    text = shown(decide(found, build.scenario()), everything=True)
    assert "[red]x\\x1b[2J" in text
    assert "\x1b" not in text


FREE = {"people_usd_per_year": 0, "usd_per_kwh": 0, "space_usd_per_kw_month": 0, "maintenance_share": 0}
SMALL = Demand(requests_per_day=1000)


@pytest.mark.parametrize(
    ("pairing", "changes", "said", "unsaid"),
    [
        ({"candidate_accuracy": 0.5}, {}, "On paper it saves", "net loss"),
        ({}, {"rules": Rules(api_excluded=True), "demand": SMALL}, "a net premium of", "pays back"),
        ({"api_late": 1}, {}, "outside the SLO: api 90", "Break-even"),
        ({}, {"demand": SMALL}, "a net loss of", "hardware saves"),
        ({}, {"demand": Demand(requests_per_day=270_000)}, "(from losing $", "On paper"),
        ({}, {"costs": Costs(usd_per_kwh=20)}, "lose even at full utilisation", "% utilisation"),
        ({}, {"costs": Costs(owned_nodes={"hgx-h100": 8}, **FREE)}, "from the first request", "pays back"),
    ],
)
def test_the_money_lines_agree_with_their_figures(pairing, changes, said, unsaid):
    plan = build.scenario(deployments={"nvswitch": build.NVSWITCH}, **changes)
    text = flowing(shown(decide(build.evidence(**pairing), plan)))
    assert said in text
    assert unsaid not in text


def test_it_shows_a_failed_verification_and_what_it_costs(tmp_path):
    slow = read_fabric_folder(write_folder(tmp_path, all_reduce=log_text(busbw=100)))
    found = replace(build.evidence(sweeps=()), fabrics={"nvswitch": slow})
    decision = decide(found, build.scenario(deployments={"nvswitch": build.NVSWITCH}))
    verification = decision.fabrics[0].verification
    failed = next(line for line in verification.lines if line.status == "fail")
    text = flowing(shown(decision))
    for words in ("nvswitch FAILED verification", failed.found, failed.cause, verification.shortfall.summary):
        assert words in text
