"""What a report says in each situation."""

import re
from dataclasses import replace

import pytest

from models.decision.decide import decide
from models.economics.demand import Demand
from models.evidence.experiment import Evidence
from models.evidence.rules import Rules
from models.fabric.acceptance.findings import AcceptanceLine, Shortfall, Verification
from tests.support.evidence import decision, evidence, scenario
from tests.support.reports import Page, csv_rows, emulated, markdown_page, shown_text, workbook, written
from tui.report.content.compose import compose
from tui.report.document import Table, cell_text

SMALL = Demand(requests_per_day=20_000)


def topics(made):
    return {topic.title: topic for section in compose(made).sections for topic in section.topics}


def rows(topic):
    tables = (block for block in topic.blocks if isinstance(block, Table))
    return {cell_text(row[0]): [cell_text(cell) for cell in row[1:]] for each in tables for row in each.rows}


@pytest.mark.parametrize(
    ("case", "answer", "saving"),
    [
        ("justified", "Yes", "Cash saved a month"),
        ("not_justified", "No", "Cash saved, on paper"),
        ("undecided", "Leaning yes", "Cash saved, if confirmed"),
    ],
)
def test_page_one_promises_a_saving_only_where_it_is_justified(case, answer, saving):
    made = decision(case)
    cover = compose(made).cover
    assert (cover.answer.text, cover.figures[0].label) == (answer, saving)
    assert cover.reversals[0] == made.reversals[0]
    assert {each.basis: each.inputs for each in cover.shares} == made.provenance
    assert [each.mark.text for each in cover.notices] == ["if the judge is right"] * (case == "undecided")


@pytest.mark.parametrize("growth", [0, 0.5])
def test_page_one_names_what_changes_and_its_cash_saving_gives_its_payback(growth):
    demand = Demand(requests_per_day=600_000, peak_to_mean=1.5, growth_per_year=growth)
    made = decide(evidence(), scenario(demand=demand))
    cover = compose(made).cover
    saved, cash, payback = (float(re.sub(r"[^\d.]", "", each.figure.text)) for each in cover.figures[:3])
    assert cash / saved == pytest.approx(payback, abs=0.1)
    page = Page(written(made, ".html").decode().split("<nav")[0]).text
    today, after = made.option("api").monthly_usd, made.headline.monthly_usd
    for words in (
        "frontier-1",
        "Llama-3.3-70B-Instruct",
        "hgx-h100 node",
        f"${today:,.0f}",
        f"${after:,.0f}",
        "Left behind",
    ):
        assert words in page


@pytest.mark.parametrize(("excluded", "label"), [(False, "Net loss a month"), (True, "Premium a month")])
def test_a_saving_below_zero_reads_as_what_it_is(excluded, label):
    made = decide(evidence(), scenario(demand=SMALL, rules=Rules(api_excluded=excluded)))
    saving, _, payback, _ = compose(made).cover.figures
    assert saving.label == label
    assert saving.figure.value < 0
    assert "-" not in cell_text(saving.figure)
    assert payback.figure.text == "none"


def test_without_a_volume_only_the_break_even_is_given():
    saving, cash, _, volume = compose(decide(evidence(), scenario(demand=None))).cover.figures
    assert (saving.figure.text, cash.figure.text) == ("unknown", "unknown")
    assert volume.figure.value > 0


@pytest.mark.parametrize(
    ("found", "changes"),
    [
        (Evidence, {}),
        (evidence, {"demand": None, "slo": None}),
        (evidence, {"demand": SMALL}),
        (lambda: evidence(candidate_accuracy=0), {}),
        (lambda: evidence(clusters=3), {}),
    ],
    ids=["no tasks", "no demand or SLO", "a loss", "nothing accepted", "three tasks"],
)
def test_thin_evidence_is_still_drawn(found, changes):
    made = decide(found(), scenario(**changes))
    for suffix in (".html", ".md", ".csv", ".xlsx"):
        words = set(shown_text(written(made, suffix), suffix).split())
        assert made.config_hash in words
        assert not words & {"NaN", "nan", "inf", "$None", "$NaN", "null"}


def test_emulation_is_marked_on_page_one_on_every_sheet_and_on_every_figure():
    made = emulated()
    cover = written(made, ".html").decode().split("<nav")[0]
    assert "Do not buy on these figures" in Page(cover).text
    assert "Do not buy on these figures" in markdown_page(written(made, ".md")).text[:200]
    for sheet in workbook(written(made, ".xlsx")):
        assert any("Emulated" in (row[0] or "") for row in sheet.iter_rows(max_row=3, values_only=True))
    figures = [row for row in csv_rows(written(made, ".csv")) if row["value"]]
    assert {row["basis"] for row in figures if row["section"] in ("Finance", "Quality")} == {"emulated"}
    assert {row["basis"] for row in figures if row["section"] == "Engineering"} == {"emulated", "modelled"}


def test_every_figure_has_a_basis():
    figures = [row for row in csv_rows(written(decision("justified"), ".csv")) if row["value"]]
    assert {row["topic"] for row in figures if not row["basis"]} == {"This report"}


def test_conversations_show_only_where_they_have_several_steps():
    title, found = "Conversations with every step accepted", evidence()
    assert title not in topics(decision("justified"))
    steps = {"conversations": 1500, "conversations_accepted": 1010}
    found = replace(found, arms={name: arm.model_copy(update=steps) for name, arm in found.arms.items()})
    assert rows(topics(decide(found, scenario()))[title])["trial"] == ["1,500", "1,010", "measured"]


def test_the_realised_saving_stands_beside_the_predicted_one_and_the_canary_has_intervals():
    made = decision("justified")
    done = made.realised.model_copy(update={"saving_usd": 856, "predicted_saving_usd": 966})
    shown = topics(made.model_copy(update={"realised": done}))
    assert rows(shown["Realised saving"])["Saving"] == ["$856", "$966"]
    difference = made.canary[1].difference
    assert (
        f"({difference.low * 100:+.1f} to {difference.high * 100:+.1f})"
        in rows(shown["Canary feedback"])["trial"][3]
    )
    assert not topics(decision("undecided")).keys() & {"Realised saving", "Canary feedback"}


def test_a_failed_verification_is_drawn_with_its_cause_and_its_cost():
    made = decision("justified")
    line = AcceptanceLine.judged(
        "All-reduce", False, "210 GB/s", "at least 440 GB/s", "A link is down.", "node1"
    )
    shortfall = Shortfall(
        deployment="nvswitch",
        sold_requests_per_s=20,
        found_requests_per_s=15,
        lost_usd_per_node_month=3000,
        extra_usd_per_month=None,
        summary="A node serves a quarter less.",
    )
    found = Verification(system="hgx-h100", status="fail", lines=(line,), shortfall=shortfall)
    proof = made.fabrics[0].model_copy(update={"verification": found})
    page = markdown_page(written(made.model_copy(update={"fabrics": (proof,)}), ".md"))
    assert ["All-reduce", "fails", "210 GB/s", "at least 440 GB/s", "A link is down."] in page.rows
    assert "A node serves a quarter less (modelled)." in page.text


def test_the_experiments_own_cost_is_shown_apart_with_what_is_unknown():
    made = decision("justified")
    spend = made.spend.model_copy(update={"shadow_usd": 12, "judge_usd": 1.8, "unpriced_calls": 3})
    [paragraph] = topics(made.model_copy(update={"spend": spend}))["What the experiment cost"].blocks
    assert "cost $12.00, and the judge $1.80. The cost of 3 more calls is unknown." in paragraph.text
