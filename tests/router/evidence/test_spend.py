"""Dollars that a verdict must not miss: announced changes, fees, gateways' retries and other models."""

from datetime import UTC, datetime, timedelta

import pytest

from router.rollup.calls import open_calls
from tests.support.cli import run_json
from tests.support.configs import settings_from
from tests.support.experiments import MODEL, config
from tests.support.ledgers import attempt, grading, query, task, write_rows
from tests.support.outside import REPOSITORY
from tests.support.worlds import PRICE, Stream, World


def test_an_announced_change_and_a_fee_for_each_request_are_charged_over_the_term(tmp_path):
    world = World(tmp_path).add(Stream(200))
    world.document["costs"] |= {"term_years": 4, "lead_time_months": 0, "discount_rate": 0}

    def monthly_usd(**changes):
        world.document["endpoints"]["api"]["price"] = PRICE | changes
        return next(each for each in world.verdict().options if each.id == "api").monthly_usd

    doubled = {name: 2 * rate for name, rate in PRICE.items()}
    in_a_year = datetime.now(UTC).date() + timedelta(365)
    changed = monthly_usd(variants=[doubled | {"since": in_a_year}], per_request=10)
    # A task costs $50 before its fee, and $100 in the last three of the four years.
    assert changed / monthly_usd() == pytest.approx((60 + 3 * 110) / 4 / 50)


def test_unmatched_spend_is_shown_by_model(tmp_path):
    world = World(tmp_path).add(Stream(50))
    world.document["endpoints"]["api"]["provider"] = "openai"
    rows, usage = [], {"input_tokens": 10**6, "output_tokens": 0}
    for number, (model, usd) in enumerate(
        [("gpt-4o", 2.5), ("gpt-4o", None), ("own", None), ("gpt-4o-mini", None)]
    ):
        rows += [task(f"u{number}", requested_model=model), attempt(f"u{number}", cost_usd=usd, **usage)]
    write_rows(world.settings, rows)
    decision = world.verdict()
    found = [(each.model, each.requests, each.usd) for each in decision.spend.unmatched]
    assert found == [("gpt-4o", 2, 5), ("gpt-4o-mini", 1, pytest.approx(0.15)), ("own", 1, None)]
    [warning] = [each.text for each in decision.warnings if each.code == "unmatched"]
    assert (
        "gpt-4o (2 requests, $5.00), gpt-4o-mini (1 request, $0.15), own (1 request, cost unknown)" in warning
    )


def test_a_retry_that_a_gateway_reports_later_replaces_the_failure(tmp_path):
    settings, logged = settings_from(tmp_path, config()), {"recorded": True, "in_pair": True}
    failure = attempt("t", attempt_id="first", outcome="error", http_status=429, **logged)
    write_rows(settings, [task("t", origin="observed"), failure], sealed=True)
    write_rows(settings, [attempt("t", retry=1, **logged), grading("t")])
    assert query(settings, "SELECT retry, accepted FROM attempts WHERE final") == [
        {"retry": 1, "accepted": True}
    ]
    with open_calls(settings) as calls:
        rows = calls.rows("SELECT replied, accepted, throttled FROM calls ORDER BY replied")
    assert [tuple(row.values()) for row in rows] == [(False, None, True), (True, True, False)]


def test_a_plan_prices_each_hour_at_its_own_rate():
    usage = REPOSITORY / "tests" / "fixtures" / "wire" / "peak-hours.csv"
    narrow = ("--model", MODEL, "--system", "vera-rubin-nvl72", "--max-gpus", 1)
    plan = run_json("plan", *narrow, "--workload", usage, "--api-model", "deepseek-v4-pro")
    monthly_usd = plan["api_usd_per_request"] * plan["requests_per_day"] * 365 / 12
    assert monthly_usd == pytest.approx(21_800, abs=100)
