"""Every format gives the Decision's figures. The PDF's turn is in tests/system/test_reports.py."""

import json
import re

import pytest

from models.decision.results.decision import Decision
from tests.support.evidence import decision
from tests.support.reports import CASES, Page, csv_rows, markdown_page, row_of, shown_text, workbook, written

FORMATS = (".html", ".md", ".csv", ".xlsx")


@pytest.fixture(scope="module", params=CASES)
def case(request):
    made = decision(request.param)
    return made, {suffix: written(made, suffix) for suffix in (*FORMATS, ".json")}


def test_json_is_the_decision(case):
    made, files = case
    assert Decision.model_validate(json.loads(files[".json"])) == made


@pytest.mark.parametrize("suffix", FORMATS)
def test_each_says_the_same_and_names_its_ledger_and_config(case, suffix):
    made, files = case
    text = shown_text(files[suffix], suffix).replace("`", "")
    findings = [each.text for each in (*made.reasons, *made.warnings)]
    for words in (
        made.sentence,
        made.next_step,
        *made.reversals,
        *findings,
        made.ledger_hash,
        made.config_hash,
    ):
        assert words.replace("`", "") in text


def test_spreadsheets_hold_page_one_unrounded(case):
    made, files = case
    own, saving = made.headline, made.headline.monthly_saving_usd
    rows = {row["row"]: row for row in csv_rows(files[".csv"]) if row["topic"] == "Summary"}
    summary = workbook(files[".xlsx"])["Summary"]
    assert rows["Verdict"]["text"] == made.verdict
    for name, numbers in {
        "Saving a month": [saving.value, saving.low, saving.high],
        "Cash committed": [own.cash_committed_usd],
        "Payback in months": [own.payback_months],
        "Break-even requests a day": [made.break_even.requests_per_day],
    }.items():
        assert [float(rows[name][end]) for end in ("value", "low", "high") if rows[name][end]] == numbers
        assert row_of(summary, name)[: len(numbers)] == pytest.approx(numbers)


def test_each_gives_every_option_its_cost_and_verdict(case):
    made, files = case
    pages = Page(files[".html"].decode()), markdown_page(files[".md"])
    sheet = workbook(files[".xlsx"])["The case"]
    cells = {(row["row"], row["column"]): row for row in csv_rows(files[".csv"]) if row["topic"] == "Options"}
    for option in made.options:
        verdict = (option.verdict or "").replace("_", " ")
        for page in pages:
            row = next(row for row in page.rows if row[0] == option.label)
            assert (row[2], row[-1]) == (f"${option.monthly_usd:,.0f}", verdict)
        assert float(cells[option.label, "Cost a month"]["value"]) == option.monthly_usd
        assert pytest.approx(option.monthly_usd) in row_of(sheet, option.label)


def test_html_and_markdown_have_the_same_tables(case):
    _, files = case

    def rows(page):
        return [tuple(re.sub("[()]", "", cell) for cell in row) for row in page.rows]

    html = rows(Page(files[".html"].decode()))
    assert len(html) > 100
    assert set(html) <= set(rows(markdown_page(files[".md"])))


@pytest.mark.parametrize("case", ["justified"], indirect=True)
def test_the_same_decision_gives_the_same_bytes(case):
    made, files = case
    assert {suffix: written(made, suffix) for suffix in files} == files
