from dataclasses import replace

import numpy as np
import pytest
from rich.console import Console

from models.decision.decide import decide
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
    assert thin["arms"]["trial"]["cost_per_accepted_usd"] == pytest.approx(
        full["arms"]["trial"]["cost_per_accepted_usd"], rel=1 - moved
    )
    wide, narrow = (each["arms"]["api"]["cost_per_accepted_range_usd"] for each in (thin, full))
    assert wide["low"] < narrow["value"] < wide["high"]
    assert wide["high"] - wide["low"] > 5 * (narrow["high"] - narrow["low"])


@pytest.mark.parametrize("case", ["justified", "not_justified", "undecided"])
def test_the_verdict_fits_a_screen(case):
    decision = build.decision(case)
    text = shown(decision)
    assert len(text.splitlines()) <= (29 if decision.realised else 26)
    flowing = " ".join(text.split())
    assert decision.sentence in flowing
    assert flowing.lower().count(decision.next_step.lower()) == 1
    assert all(option.label in shown(decision, everything=True) for option in decision.options)


def test_a_doubt_that_finds_no_room_is_the_first_warning():
    plan = build.scenario(deployments={"nvswitch": build.NVSWITCH})
    flowing = " ".join(shown(decide(build.evidence(sweeps=(), content=False), plan)).split())
    assert "?? Capacity is only modelled" in flowing and "Warning No check looks at" in flowing


def test_a_move_names_its_option():
    assert "Move billing, search, triage: own nvswitch" in shown(build.decision("justified"))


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
        ({"candidate_accuracy": 0.5}, {}, "a month, at too low a quality;", "Loses"),
        ({}, {"rules": Rules(api_excluded=True), "demand": SMALL}, "A premium of", "pays back"),
        ({"api_late": 1}, {}, "outside the SLO: api 90", "Break-even"),
        ({}, {"demand": SMALL}, "(now under 1%)", "Saves"),
        ({}, {"demand": Demand(requests_per_day=270_000)}, "From losing $", "Saves"),
        ({}, {"costs": Costs(usd_per_kwh=20)}, "loses even at full utilisation", "% utilisation"),
        ({}, {"costs": Costs(owned_nodes={"hgx-h100": 8}, **FREE)}, "From the first request", "pays back"),
    ],
)
def test_the_money_lines_agree_with_their_figures(pairing, changes, said, unsaid):
    plan = build.scenario(deployments={"nvswitch": build.NVSWITCH}, **changes)
    flowing = " ".join(shown(decide(build.evidence(**pairing), plan)).split())
    assert said in flowing
    assert unsaid not in flowing


def test_all_shows_a_failed_verification_and_what_it_costs(tmp_path):
    slow = read_fabric_folder(write_folder(tmp_path, all_reduce=log_text(busbw=100)))
    found = replace(build.evidence(sweeps=()), fabrics={"nvswitch": slow})
    decision = decide(found, build.scenario(deployments={"nvswitch": build.NVSWITCH}))
    verification = decision.fabrics[0].verification
    failed = next(line for line in verification.lines if line.status == "fail")
    flowing = " ".join(shown(decision, everything=True).split())
    for words in ("nvswitch FAILED verification", failed.found, failed.cause, verification.shortfall.summary):
        assert words in flowing
