"""One router for most tests. The header `x-case` picks the experiment, and with it a baseline."""

import ssl

import pytest
import trustme

from tests.support.cli import free_port
from tests.support.servers.router import PRICE, Router
from tests.support.servers.upstream import Upstream

KEYS = {"API_KEY": "api-secret-1", "TRIAL_KEY": "trial-secret-2", "VIP_KEYS": "vip-secret-3, vip-secret-4"}
RENAMED = ("listed", "llama", "llama_pair")


@pytest.fixture(scope="package")
def _upstreams():
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    with Upstream() as api, Upstream() as trial, Upstream(ssl_context=context) as secure:
        yield api, trial, secure, authority


def _endpoints(api, trial, secure):
    priced = {"base_url": api.base_url, "model": "big", "price": PRICE, "api_key_env": "API_KEY"}
    own = {"base_url": trial.base_url, "model": "small", "api_key_env": "TRIAL_KEY"}
    own["protocols"] = ["chat", "completions", "responses"]
    nobody = f"http://127.0.0.1:{free_port()}"
    azure = {"base_url": api.base_url.replace("/v1", "/openai/deployments/chat"), "api_key_header": "api-key"}
    baselines = {
        "api": priced,
        "dear": priced | {"price": {"input": 5, "output": 25}},
        "cached": priced | {"price": {"input": 1.25, "cached_input": 0.625, "output": 10}},
        "listed": {"base_url": api.base_url, "model": "gpt-4o-mini", "provider": "openai"},
        "unpriced": {"base_url": api.base_url, "model": "big"},
        "llama": priced | {"model": "smollm2-135m"},
        "retrying": priced | {"retries": 2},
        "impatient": priced | {"timeout_s": 1},
        "prompt": priced | {"first_token_timeout_s": 0.2},
        "gone": priced | {"base_url": f"{nobody}/v1"},
        "azure": priced | azure | {"query": {"api-version": "2026-01-01"}, "headers": {"x-team": "blue"}},
        "relay": {"base_url": api.base_url, "model": "big", "forward_client_key": True},
        "private": priced | {"base_url": secure.base_url, "ca_file": "ca.pem"},
        "untrusted": priced | {"base_url": secure.base_url},
        "proxied": priced | {"base_url": f"{nobody}/v1", "proxy": api.base_url.removesuffix("/v1")},
    }
    paid, eager = own | {"price": PRICE}, own | {"retries": 1}
    return baselines, {"trial": own, "off": own | {"base_url": f"{nobody}/v1"}, "paid": paid, "eager": eager}


def _experiments(baselines):
    pair = {"baseline": "api", "candidates": ["trial"], "sample": 1, "breaker_failures": 10_000}
    cases = {name: {"baseline": name, "sample": 0} for name in baselines} | {
        "pair": pair | {"checks": [{"kind": "contains"}]},
        "form": pair,
        "llama_pair": pair | {"baseline": "llama"},
        "half": pair | {"sample": 0.5, "sample_by": "conversation"},
        "off": pair | {"candidates": ["off"]},
        "narrow": pair | {"shadow_concurrency": 2, "shadow_backlog": 1},
        "breaker": pair | {"breaker_failures": 2, "breaker_pause_s": 600},
        "budget": pair | {"candidates": ["paid"], "budget_usd": 0.01},
        "canary": pair | {"candidates": ["eager"], "policy": "canary", "canary_share": 1},
        "agree": pair | {"checks": [{"kind": "same_answer"}]},
        "agree_briefly": pair
        | {"checks": [{"kind": "same_answer"}], "breaker_failures": 1, "breaker_pause_s": 600},
    }
    experiments = {
        name: case | {"match": {"headers": {"x-case": name}}, "replace_model": name in RENAMED}
        for name, case in cases.items()
    }
    return experiments | {
        "by_key": {"baseline": "dear", "sample": 0, "match": {"api_key_env": "VIP_KEYS"}},
        "by_model": {"baseline": "api", "sample": 0, "match": {"models": ["big", "alias-*"]}},
    }


@pytest.fixture(scope="package")
def _router(_upstreams, tmp_path_factory):
    api, trial, secure, authority = _upstreams
    folder = tmp_path_factory.mktemp("router")
    authority.cert_pem.write_to_path(folder / "ca.pem")
    baselines, candidates = _endpoints(api, trial, secure)
    config = {
        "server": {"max_body_mib": 1, "shadow_reply_mib": 0.25},
        "storage": {"redact": [r"\d{3}-\d{2}-\d{4}"]},
        "endpoints": baselines | candidates,
        "experiments": _experiments(baselines),
    }
    with Router(folder, config, env=KEYS) as router:
        yield router


@pytest.fixture
def router(_router, api, trial):
    yield _router
    _router.settle()


@pytest.fixture
def api(_upstreams):
    _upstreams[0].reset()
    return _upstreams[0]


@pytest.fixture
def trial(_upstreams):
    _upstreams[1].reset()
    return _upstreams[1]
