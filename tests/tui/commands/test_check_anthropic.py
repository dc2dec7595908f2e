"""`check`, and the judge that it probes, on endpoints whose provider is Anthropic."""

import json

from router.settings.endpoint import Endpoint
from tests.support.agents import message, played, text
from tests.support.cli import run
from tests.support.configs import write_config
from tests.support.grading import judgement
from tests.support.servers.upstream import Script, Upstream

MODEL = "claude-sonnet-4-5"


def anthropic_api(received):
    """Refuse what Anthropic's Messages refuses, and have no other route for prompts."""
    if received.headers.get("x-api-key") != "secret-key" or "anthropic-version" not in received.headers:
        return Script.json({"type": "error", "error": {"message": "no key or version"}}, status=401)
    if received.path == "/v1/models":
        return Script.json({"data": [{"id": f"{MODEL}-20250929", "max_input_tokens": 200_000}]})
    body = received.json
    known = {"model", "messages", "max_tokens", "system", "stream", "tools", "tool_choice", "output_config"}
    if received.path != "/v1/messages" or body.keys() - known or "max_tokens" not in body:
        return Script.json({"type": "error", "error": {"message": "invalid request"}}, status=400)
    if "tools" in body:
        call = {"type": "tool_use", "id": "t", "name": body["tools"][0]["name"], "input": {"city": "Paris"}}
        return played(received, message(call))
    if "system" in body:
        assert "verdict" in body["output_config"]["format"]["schema"]["properties"]
        return played(received, message(text(judgement("reject" if b"= 52" in received.body else "accept"))))
    return played(received, message(text('{"probe": "held"}')))


def statuses(folder, server):
    document = {
        "endpoints": {
            "claude": {
                "base_url": server.base_url,
                "model": MODEL,
                "provider": "anthropic",
                "api_key_env": "KEY",
            }
        },
        "experiments": {"agent": {"baseline": "claude", "checks": [{"kind": "judge", "endpoint": "claude"}]}},
    }
    result = run("check", "--config", write_config(folder, document), "--json", env={"KEY": "secret-key"})
    return {note["probe"]: note["status"] for note in json.loads(result.stdout)["endpoints"]["claude"]}


def test_every_probe_and_the_judge_speak_messages(tmp_path):
    with Upstream() as server:
        server.respond = anthropic_api
        found = statuses(tmp_path, server)
    probes = ("key", "model", "usage", "streaming", "messages", "tools", "schema", "judge", "price")
    assert found == dict.fromkeys(probes, "ok") | {"length": "skipped"}


def test_a_gateway_that_has_only_chat_still_works(tmp_path):
    with Upstream(judgement("accept")) as server:
        missing = Script.json({"error": {"message": "Not found"}}, status=404)
        server.respond = lambda received: (
            missing if "/messages" in received.path else server.ordinary(received)
        )
        found = statuses(tmp_path, server)
    assert (found["key"], found["streaming"], found["messages"]) == ("ok", "ok", "warning")


def test_the_provider_is_all_that_anthropics_own_api_needs():
    own = Endpoint(provider="anthropic", model=MODEL)
    assert (own.base_url, own.api_key_env) == ("https://api.anthropic.com/v1", "ANTHROPIC_API_KEY")
    # Anthropic's key is never sent to another address unless the config names it.
    assert Endpoint(provider="anthropic", model=MODEL, base_url="http://127.0.0.1:1").api_key_env is None
