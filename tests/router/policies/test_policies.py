"""The policies' choices, without a server."""

import asyncio
import time
from collections import Counter, defaultdict

import pytest

from models.errors import InputError
from models.serving.capacity.admission import InFlight, Limits
from router.attempts.task import Task
from router.policies import POLICIES
from router.policies import candidate as candidate_module
from router.policies.evidence import AdmissionLimits, PolicyEvidence, TagStanding
from router.protocols.request import request_from
from tests.support.configs import settings_from
from tests.support.experiments import config
from tests.support.servers.router import chat_body

ROOMS = {"trial": AdmissionLimits(Limits(requests=4), "a test")}


def policy_of(folder, *, trial=None, top=None, **experiment):
    document = config(**experiment) | (top or {})
    document["endpoints"]["trial"] |= trial or {}
    document["endpoints"]["hosted"] = document["endpoints"]["api"] | {"model": "open"}
    settings = settings_from(folder, document)
    return POLICIES[experiment["policy"]](settings, "support", defaultdict(InFlight))


def task(body=None, **fields):
    return Task(request_from(body or chat_body()), "live", "support", **fields)


def routes(policy, count=1, **fields):
    return [policy.choose(task(**fields))[:2] for _ in range(count)]


def proven(usd=0, ago_s=0):
    return TagStanding("proven", usd, 0, time.time() - ago_s)


def test_a_canary_is_sticky_takes_its_share_and_ignores_the_draw_of_pairs(tmp_path):
    policy = policy_of(tmp_path, policy="canary", canary_share=0.2, candidates=["trial", "hosted"])
    wider = policy_of(tmp_path, policy="canary", canary_share=0.5, candidates=["trial", "hosted"])
    arms = Counter()
    for number in range(4000):
        first, later = task(conversation=str(number)), task(chat_body("And?"), conversation=str(number))
        first.draw_pair(0.2, "conversation")
        arm = policy.choose(first).endpoint
        assert policy.choose(later).endpoint == arm
        assert arm in ("api", wider.choose(later).endpoint)
        arms[arm, first.paired] += 1
    for arm in ("trial", "hosted"):
        assert (arms[arm, True], arms[arm, False]) == (pytest.approx(80, abs=30), pytest.approx(320, abs=60))


IMAGE = [{"type": "image_url", "image_url": {"url": "data:image/png;base64,AA=="}}]


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        (chat_body("word " * 1000), "too_long"),
        (chat_body(max_tokens=1000), "too_long"),
        (chat_body(IMAGE, max_tokens=1), "lacks_images"),
        (chat_body(store=True), "provider_state"),
        ({"input": "Hello"}, "provider_state"),
        ({"input": "Hello", "store": False, "previous_response_id": "resp_1"}, "provider_state"),
        ({"input": "Hello", "store": False}, "canary"),
    ],
)
def test_what_a_candidate_cannot_take_goes_to_the_baseline_and_keeps_its_arm(tmp_path, body, reason):
    limited = {"max_context_tokens": 1000, "lacks": ["images"]}
    route = policy_of(tmp_path, trial=limited, policy="canary", canary_share=1).choose(task(body))
    assert (route.reason, route.canary_arm) == (reason, "trial")
    assert route.endpoint == ("trial" if reason == "canary" else "api")


def test_overflow_goes_by_fresh_evidence_only(tmp_path):
    policy, now = policy_of(tmp_path, policy="overflow"), time.time()
    assert routes(policy) == [("api", "no_evidence")]
    policy.take_reading(PolicyEvidence(read_at=now - 600, capacities=ROOMS))
    assert routes(policy) == [("api", "stale_evidence")]
    policy.take_reading(PolicyEvidence(read_at=now - 3))
    assert routes(policy) == [("api", "no_capacity")]
    policy.take_reading(PolicyEvidence(read_at=now - 2, capacities=ROOMS))
    assert routes(policy, 5) == [("trial", "within_capacity")] * 4 + [("api", "overflow")]
    policy.take_reading(PolicyEvidence(read_at=now, error="the disk is gone"))
    policy.take_reading(PolicyEvidence(read_at=now - 1, capacities=ROOMS))
    assert routes(policy) == [("api", "no_evidence")]


def test_each_process_takes_its_share_of_all_replicas(tmp_path):
    top = {"server": {"workers": 2, "routers": 2}, "costs": {"running": {"nvswitch": {"replicas": 3}}}}
    policy = policy_of(tmp_path, top=top, policy="overflow")
    policy.take_reading(PolicyEvidence(read_at=time.time(), capacities=ROOMS))
    assert routes(policy, 9).count(("trial", "within_capacity")) == 3


def test_overflow_fills_candidates_in_order(tmp_path):
    limits = {"trial": {"tokens": 2000}, "hosted": {"requests": 1}}
    both = ["trial", "hosted"]
    policy = policy_of(
        tmp_path, policy="overflow", candidates=both[::-1], serve_from=both, max_in_flight=limits
    )
    chosen = routes(policy, 4, body=chat_body("word " * 800))
    assert [endpoint for endpoint, _ in chosen] == ["trial", "trial", "hosted", "api"]


def test_a_shadow_call_waits_for_room_and_then_goes_before_clients(tmp_path, monkeypatch):
    monkeypatch.setattr(candidate_module, "SHADOW_DEFERS_S", 0)
    policy = policy_of(tmp_path, policy="overflow", max_in_flight={"trial": {"requests": 1}})

    async def play():
        client = policy.choose(task()).admission
        shadow = asyncio.create_task(policy.candidates["trial"].admit_shadow(task().request))
        await asyncio.sleep(0)
        assert not shadow.done()
        client.leave(None)
        assert routes(policy) == [("api", "overflow")]
        admission = await shadow
        assert routes(policy) == [("api", "overflow")]
        admission.leave(None)
        assert routes(policy) == [("trial", "within_capacity")]

    asyncio.run(play())


def test_cheapest_takes_the_cheapest_with_room_and_needs_every_tag_proven(tmp_path):
    policy = policy_of(tmp_path, policy="cheapest", candidates=["hosted", "trial"])
    standings = {
        "easy": {"hosted": proven(0.001), "trial": proven()},
        "hard": {"hosted": TagStanding("worse"), "trial": TagStanding("withdrawn")},
        "old": {"hosted": proven(ago_s=4000), "trial": proven(ago_s=4000)},
    }
    policy.take_reading(PolicyEvidence(read_at=time.time(), capacities=ROOMS, standings=standings))
    assert routes(policy, tags=["easy", "hard"]) == [("api", "worse")]
    assert routes(policy, tags=["easy", "new"]) == routes(policy) == [("api", "unproven")]
    assert routes(policy, tags=["old"]) == [("api", "proof_expired")]
    assert routes(policy, 5, tags=["easy"]) == [("trial", "cheapest")] * 4 + [("hosted", "cheapest")]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"policy": "canary", "serve_from": ["trail"]}, "serve_from names 'trail'.*trial"),
        ({"policy": "overflow", "max_in_flight": {"api": {"requests": 1}}}, "not one of its candidates"),
        ({"policy": "overflow", "max_in_flight": {"trial": {}}}, "requests, tokens or both"),
        ({"policy": "overflow", "candidates": []}, "nobody to route to"),
        ({"policy": "cheapest", "sample": 0}, "would not see quality fall"),
        ({"policy": "canary", "canary_share": 5}, "canary_share"),
    ],
)
def test_a_policy_that_cannot_work_is_refused(tmp_path, keys, message):
    with pytest.raises(InputError, match=message):
        policy_of(tmp_path, **keys)
