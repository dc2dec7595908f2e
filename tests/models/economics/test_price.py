import datetime

import numpy as np
import pytest

from models.economics.arrivals import Arrivals, Tokens
from models.economics.price_over_time import time_of_day_factor
from models.economics.prices.billed_usage import BilledUsage
from models.economics.prices.price import Price, Tier, unix_time
from models.economics.prices.price_list import hosted_prices, listed_price, provider_at, same_weights
from models.errors import InputError

TODAY = datetime.date(2026, 11, 25)
LLAMA = "meta-llama/Llama-3.3-70B-Instruct"


def test_cached_tokens_are_charged_once():
    price = Price(input=1.25, cached_input=0.625, output=10)
    assert price.cost_usd(262_960, 1744, cached_tokens=257_955) == pytest.approx(0.184918125)


def test_each_bucket_has_its_own_rate():
    price = Price(input=3, cached_input=0.3, cache_write=3.75, output=15, reasoning=20)
    expected = (500 * 3 + 300 * 0.3 + 200 * 3.75 + 60 * 15 + 40 * 20) / 1e6
    assert price.cost_usd(1000, 100, 300, 200, 40) == pytest.approx(expected)


def test_a_long_prompt_moves_every_token_to_its_tier():
    tiers = (
        Tier(above_input_tokens=100, input=2, output=20),
        Tier(above_input_tokens=200, input=4, output=40),
    )
    price = Price(input=1, output=10, tiers=tiers)
    costs = [price.cost_usd(tokens, 10) * 1e6 for tokens in (0, 100, 101, 201)]
    assert costs == pytest.approx([100, 200, 402, 1204])


def test_discounts_multiply():
    price = Price(input=1, output=4, discount=0.2, batch_discount=0.5)
    assert price.cost_usd(1e6, 1e6) == pytest.approx(2)


@pytest.mark.parametrize(
    ("provider", "model", "input_tokens"),
    [("openai", "gpt-4o-mini-2024-07-18", 5000), ("anthropic", "claude-sonnet-4-5", 250_000)],
)
def test_a_resolved_price_charges_what_the_library_does(provider, model, input_tokens):
    from genai_prices import Usage, calc_price

    usage = Usage(input_tokens=input_tokens, cache_read_tokens=1000, output_tokens=700)
    noon = datetime.datetime.combine(TODAY, datetime.time(12), datetime.UTC)
    theirs = calc_price(usage, model, provider_id=provider, genai_request_timestamp=noon).total_price
    price = listed_price(provider, model, TODAY)
    assert price.cost_usd(input_tokens, 700, cached_tokens=1000) == pytest.approx(float(theirs))
    assert price.date <= TODAY
    assert provider in price.source


def test_batch_and_negotiated_terms_lower_a_listed_price():
    standard = listed_price("openai", "gpt-4o-mini", TODAY).cost_usd(1000, 1000)
    better = listed_price("openai", "gpt-4o-mini", TODAY, discount=0.1, batch=True)
    assert better.cost_usd(1000, 1000) == pytest.approx(standard * 0.5 * 0.9)


@pytest.mark.parametrize(
    ("provider", "model", "batch", "message"),
    [
        ("anthropic", "claude-sonnet-4-5x", False, "Did you mean 'claude-sonnet-4-5'"),
        ("deepseek", "deepseek-chat-v9", False, "lists no price"),
        ("opnai", "gpt-4o", False, "Did you mean 'openai'"),
        ("openai", LLAMA, False, "give the price yourself"),
        ("cerebras", "llama-3.3-70b", True, "no batch price"),
    ],
)
def test_a_price_that_is_not_listed_is_refused(provider, model, batch, message):
    with pytest.raises(InputError, match=message):
        listed_price(provider, model, TODAY, batch=batch)


def test_hosts_of_the_same_weights_are_found_without_their_free_tiers():
    hosts = hosted_prices(LLAMA, TODAY)
    assert {"together", "groq"} <= set(hosts)
    assert all(price.input > 0 for price in hosts.values())
    assert hosted_prices("acme/private-70b", TODAY) == {}


def test_weights_are_matched_across_hosts_spellings():
    assert same_weights(LLAMA, "accounts/fireworks/models/llama-v3p3-70b-instruct")
    assert same_weights(LLAMA, "meta-llama/Meta-Llama-3.3-70B-Instruct-Turbo")
    assert not same_weights(LLAMA, "meta-llama/Llama-3.1-70B-Instruct")


def test_a_provider_is_known_by_its_address():
    assert provider_at("https://api.openai.com/v1") == "openai"
    assert provider_at("http://127.0.0.1:8000/v1") is None


@pytest.mark.parametrize(
    ("extra", "missing", "low", "high"),
    [
        ({"cached_input_tokens": 950_000}, "cached_input", 0.1, 2),
        ({"cache_write_tokens": 10**6, "cache_write_1h_tokens": 10**6}, "cache_write_1h", 2, 4),
        ({"web_searches": 10}, "per_web_search", 2, 2.35),
        ({"billing_tier": "flex"}, "variants", 1, 2),
        ({"region": "us"}, "region_factor", 2, 2.2),
    ],
)
def test_a_cost_that_needs_a_missing_rate_is_unknown_and_bounded(extra, missing, low, high):
    cost = Price(input=2, output=10).charge(BilledUsage(10**6, 0, **extra))
    assert (cost.usd, cost.missing) == (None, (missing,))
    assert (cost.low_usd, cost.high_usd) == pytest.approx((low, high))


def test_a_pinned_region_and_fast_mode_multiply_the_tokens_but_not_the_searches():
    usage = BilledUsage(10**6, 0, web_searches=100, billing_tier="fast", region="us")
    assert listed_price("anthropic", "claude-opus-5", TODAY).charge(usage).usd == pytest.approx(
        5 * 2 * 1.1 + 1
    )


@pytest.mark.parametrize(
    ("model", "input_rate"),
    [
        ("us.anthropic.claude-sonnet-4-5-20250929-v1:0", 3.3),
        ("global.anthropic.claude-sonnet-4-5-20250929-v1:0", 3),
        ("arn:aws:bedrock:eu-west-1:1:inference-profile/eu.anthropic.claude-sonnet-4-5-20250929-v1:0", 3.3),
        ("eu.amazon.nova-pro-v1:0", 0.8),
        ("us.meta.llama3-3-70b-instruct-v1:0", 0.72),
    ],
)
def test_a_regional_id_has_its_regions_price(model, input_rate):
    assert listed_price("aws", model, TODAY).input == input_rate


def test_a_fine_tuned_model_has_the_price_of_its_kind():
    assert listed_price("openai", "ft:gpt-4o-mini-2024-07-18:acme::abc", TODAY).input == 0.3


def test_a_change_that_has_come_is_todays_price_and_earlier_calls_keep_the_old_one():
    price = Price(input=1, output=1, variants=[{"since": TODAY, "input": 2, "output": 2}]).as_of(TODAY)
    yesterday = unix_time(TODAY - datetime.timedelta(1))
    assert (price.cost_usd(1e6, 0), price.charge(BilledUsage(1e6, 0), yesterday).usd) == pytest.approx((2, 1))


def test_each_hour_of_the_traffic_pays_its_own_rate():
    price = Price(input=1, output=1, variants=[{"hours_utc": ["23:30", "06:00"], "input": 3, "output": 3}])
    starts_s = unix_time(TODAY) + 3600 * np.array([0.0, 11, 13])
    hourly = Arrivals(3600, starts_s, np.array([2.0, 1, 1]))
    tokens = Tokens(1, 100, 0, 10)
    assert time_of_day_factor(price, tokens, hourly) == pytest.approx((2 * 1 + 2 + 3) / 4)
    assert time_of_day_factor(price, tokens, None) == pytest.approx(1 + 2 * 6.5 / 24)
