"""Which vendor gets a request that no experiment takes."""

from itertools import permutations

import pytest

from router.attempts.prices import look_up_prices
from router.protocols.dialects import dialect_of_client
from router.proxy.matching import Matcher
from tests.support.configs import settings_from

VENDORS = {
    "anthropic": {"provider": "anthropic", "model": "claude-sonnet-4-5"},
    "openai": {"provider": "openai", "model": "gpt-5"},
    "mistral": {"provider": "mistral", "model": "mistral-large-latest", "protocols": ["chat", "messages"]},
}
FROM_ANTHROPICS_SDK = {b"anthropic-version": b"2023-06-01"}


def matcher_of(folder, names, **server):
    endpoints = {name: VENDORS[name] | {"base_url": f"http://127.0.0.1:1/{name}/v1"} for name in names}
    experiments = {name: {"baseline": name, "match": {"models": [VENDORS[name]["model"]]}} for name in names}
    settings = settings_from(folder, {"server": server, "endpoints": endpoints, "experiments": experiments})
    return Matcher(settings, look_up_prices(settings, list(names)).listed)


def other_route(matcher, path, headers, model=None):
    return matcher.endpoint_for_other_route(headers, model, None, dialect_of_client(path, headers))


@pytest.mark.parametrize("names", list(permutations(VENDORS)), ids="-".join)
def test_the_order_of_the_baselines_does_not_decide_who_sees_a_prompt(tmp_path, names):
    matcher = matcher_of(tmp_path, names)
    vendors = {
        "ft:gpt-4o-mini-2024-07-18:acme::abc": "openai",
        "gpt-4o-mini-2024-07-18.ft-0123": "openai",
        "ft:mistral-small-latest:587a6b29:20240514:7e773925": "mistral",
        "claude-lyric-9": "anthropic",
        "unheard-of": "openai",
    }
    assert {model: matcher.endpoint_for_unmatched(model) for model in vendors} == vendors
    assert other_route(matcher, "/v1/embeddings", {}, "text-embedding-3-small") == "openai"
    for path in ("/v1/moderations", "/v1/vector_stores", "/v1/files", "/v1/models"):
        assert other_route(matcher, path, {}) == "openai"
    for path in ("/v1/files", "/v1/models", "/v1/messages/batches"):
        assert other_route(matcher, path, FROM_ANTHROPICS_SDK) == "anthropic"


def test_a_stated_default_is_the_last_resort_but_takes_no_other_vendors_fine_tune(tmp_path):
    matcher = matcher_of(tmp_path, tuple(VENDORS), default_endpoint="mistral")
    assert {other_route(matcher, "/v1/files", each) for each in ({}, FROM_ANTHROPICS_SDK)} == {"mistral"}
    assert matcher.endpoint_for_unmatched("ft:gpt-4.1-2025-04-14:acme::abc") == "openai"
