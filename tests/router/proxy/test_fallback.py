"""The serving path under a policy that picks the candidate."""

import asyncio

import httpx
import pytest

from router.ledger.journal import open_journal
from router.proxy.worker_config import prepare_config
from router.server.listener import base_url_of, listen
from router.server.worker import Worker
from tests.support.configs import settings_from
from tests.support.ledgers import query
from tests.support.servers.router import PRICE, chat_body, pick, two_arms
from tests.support.servers.upstream import BREAK, HANG, Script, Upstream, delta

OPENING = delta("", role="assistant")
SCRIPTS = {
    "refuses": Script.json({"error": "busy"}, 503),
    "late": Script.stream(OPENING, HANG),
    "dies": Script.stream(OPENING, delta("Ly"), BREAK),
}


async def serve_each(settings, journal, prompts):
    with listen(settings.server) as listener:
        worker, url = (
            Worker(prepare_config(settings), journal, listener),
            f"{base_url_of(listener)}/chat/completions",
        )
        running = asyncio.create_task(worker.run())
        async with httpx.AsyncClient(trust_env=False, timeout=120, headers={"x-mine": "1"}) as client:
            responses = {
                prompt: await client.post(url, json=chat_body(prompt, stream=True)) for prompt in prompts
            }
        worker.drain()
        await running
    return responses


@pytest.fixture(scope="module", params=[0, 1], ids=["unpaired", "paired"])
def served(request, tmp_path_factory):
    scripts = dict(SCRIPTS)
    with Upstream("Paris") as api, Upstream("Lyon") as trial:
        trial.respond = lambda got: (
            scripts.pop(got.json["messages"][0]["content"], None) or trial.ordinary(got)
        )
        canary = {"policy": "canary", "canary_share": 1, "fallback_after_ms": 2000}
        config = two_arms(api, trial, sample=request.param, **canary) | {"server": {"port": 0}}
        config["endpoints"]["trial"]["price"] = PRICE
        settings = settings_from(tmp_path_factory.mktemp("fallback"), config)
        with open_journal(settings, "serve") as journal:
            responses = asyncio.run(serve_each(settings, journal, ["works", *SCRIPTS]))
    assert not any("x-mine" in got.headers for got in trial.received)
    rows = query(
        settings,
        "SELECT attempts.*, served_by, route_reason FROM tasks JOIN attempts USING (task_id) "
        "ORDER BY attempts.started_at",
    )

    def of(prompt):
        response = responses[prompt]
        own = [row for row in rows if row["task_id"] == response.headers["x-breakeven-task"]]
        route = response.headers["x-breakeven-endpoint"], response.headers["x-breakeven-route"]
        assert pick(own[0], "served_by route_reason") == route
        return response, route, own

    return of, bool(request.param)


def test_the_chosen_endpoint_serves_and_the_baseline_completes_a_pair(served):
    of, paired = served
    response, route, rows = of("works")
    assert (route, b"Lyon" in response.content) == (("trial", "canary"), True)
    expected = [("trial", "served", paired), *[("api", "shadow", True)] * paired]
    assert [pick(row, "endpoint role in_pair") for row in rows] == expected


def test_an_error_falls_back_and_makes_no_pair(served):
    of, paired = served
    response, route, rows = of("refuses")
    assert (route, b"Paris" in response.content) == (("api", "fallback_error"), True)
    assert [pick(row, "endpoint role in_pair") for row in rows] == [
        ("trial", "served", paired),
        ("api", "served", paired),
    ]


def test_a_missed_deadline_falls_back_is_costed_and_is_no_rejection(served):
    of, paired = served
    response, route, (late, fallback, *again) = of("late")
    assert (route, response.content.count(OPENING)) == (("api", "fallback_late"), 1)
    assert pick(late, "outcome in_pair accepted") == ("timeout", False, None)
    assert min(late["cost_usd"], fallback["cost_usd"]) > 0
    assert [pick(row, "endpoint role accepted") for row in again] == [("trial", "shadow", True)] * paired


def test_nothing_falls_back_after_the_first_byte(served):
    response, route, rows = served[0]("dies")
    assert route == ("trial", "canary")
    assert response.content.startswith(OPENING + delta("Ly") + b'data: {"error"')
    assert [row["endpoint"] for row in rows if row["role"] == "served"] == ["trial"]
