import json
from itertools import permutations

import pytest

from tests.router.bills.test_exports import BILLS
from tests.support.cli import run, run_json
from tests.support.worlds import Stream, World

START_S, DAY_S = 1_794_787_200, 86_400
GPT = "gpt-4o-2024-08-06"


def usage(**changes):
    counts = {"num_model_requests": 1000, "input_tokens": 2_000_000, "output_tokens": 500_000}
    return {"model": GPT} | counts | changes


def cost(usd, item=f"{GPT}, input", **changes):
    return {"amount": {"value": usd, "currency": "usd"}, "line_item": item} | changes


@pytest.fixture
def page(tmp_path):
    def write(name, days, *results, has_more=False):
        starts = (START_S + day * DAY_S for day in days)
        data = [{"start_time": at_s, "end_time": at_s + DAY_S, "results": results} for at_s in starts]
        (tmp_path / name).write_text(json.dumps({"object": "page", "data": data, "has_more": has_more}))
        return tmp_path / name

    return write


def test_usage_and_costs_are_joined_in_any_order(page):
    files = (
        page("usage.json", range(7), usage()),
        page("costs.json", range(7), cost(8), cost(1, "web search")),
    )
    for order in permutations(files):
        bill = run_json("bill", *order)
        line, fees = bill["lines"]
        assert (line["requests"], line["input_tokens"], line["usd"], fees["usd"]) == (7000, 14e6, 56, 7)
        assert bill["monthly_usd"] == pytest.approx(9 * 365 / 12) and not bill["warnings"]


@pytest.mark.parametrize(
    ("names", "usd"),
    [
        (("openai-usage.json", "openai-costs.csv"), 96.018686),
        (("anthropic-usage.json", "anthropic-cost.csv"), 50.09),
        (("anthropic-usage.csv", "anthropic-cost.json"), 59.16120185),
    ],
)
def test_the_cost_export_is_the_bill_whatever_it_calls_the_model(names, usd):
    bill = run_json("bill", *(BILLS / name for name in names))
    assert bill["usd"] == pytest.approx(usd) and len(bill["lines"]) == 3
    assert any("charges nothing on some days" in warning for warning in bill["warnings"])


def test_costs_that_name_no_model_are_shared_by_list_price(page):
    both = page("usage.json", range(7), usage(), usage(model="gpt-4o-mini"))
    lines = run_json("bill", both, page("costs.json", range(7), cost(5.3, None)))["lines"]
    assert [line["usd"] for line in lines] == pytest.approx([7 * 5, 7 * 0.3])


def test_days_that_only_the_usage_covers_stay_at_list_price(page):
    (line,) = run_json("bill", page("u.json", range(7), usage()), page("c.json", range(3), cost(8)))["lines"]
    assert (line["usd"], line["usd_source"]) == (pytest.approx(3 * 8 + 4 * 10), "both")


def test_overlapping_downloads_count_once_and_the_fuller_day_wins(page):
    early, late = (
        page("early.json", range(5), usage()),
        page("late.json", range(3, 9), usage(output_tokens=600_000)),
    )
    bill = run_json("bill", early, late, early)
    assert (bill["lines"][0]["requests"], bill["lines"][0]["output_tokens"]) == (
        9000,
        3 * 500_000 + 6 * 600_000,
    )
    assert any("early.json overlaps" in each and "late.json on 2 days" in each for each in bill["warnings"])


def test_two_projects_on_the_same_days_are_added(page):
    files = (page(f"{name}.json", range(7), usage(project_id=name)) for name in ("proj_a", "proj_b"))
    bill = run_json("bill", *files)
    assert [part["requests"] for part in bill["projects"]] == [7000, 7000] and not bill["warnings"]


def test_a_log_of_traffic_that_the_provider_also_exports_adds_nothing():
    alone = run_json("bill", BILLS / "openai-usage.json")["lines"]
    both = run_json("bill", BILLS / "litellm-spend-logs.json", BILLS / "openai-usage.json")
    assert [line for line in both["lines"] if line["provider"] == "openai"] == alone
    assert any("overlaps" in warning for warning in both["warnings"])


def test_calls_in_two_logs_are_told_apart_by_their_ids(tmp_path):
    header, *rows = (BILLS / "openrouter-activity.csv").read_text().splitlines()
    (tmp_path / "a.csv").write_text("\n".join([header, *rows[:3]]))
    (tmp_path / "b.csv").write_text("\n".join([header, *rows[2:], rows[0].replace("gen-", "other-")]))
    bill = run_json("bill", tmp_path / "a.csv", tmp_path / "b.csv")
    assert sum(line["requests"] for line in bill["lines"]) == 6 and "1 of its calls" in bill["warnings"][0]


def test_missing_pages_are_named(page):
    first, second = (
        page("1.json", range(7), usage(), has_more=True),
        page("2.json", range(7, 14), usage(), has_more=True),
    )
    third = page("3.json", range(14, 21), usage())
    assert "has_more, so the pages after 2026-11-22" in run_json("bill", first)["warnings"][0]
    assert not run_json("bill", third, first, second)["warnings"]
    gapped = run_json("bill", first, third)
    assert "2026-11-23 to 2026-11-29" in gapped["warnings"][0]
    assert gapped["monthly_usd"] == pytest.approx(10 * 365 / 12)


def test_pages_that_were_joined_into_one_file_are_all_read(page, tmp_path):
    pages = page("1.json", range(7), usage(), has_more=True), page("2.json", range(7, 14), usage())
    (tmp_path / "all.jsonl").write_text("\n".join(each.read_text() for each in pages))
    bill = run_json("bill", tmp_path / "all.jsonl")
    assert bill["lines"][0]["requests"] == 14_000 and not bill["warnings"]


def test_missing_numbered_pages_are_named(tmp_path):
    document = json.loads((BILLS / "litellm-spend-logs.json").read_text()) | {"page": 2, "total_pages": 3}
    (tmp_path / "logs.json").write_text(json.dumps(document))
    assert "2 pages (1, 3)" in run_json("bill", tmp_path / "logs.json")["warnings"][0]


def test_the_ledger_gives_what_was_served_and_not_the_copies(tmp_path):
    world = World(tmp_path).add(Stream(140, days=14, paired=0.5))
    bill = run_json("bill", "--config", world.settings.path)
    assert run_json("bill", world.settings.ledger)["lines"][0]["requests"] == 140
    assert [line["requests"] for line in bill["lines"]] == [140]
    assert bill["usd"] == pytest.approx(world.verdict().spend.served_usd)


def test_the_screen_leads_with_the_total_and_fits_80_columns():
    result = run("bill", BILLS / "openai-costs.csv", BILLS / "focus.csv", env={"COLUMNS": "80"})
    *lines, command = result.stdout.splitlines()
    assert command.startswith("breakeven plan --bill ")
    assert "you spent $117" in lines[0] and max(map(len, lines)) <= 80
    assert "proj_demo (openai)" in result.stdout and "cloud services (1)" in " ".join(result.stdout.split())
