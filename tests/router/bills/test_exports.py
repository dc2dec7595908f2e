import csv
import io
import json
from pathlib import Path

import pytest

from router.bills.charge import COUNTS
from router.bills.formats.meters import token_count, token_meter
from router.bills.names import model_identity
from tests.support.cli import run, run_json

BILLS = Path(__file__).parents[2] / "fixtures/bills"
EXPECTED = list(csv.DictReader((BILLS / "expected.csv").read_text().splitlines()))
FILES = sorted({row["file"] for row in EXPECTED})


def assert_as_expected(name, path):
    lines = {line["model"]: line for line in run_json("bill", path)["lines"]}
    rows = [row for row in EXPECTED if row["file"] == name]
    assert set(lines) == {row["model"] or None for row in rows}
    for row in rows:
        line = lines[row["model"] or None]
        assert {key: line[key] for key in COUNTS} == {
            key: int(row[key]) if row[key] else None for key in COUNTS
        }
        assert line["usd_source"] == ("export" if row["usd"] else "list") and line["provider"]
        assert line["usd"] == pytest.approx(float(row["usd"])) if row["usd"] else line["usd"] > 0


@pytest.mark.parametrize("name", FILES)
def test_each_export_as_it_was_downloaded(name):
    assert_as_expected(name, BILLS / name)


@pytest.mark.parametrize("name", [name for name in FILES if name.endswith(".csv")])
def test_a_table_saved_again_with_its_rows_and_columns_in_another_order(name, tmp_path):
    header, *rows = csv.reader((BILLS / name).read_text().splitlines())
    text = io.StringIO()
    table = [[*(cell.upper() for cell in header), "Notes"], *([*row, "ok"] for row in reversed(rows))]
    csv.writer(text, delimiter=";").writerows([["Our bill"], [], *(row[::-1] for row in table)])
    (tmp_path / name).write_text(text.getvalue(), encoding="utf-8-sig")
    assert_as_expected(name, tmp_path / name)


@pytest.mark.parametrize("name", [name for name in FILES if name.endswith(".json")])
@pytest.mark.parametrize("form", ["{}", "[{}]"])
def test_a_page_on_one_line_or_in_an_array(name, form, tmp_path):
    (tmp_path / name).write_text(form.format(json.dumps(json.loads((BILLS / name).read_text()))))
    assert_as_expected(name, tmp_path / name)


def test_usage_is_priced_with_its_cache_writes_and_its_batch_discount():
    lines = {
        line["model"][:12]: line["usd"] for line in run_json("bill", BILLS / "anthropic-usage.json")["lines"]
    }
    sonnet = 6_487_158 * 3 + 2_783_097 * 3.75 + 497_506 * 6 + 27_776_302 * 0.3 + 663_536 * 15
    live = 8_428_088 + 1_039_699 * 1.25 + 8_621_426 * 0.1 + 526_079 * 5
    batch = 2_438_913 + 987_403 * 1.25 + 20_770_156 * 0.1 + 1_133_459 * 5
    assert lines == pytest.approx({"claude-sonne": sonnet / 1e6, "claude-haiku": (live + batch / 2) / 1e6})


def test_a_model_with_no_price_costs_an_unknown_amount(tmp_path):
    (tmp_path / "own.csv").write_text("date,model,input_tokens,output_tokens\n2026-03-01,house-1,900,100\n")
    bill = run_json("bill", tmp_path / "own.csv")
    assert (bill["usd"], bill["lines"][0]["usd"], bill["lines"][0]["requests"]) == (None, None, None)
    assert "house-1 is unknown" in bill["warnings"][0]


def test_euros_are_not_taken_for_dollars(tmp_path):
    (tmp_path / "focus.csv").write_text((BILLS / "focus.csv").read_text().replace("USD", "EUR"))
    bill = run_json("bill", tmp_path / "focus.csv")
    assert {line["usd_source"] for line in bill["lines"]} == {"list"} and "in EUR" in bill["warnings"][0]


def test_azure_writes_the_month_first(tmp_path):
    text = (BILLS / "azure-cost-details.csv").read_text().replace("11/16", "11/03").replace("11/17", "11/04")
    (tmp_path / "azure.csv").write_text(text)
    assert run_json("bill", tmp_path / "azure.csv")["start"] == "2026-11-03"


def test_a_discount_lowers_the_cost_and_tax_is_left_out(tmp_path):
    text = (BILLS / "bedrock-cur.csv").read_text()
    llama = text.splitlines()[5]
    extra = (
        llama.replace(",Usage,", ",EdpDiscount,").replace("1.46981088", "-0.5"),
        llama.replace(",Usage,", ",Tax,"),
    )
    (tmp_path / "cur.csv").write_text(text + "\n".join(extra))
    line = run_json("bill", tmp_path / "cur.csv")["lines"][1]
    assert (line["input_tokens"], line["usd"]) == (2_041_404, pytest.approx(1.22771992))


@pytest.mark.parametrize(
    ("meter", "read"),
    [
        ("gpt-4o-0806-Inp-glbl Tokens", ("gpt-4o-0806", "input", None)),
        ("5.4 Batch cd inp Gl 1M Tokens", ("5.4", "cached", "batch")),
        ("5.4 opt Dz 1M Tokens", ("5.4", "output", None)),
        ("NovaPro-cache-read-input-token-count", ("NovaPro", "cached", None)),
        ("MP:USE1_CacheWrite1hInputTokenCount-Units", (None, "write_1h", None)),
        ("MP:USE1_output_tokens_batch-Units", ("MP:USE1", "output", "batch")),
        ("D4s v5", None),
    ],
)
def test_meters(meter, read):
    assert token_meter(meter) == read


@pytest.mark.parametrize(
    ("unit", "tokens"), [("1K", 2500), ("1M tokens", 2_500_000), ("1000_tokens", 2500), ("10K", 25_000)]
)
def test_units(unit, tokens):
    assert token_count(2.5, unit) == tokens


def test_names_of_one_model_agree_and_those_of_others_do_not():
    same = ("Claude Haiku 3.5", "claude-3-5-haiku-20241022", "us.anthropic.claude-3-5-haiku-20241022-v1:0")
    assert len(set(map(model_identity, same))) == 1
    others = (
        "gpt-4o-mini",
        "o4-mini",
        "gpt-4.1-mini",
        "gpt-4-mini",
        "gpt-4o",
        "Claude Opus 4.5",
        "Claude Opus 5.4",
    )
    assert len(set(map(model_identity, others))) == len(others)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name,age\nAda,36\n", "not an export that `bill` knows"),
        ("date,model,input_tokens\n2026-03-01,gpt-4o,lots\n", "line 2: input_tokens = 'lots'"),
        ("date,model,input_tokens\n,gpt-4o,5\n", "line 2: date has no value"),
        ("date,model,input_tokens\n1999-03-01,gpt-4o,5\n2026-03-01,gpt-4o,5\n", "Correct the date"),
    ],
)
def test_bad_input_names_its_place(text, message, tmp_path):
    (tmp_path / "bad.csv").write_text(text)
    result = run("bill", tmp_path / "bad.csv")
    assert result.exit_code == 2 and message in result.stderr


def test_a_folder_of_exports_or_no_file_at_all_says_what_to_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "Name the exports in it" in run("bill", BILLS).stderr
    assert "Name your exports" in run("bill").stderr


def with_cell(name, column, value, tmp_path):
    """The sample with one cell changed, in the first row that has it."""
    rows = list(csv.DictReader((BILLS / name).read_text(encoding="utf-8-sig").splitlines()))
    changed = next(row for row in rows if row[column])
    changed[column] = value(changed[column])
    with (tmp_path / name).open("w") as file:
        writer = csv.DictWriter(file, list(changed))
        writer.writeheader()
        writer.writerows(rows)
    return tmp_path / name


@pytest.mark.parametrize("blank", ["", "n/a"])
@pytest.mark.parametrize(
    ("name", "column"),
    [
        ("anthropic-cost.csv", "cost_usd"),
        ("anthropic-usage.csv", "usage_input_tokens_no_cache"),
        ("openai-costs.csv", "amount_value"),
        ("openai-usage.csv", "output_tokens"),
    ],
)
def test_a_blank_figure_is_never_added_as_zero(name, column, blank, tmp_path):
    result = run("bill", with_cell(name, column, lambda _: blank, tmp_path))
    assert result.exit_code != 0 and f"{column} has no value" in " ".join(result.output.split())


def test_a_meter_without_its_quantity_leaves_the_dollars_known_and_the_tokens_unknown(tmp_path):
    whole = run_json("bill", BILLS / "azure-cost-details.csv")
    bill = run_json("bill", with_cell("azure-cost-details.csv", "quantity", lambda _: "", tmp_path))
    assert bill["usd"] == pytest.approx(whole["usd"])
    assert [line["input_tokens"] for line in bill["lines"]].count(None) == 1


def test_an_object_in_a_cell_is_read_with_no_break_spaces_and_refused_if_cut(tmp_path):
    name = "bedrock-cur.csv"
    assert_as_expected(name, with_cell(name, "product", lambda cell: cell.replace(" ", "\u00a0"), tmp_path))
    assert "valid JSON" in run("bill", with_cell(name, "product", lambda cell: cell[:20], tmp_path)).output


def bill_of(tmp_path, header, *rows):
    (tmp_path / "own.csv").write_text("\n".join((header, *rows)))
    return run_json("bill", tmp_path / "own.csv")


@pytest.mark.parametrize(
    ("columns", "counts"), [("", "1000000,1000000"), (",input_text_tokens", "2000000,2000000,1000000")]
)
def test_audio_is_priced_as_audio_in_either_of_openais_layouts(tmp_path, columns, counts):
    header = "start_time,num_model_requests,model,input_audio_tokens,output_audio_tokens"
    row = f"1794787200,1000,gpt-audio,1000000,1000000,{counts}"
    [line] = bill_of(tmp_path, f"{header},input_tokens,output_tokens{columns}", row)["lines"]
    assert (line["input_tokens"], line["usd"]) == (2_000_000, pytest.approx(32 + 64 + 2.5 + 10))


@pytest.mark.parametrize(
    ("column", "currency", "usd"), [("cost", "JPY", 2.5), ("cost", "usd", 375), ("cost_usd", "JPY", 375)]
)
def test_a_tables_currency_is_read(tmp_path, column, currency, usd):
    header = f"date,model,input_tokens,output_tokens,{column},currency"
    bill = bill_of(tmp_path, header, f"2026-11-01,gpt-4o,1000000,0,375,{currency}")
    assert (bill["usd"], "in JPY" in bill["warnings"][0]) == (pytest.approx(usd), usd == 2.5)


def test_a_table_may_name_the_cache_as_anthropic_does(tmp_path):
    header = "date,model,input_tokens,output_tokens,cache_read_input_tokens,cache_creation_input_tokens"
    [line] = bill_of(tmp_path, header, "2026-11-01,claude-sonnet-4-5,10000000,0,5000000,1000000")["lines"]
    assert (line["input_tokens"], line["usd"]) == (16_000_000, pytest.approx(30 + 1.5 + 3.75))


def test_a_tables_unused_counts_and_amounts_are_named(tmp_path):
    header = "date,model,input_tokens,output_tokens,total_tokens,cache_hits,cost_eur,note"
    bill = bill_of(tmp_path, header, "2026-11-01,gpt-4o,10,5,15,4,1,ok")
    assert "not used: 'cache_hits', 'cost_eur'. " in bill["warnings"][0]


def test_a_row_for_all_models_is_not_added_to_the_models(tmp_path):
    rows = (f"2026-11-01,{each}" for each in ("gpt-4o,10,0,60", "gpt-5,10,0,40", "All models,20,0,100"))
    assert bill_of(tmp_path, "date,model,input_tokens,output_tokens,usd", *rows)["usd"] == 100


@pytest.mark.parametrize(("days", "covered"), [((2, 9, 16, 23), 28), ((2, 16), 28), ((2, 9, 17), 16)])
def test_the_last_of_some_weekly_rows_covers_a_week_too(tmp_path, days, covered):
    rows = (f"2026-11-{day:02},gpt-4o,10,0,2500" for day in days)
    bill = bill_of(tmp_path, "date,model,input_tokens,output_tokens,usd", *rows)
    assert bill["monthly_usd"] == pytest.approx(2500 * len(days) * 730 / 24 / covered)
