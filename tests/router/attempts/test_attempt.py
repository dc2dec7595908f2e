"""What a call is booked at when its token totals do not tell the whole cost."""

from datetime import date

import pytest

from models.economics.prices.price_list import find_price, prices_by_model
from router.attempts.prices import as_the_client_asked, look_up_prices
from router.attempts.recorded import RecordedReply
from router.attempts.task import Task
from router.protocols.dialects import read_reply
from router.protocols.request import Request
from router.rollup.calls import open_calls
from tests.support.configs import settings_from
from tests.support.ledgers import task, write_rows

SONNET, OPUS = "claude-sonnet-4-5", "claude-opus-4-6"


def booked(folder, provider, api, body, reply):
    """Return the least and the most that the call cost, which the meter and a verdict must agree on."""
    endpoint = {"base_url": "http://127.0.0.1:1/v1", "provider": provider, "model": body["model"]}
    document = {"endpoints": {"api": endpoint}, "experiments": {"support": {"baseline": "api"}}}
    settings = settings_from(folder, document)
    prices, asked = look_up_prices(settings, ["api"]), Task(Request(api, body), "live", "support")
    target = as_the_client_asked(asked, settings.endpoints["api"], prices.own["api"], prices.listed["api"])
    row = RecordedReply(read_reply(api, reply)).attempt(asked, "api", target).row
    ends = (row.cost_low_usd, row.cost_high_usd) if row.cost_usd is None else (row.cost_usd, row.cost_usd)
    write_rows(settings, [task(asked.task_id, experiment="support", started_at=asked.started_at), row])
    with open_calls(settings) as calls:
        repriced = calls.row("FROM calls")
    assert (repriced["cost_low_usd"], repriced["cost_high_usd"]) == pytest.approx(ends)
    assert (repriced["missing_rate"] is None) == (row.cost_usd is not None)
    return ends


def step(kind, input_tokens, output_tokens, model=None):
    return {"type": kind, "model": model, "input_tokens": input_tokens, "output_tokens": output_tokens}


def advised(kind, model):
    return [step("message", 1000, 100), step(kind, 20_000, 2000, model), step("message", 1000, 400)]


@pytest.mark.parametrize(
    ("iterations", "low", "high"),
    [
        ([step("message", 2000, 500, SONNET)], 0.0135, 0.0135),
        (advised("advisor_message", OPUS), 0.1635, 0.1635),
        (advised("advisor_message", "claude-unlisted"), 0.0135 + 0.09 * 0.02, 0.0135 + 0.09 * 50),
        (advised("unheard_of", OPUS), 0.0135, 0.1635),
        ([step("fallback_message", 2000, 500, OPUS)], 0.0225, 0.0225),
        ([step("message", 2000, 0, SONNET), step("fallback_message", 2000, 500, OPUS)], 0.0225, 0.0285),
    ],
)
def test_another_models_work_is_priced_at_its_own_rates_or_bounded(tmp_path, iterations, low, high):
    reply = {"content": [], "usage": {"input_tokens": 2000, "output_tokens": 500, "iterations": iterations}}
    assert booked(tmp_path, "anthropic", "messages", {"model": SONNET}, reply) == pytest.approx((low, high))


def test_only_a_search_has_a_fee_and_not_opening_or_reading_a_page(tmp_path):
    actions = [{"type": "search"}, None, {"type": "open_page"}, {"type": "find_in_page"}]
    reply = {
        "output": [{"type": "web_search_call", "action": each} for each in actions],
        "usage": {"input_tokens": 0, "output_tokens": 1000},
    }
    assert booked(tmp_path, "openai", "responses", {"model": "gpt-5"}, reply) == pytest.approx((0.03, 0.03))


@pytest.mark.parametrize(
    ("model", "counted", "low", "high"),
    [
        ("gpt-4o-mini-search-preview", {}, 0.0106, 0.0106),
        ("gpt-4o-mini-search-preview", {"num_search_queries": 0}, 0.0006, 0.0006),
        ("gpt-4o-search-preview", {}, 0.01, 0.045),
    ],
)
def test_a_chat_call_to_a_search_model_pays_for_a_search(tmp_path, model, counted, low, high):
    usage = {"prompt_tokens": 0, "completion_tokens": 1000} | counted
    reply = {"choices": [{"message": {"content": "Rain."}}], "usage": usage}
    body = {"model": model, "web_search_options": {}}
    assert booked(tmp_path, "openai", "chat", body, reply) == pytest.approx((low, high))


def test_a_fine_tune_never_has_its_base_models_price():
    listed = prices_by_model("openai", date(2026, 9, 1))
    assert find_price(listed, "ft:gpt-4o-mini-2024-07-18:acme::abc").input == 0.3
    assert find_price({"gpt-4o-mini": listed["gpt-4o-mini"]}, "ft:gpt-4o-mini:acme::abc") is None
