"""A call costs what genai-prices says, over its models and the dimensions that each of them lists."""

import datetime
import random

import pytest
from genai_prices import Usage as LibraryUsage
from genai_prices.data import providers

from models.economics.prices.billed_usage import BilledUsage, tier_named
from models.economics.prices.listed_rates import price_of

TODAY = datetime.date(2026, 12, 29)
START = datetime.datetime(2026, 6, 1, tzinfo=datetime.UTC)
OPTIONAL = {
    "cache_write_1h_tokens": ("cache_write_1h_mtok", "cache_write_1h_tokens"),
    "audio_output_tokens": ("output_audio_mtok", "output_audio_tokens"),
    "image_output_tokens": ("output_image_mtok", "output_image_tokens"),
    "citation_tokens": ("output_citation_mtok", "output_citation_tokens"),
    "web_searches": ("web_searches_kcount", "web_searches"),
    "file_searches": ("storage_searches_kcount", "storage_searches"),
}


def _draw(draw, listed):
    """Return the same usage in our form and in the library's."""
    scale = draw.choice([100, 10_000, 150_000])
    fresh, read, written, audio, cached_audio, text, reasoning = (draw.randrange(scale) for _ in range(7))
    extra = {name: draw.randrange(50) for name, (key, _) in OPTIONAL.items() if getattr(listed, key)}
    read, written = read + cached_audio, written + extra.get("cache_write_1h_tokens", 0)
    media = sum(extra.get(f"{kind}_tokens", 0) for kind in ("audio_output", "image_output", "citation"))
    ours = BilledUsage(fresh + read + written + audio, text + reasoning + media, read, written, reasoning)
    ours.audio_input_tokens, ours.cached_audio_tokens = audio, cached_audio
    for name, count in extra.items():
        setattr(ours, name, count)
    theirs = LibraryUsage(
        input_tokens=ours.input_tokens,
        output_tokens=ours.output_tokens,
        cache_read_tokens=read,
        cache_write_tokens=written,
        output_reasoning_tokens=reasoning,
        input_audio_tokens=audio + cached_audio,
        cache_audio_read_tokens=cached_audio,
        **{OPTIONAL[name][1]: count for name, count in extra.items()},
    )
    return ours, theirs


def test_a_call_costs_what_the_library_says():
    draw, checked, tiers = random.Random(0), 0, set()
    for provider in providers:
        for model in provider.models:
            varies = bool(model.price_variants) or isinstance(model.prices, list)
            if not (price := price_of(provider, model, TODAY)):
                continue
            for _ in range(6 if varies else 1):
                at = START + datetime.timedelta(days=draw.uniform(0, 300))
                offered = [
                    v.when for v in model.price_variants or () if not v.constraint or v.constraint.active(at)
                ]
                context = draw.choice([{}, *(c for c in offered if not c.keys() & {"route", "search_type"})])
                listed = model.get_prices(at, context)
                if listed.input_mtok is None or listed.output_mtok is None:
                    continue
                ours, theirs = _draw(draw, listed)
                ours.billing_tier = tier_named(next(iter(context.values()), None))
                expected = model.calc_price(
                    theirs, provider, genai_request_timestamp=at, price_context=context
                )
                cost = price.charge(ours, at.timestamp())
                assert cost.usd == pytest.approx(float(expected.total_price)), (
                    provider.id,
                    model.id,
                    at,
                    context,
                )
                checked += 1
                tiers.add(ours.billing_tier)
    assert checked > 3000
    assert tiers >= {"standard", "batch", "flex", "priority", "fast"}
