"""The SQL that reprices a ledger agrees with the meter."""

import json
import random
from datetime import UTC, datetime, time, timedelta

import pytest

from models.economics.prices.billed_usage import COUNTS
from models.economics.prices.price import unix_time
from router.attempts.attempt import Attempt
from router.attempts.task import Task
from router.protocols.request import Request
from router.protocols.usage import Usage
from router.rollup.calls import open_calls
from tests.support.configs import settings_from
from tests.support.experiments import config, served
from tests.support.ledgers import task, write_rows
from tests.support.outside import REPOSITORY

TODAY = datetime.now(UTC).date()
LONG = [{"above_input_tokens": 20_000, "input": 2.5, "output": 15}]
OWN = {"input": 1.25, "cached_input": 0.125, "output": 10, "reasoning": 12, "tiers": LONG, "discount": 0.1}
VARIANTS = [
    {"service_tier": "it's", "input": 9, "output": 9},
    {"hours_utc": ["22:30", "06:00"], "input": 0.5, "output": 5, "audio_input": 7},
    {"service_tier": "flex", "since": str(TODAY - timedelta(9)), "input": 0.6, "output": 5, "tiers": LONG},
    {"since": str(TODAY + timedelta(9)), "input": 100, "output": 100},
]
TERMS = {
    "bare": {"price": {"input": 2, "output": 10}},
    "batched": {"price": OWN | {"batch_discount": 0.5}},
    "own": {"price": OWN | {"variants": VARIANTS, "per_request": 0.005, "region_factor": 1.2}},
    "claude": {"provider": "anthropic", "model": "claude-sonnet-4-5", "discount": 0.2},
    "gpt": {"provider": "openai", "model": "gpt-5.6-sol"},
    "deepseek": {"provider": "deepseek", "model": "deepseek-v4-pro"},
}
TIERS = ("standard", "standard", "standard", "flex", "batch", "priority", "fast", "it's", "unheard-of")


def _settings(folder, endpoints):
    document = config()
    document["endpoints"] |= {
        n: {"base_url": "http://127.0.0.1:1/v1", "model": "m"} | e for n, e in endpoints.items()
    }
    return settings_from(folder, document)


def _repriced(settings):
    with open_calls(settings) as calls:
        ids = f"SELECT task_id AS id, hash(task_id) AS task FROM {calls.ledger.relation('tasks')}"
        return {row["id"]: row for row in calls.rows(f"FROM calls JOIN ({ids}) USING (task)")}


def test_any_call_is_repriced_as_it_was_metered(tmp_path):
    settings, draw, rows, costs = _settings(tmp_path, TERMS), random.Random(0), [], {}
    prices = {name: settings.endpoints[name].resolved_price() for name in TERMS}
    for _ in range(1500):
        endpoint = draw.choice(list(TERMS))
        parts = {name: draw.randrange(3000) for name in COUNTS[2:] if draw.random() < 0.06}
        usage = Usage(draw.choice([0, 20_000, draw.randrange(400_000)]), draw.randrange(9000), **parts)
        usage.billing_tier, usage.region = draw.choice(TIERS), draw.choice([None, None, None, "us"])
        at_s = unix_time(TODAY, time()) + draw.choice([draw.uniform(0, 86_399), 1800 * draw.randrange(48)])
        asked = Task(Request("chat", {}), "live", "support", started_at=at_s)
        attempt = Attempt.of(asked, endpoint, "served")
        attempt.meter(usage, prices[endpoint], at_s)
        rows += [task(asked.task_id, experiment="support", started_at=at_s), attempt.row]
        costs[asked.task_id] = attempt.row, prices[endpoint].charge(usage, at_s)
    write_rows(settings, rows)
    calls = _repriced(settings)
    assert 300 < sum(row.cost_usd is None for row, _ in costs.values()) < 1200
    for task_id, (row, cost) in costs.items():
        call = calls[task_id]
        assert (call["cost_low_usd"], call["cost_usd"], call["cost_high_usd"]) == pytest.approx(cost[:3])
        if row.cost_usd is None:
            assert (row.cost_low_usd, row.cost_high_usd) == (cost.low_usd, cost.high_usd)
            assert call["missing_rate"] in cost.missing
        else:
            assert call["cost_low_usd"] == call["cost_high_usd"] == pytest.approx(row.cost_usd)


def _usage(name):
    document = json.loads((REPOSITORY / "tests" / "fixtures" / "wire" / f"{name}.json").read_text())
    return json.dumps(document.get("usage", document))


def test_rows_without_the_newer_columns_are_repriced_from_what_the_provider_reported(tmp_path):
    claude, plain = {"provider": "anthropic", "model": "claude-sonnet-4-5"}, '{"prompt_tokens":1000}'
    cases = {
        "total": (claude, _usage("cache-reads-only-in-the-total"), (20_000, 20_050), None, 0.00795),
        "hour": (claude, _usage("hour-long-cache-write"), (40_100, 200), None, 0.2433),
        "audio": (
            {"provider": "openai", "model": "gpt-audio"},
            _usage("audio-priced-as-text"),
            (40, 1000),
            None,
            0.0533,
        ),
        "flex": ({"provider": "openai", "model": "gpt-5"}, plain, (1000, 100), "flex", 0.001125),
        "default": ({"provider": "openai", "model": "gpt-5"}, plain, (1000, 100), "default", 0.00225),
    }
    settings = _settings(tmp_path, {name: terms for name, (terms, *_) in cases.items()})
    for name, (_, usage, (read, wrote), tier, _) in cases.items():
        stored = {"input_tokens": read, "output_tokens": wrote, "usage_json": usage, "service_tier": tier}
        write_rows(settings, served(name, api=stored | {"endpoint": name, "cost_usd": 9}))
    calls = _repriced(settings)
    for name, (*_, usd) in cases.items():
        assert (calls[name]["cost_low_usd"], calls[name]["cost_high_usd"]) == pytest.approx((usd, usd)), name
