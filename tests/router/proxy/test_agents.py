"""Agents' traffic through the real router, with the vendors' own clients."""

import json

import anthropic
import httpx
import openai
import pytest

from router.protocols.dialects import MESSAGES
from router.protocols.refusal import RefusalError
from router.proxy.matching import Matcher
from tests.support.agents import (
    BILLING_BLOCK,
    WEATHER_SCHEMA,
    WEATHER_TOOL,
    function_call,
    message,
    message_events,
    messages_body,
    output_text,
    played,
    response,
    text,
    tool_use,
)
from tests.support.cli import free_port
from tests.support.configs import settings_from
from tests.support.routing import route_of
from tests.support.servers.router import PRICE, Router, case, pick
from tests.support.servers.upstream import BREAK, Script, Upstream, completion, delta, event

CLIENT_KEY, VENDOR_KEY = "client-secret-1", "vendor-secret-2"
CLAUDE_PRICE = PRICE | {"cached_input": 0.3, "cache_write": 3.75}
CALL_USD = (100 * 3 + 9000 * 0.3 + 900 * 3.75 + 50 * 15) / 1e6
FUNCTION = {"name": "weather", "parameters": WEATHER_SCHEMA}


def claude_agent(received):
    """Call the tool, and answer once its result has come back."""
    if received.path.startswith("/v1/messages/count_tokens"):
        return Script.json({"input_tokens": 12})
    if received.json["max_tokens"] == 0:
        return Script.json(message(stop_reason="max_tokens"))
    answered = b"tool_result" in received.body
    return played(
        received, message(text("It is sunny.")) if answered else message(text("Looking."), tool_use())
    )


def responses_agent(received):
    reasoning = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "gAAAA"}
    answered = b"function_call_output" in received.body
    return played(
        received, response(output_text("It is sunny.")) if answered else response(reasoning, function_call())
    )


def chat_agent(received):
    call = {
        "index": 0,
        "id": "c",
        "type": "function",
        "function": {"name": "weather", "arguments": '{"city":"Paris"}'},
    }
    answered = any(each["role"] == "tool" for each in received.json["messages"])
    said = {"content": "It is sunny."} if answered else {"tool_calls": [call]}
    finish_reason = "stop" if answered else "tool_calls"
    if received.json.get("stream"):
        ending = event({"choices": [], "usage": completion()["usage"]})
        return Script.stream(delta(role="assistant", **said), delta(finish_reason=finish_reason), ending)
    return Script.json(completion() | {"choices": [{"message": said, "finish_reason": finish_reason}]})


@pytest.fixture(scope="module")
def _servers(tmp_path_factory):
    with Upstream() as gpt, Upstream() as claude, Upstream() as engine:
        vendor = {
            "model": "claude-big",
            "provider": "anthropic",
            "price": CLAUDE_PRICE,
            "api_key_env": "VENDOR",
        }
        own = {"base_url": engine.base_url, "model": "small"}
        pair = {"candidates": ["engine"], "sample": 1, "breaker_failures": 10_000}
        pair["checks"] = [{"kind": "valid_tool_call"}, {"kind": "same_tool_call"}]
        canary = {"baseline": "claude", "policy": "canary", "canary_share": 1, "sample": 0}
        cases = {
            "chat_only": canary | {"candidates": ["engine"]},
            "fluent": canary | {"candidates": ["fluent"]},
            "gone": {"baseline": "gone", "sample": 0},
        }
        config = {
            "server": {"client_keys_env": "CLIENTS", "default_endpoint": "gpt"},
            "endpoints": {
                "gpt": {"base_url": gpt.base_url, "model": "gpt-big", "price": PRICE},
                "claude": vendor | {"base_url": claude.base_url.removesuffix("/v1")},
                "gone": vendor | {"base_url": f"http://127.0.0.1:{free_port()}/v1"},
                "engine": own,
                "fluent": own | {"protocols": ["chat", "messages"]},
            },
            "experiments": {
                **{name: each | {"match": {"headers": case(name)}} for name, each in cases.items()},
                # This one takes every model, and comes first.
                "codex": pair | {"baseline": "gpt"},
                "claude": pair | {"baseline": "claude", "match": {"models": ["claude-big"]}},
            },
        }
        env = {"CLIENTS": CLIENT_KEY, "VENDOR": VENDOR_KEY}
        with Router(tmp_path_factory.mktemp("agents"), config, env=env, key=CLIENT_KEY) as router:
            yield router, gpt, claude, engine


@pytest.fixture
def servers(_servers):
    router, *upstreams = _servers
    for upstream, agent in zip(upstreams, (responses_agent, claude_agent, chat_agent), strict=True):
        upstream.reset()
        upstream.respond = agent
    yield _servers
    router.settle()


def recording(sdk, received):
    """An HTTP client for this SDK that keeps the bytes of each response."""
    return sdk.DefaultHttpxClient(
        trust_env=False, event_hooks={"response": [lambda r: received.append(r.read())]}
    )


def talk_to_claude(url, session, stream):
    received, messages = [], [{"role": "user", "content": "What is the weather in Paris?"}]
    with anthropic.Anthropic(
        base_url=url, api_key=CLIENT_KEY, http_client=recording(anthropic, received)
    ) as client:
        while messages[-1]["role"] == "user":
            asked = messages_body(
                messages=messages, system=[BILLING_BLOCK, text("Be brief.")], tools=[WEATHER_TOOL]
            )
            asked["extra_headers"] = {"x-claude-code-session-id": session, "anthropic-beta": "new-1"}
            if stream:
                with client.messages.stream(**asked) as events:
                    reply = events.get_final_message()
            else:
                reply = client.messages.create(**asked)
            messages.append({"role": "assistant", "content": [each.to_dict() for each in reply.content]})
            if reply.stop_reason == "tool_use":
                result = {"type": "tool_result", "tool_use_id": reply.content[-1].id, "content": "Sunny"}
                messages.append({"role": "user", "content": [result]})
    return received, reply.content[0].text


def talk_to_gpt(url, session, stream):
    received, items = [], [{"role": "user", "content": "What is the weather in Paris?"}]
    tools = [
        {"type": "namespace", "name": "n", "description": "", "tools": [{"type": "function", **FUNCTION}]}
    ]
    asked = {
        "model": "gpt-big",
        "tools": [*tools, {"type": "apply_patch"}],
        "extra_headers": {"session_id": session},
    }
    with openai.OpenAI(
        base_url=f"{url}/v1", api_key=CLIENT_KEY, http_client=recording(openai, received)
    ) as client:
        while True:
            reply = client.responses.create(input=items, store=False, stream=stream, **asked)
            reply = list(reply)[-1].response if stream else reply
            if reply.output_text:
                return received, reply.output_text
            items += [each.to_dict() for each in reply.output]
            items.append(
                {"type": "function_call_output", "call_id": reply.output[-1].call_id, "output": "Sunny"}
            )


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("api", ["messages", "responses"])
def test_a_conversation_with_tools_is_relayed_as_it_is_and_copied_as_chat(servers, api, stream):
    router, gpt, claude, engine = servers
    talk, vendor, other = (talk_to_claude, claude, gpt) if api == "messages" else (talk_to_gpt, gpt, claude)
    session = f"{api}-{stream}"
    direct = talk(vendor.base_url.removesuffix("/v1"), session, stream)
    assert talk(router.url, session, stream) == direct
    assert (len(direct[0]), direct[1]) == (2, "It is sunny.")
    rows = router.query(
        """SELECT api, cluster_id, endpoint, accepted, cost_usd FROM tasks JOIN attempts USING (task_id)
        WHERE in_pair ORDER BY tasks.started_at DESC, role LIMIT 4"""
    )
    assert [pick(row, "api accepted") for row in rows] == [(api, True)] * 4
    assert len({row["cluster_id"] for row in rows}) == 1
    assert rows[0]["cost_usd"] == pytest.approx(CALL_USD if api == "messages" else 0.0045)
    sent_directly, *_ = bodies = [each.body for each in vendor.received]
    assert bodies[2] == sent_directly and bodies[1] in bodies[3:]
    assert not other.received
    assert [each.path for each in engine.received] == ["/v1/chat/completions"] * 2
    last = max((each.json["messages"] for each in engine.received), key=len)
    assert [each["role"] for each in last[-3:]] == ["user", "assistant", "tool"]
    for each in engine.received:
        assert b"billing" not in each.body and b"gAAAA" not in each.body
        assert not each.headers.keys() & {"authorization", "x-api-key", "anthropic-beta"}


def test_the_vendor_gets_the_routers_key_and_the_clients_protocol_headers(servers):
    router, _, claude, _ = servers
    headers = {"x-api-key": CLIENT_KEY, "anthropic-version": "2031-01-01", "anthropic-beta": "new-1"}
    body = messages_body(tools=[WEATHER_TOOL])
    assert httpx.post(f"{router.base_url}/messages?beta=true", json=body, headers=headers).status_code == 200
    router.settle()
    assert [each.path for each in claude.received] == ["/v1/messages?beta=true", "/v1/messages"]
    for each in claude.received:
        assert pick(each.headers, "x-api-key anthropic-version anthropic-beta") == (
            VENDOR_KEY,
            "2031-01-01",
            "new-1",
        )


def test_a_base_url_that_ends_in_v1_works_too(servers):
    router, _, claude, _ = servers
    assert router.task(router.http.post("/v1/v1/messages", json=messages_body()))["api"] == "messages"
    assert claude.received[0].path == "/v1/messages"


@pytest.mark.parametrize(
    ("endpoints", "home"),
    [
        ({"a": {"provider": "openai"}}, None),
        ({"a": {}, "b": {"base_url": "http://127.0.0.1:2/v1"}}, None),
        ({"a": {"protocols": ["chat"]}}, None),
        ({"a": {}}, "a"),
        ({"a": {}, "b": {"base_url": "http://127.0.0.1:2/v1", "model": "claude-big"}}, "b"),
        ({"a": {}, "b": {"base_url": "http://127.0.0.1:2/v1", "protocols": ["messages"]}}, "b"),
    ],
)
def test_an_unknown_model_goes_to_a_speaker_of_messages_or_nowhere(tmp_path, endpoints, home):
    usual = {"base_url": "http://127.0.0.1:1/v1", "model": "gpt-4o"}
    document = {
        "endpoints": {name: usual | keys for name, keys in endpoints.items()},
        "experiments": {name: {"baseline": name} for name in endpoints},
    }
    matcher = Matcher(settings_from(tmp_path, document))
    assert matcher.experiment_for("claude-new", {}, None, MESSAGES) == home
    if home is None:
        with pytest.raises(RefusalError, match="sent nowhere"):
            matcher.endpoint_for_other_route({}, "claude-new", None, MESSAGES)
    else:
        assert matcher.endpoint_for_other_route({}, "claude-new", None, MESSAGES) == home


def test_a_session_id_groups_turns_that_open_differently(servers):
    router = servers[0]
    user_id = json.dumps({"session_id": "s1"})
    replies = [
        router.http.post("/v1/messages", json=messages_body("A"), headers={"x-claude-code-session-id": "s1"}),
        router.http.post("/v1/messages", json=messages_body("B", metadata={"user_id": user_id})),
        router.http.post("/v1/messages", json=messages_body("A"), headers={"x-claude-code-session-id": "s2"}),
    ]
    first, second, third = (router.task(each)["cluster_id"] for each in replies)
    assert first == second != third


@pytest.mark.parametrize("model", ["claude-big", "claude-tiny"])
@pytest.mark.parametrize("route", ["messages", "messages/count_tokens"])
def test_a_prompt_goes_only_to_the_vendor_of_its_model(servers, route, model):
    router, gpt, claude, _ = servers
    raw = json.dumps(messages_body(model=model), indent=3).encode()
    task = router.task(router.http.post(f"/v1/{route}", content=raw))
    assert (claude.received[0].path, claude.received[0].body, gpt.received) == (f"/v1/{route}", raw, [])
    assert pick(task, "api http_status") == ("messages" if route == "messages" else "other", 200)


@pytest.mark.parametrize(
    ("fields", "why"),
    [
        ({"tools": [{"type": "bash_20250124", "name": "bash"}]}, "tool_without_schema"),
        ({"max_tokens": 0}, "cache_prewarm"),
    ],
)
def test_what_cannot_be_copied_is_counted_with_its_dollars_and_not_graded(servers, fields, why):
    router, _, _, engine = servers
    reply = router.http.post("/v1/messages", json=messages_body(**fields))
    [attempt] = router.attempts(reply)
    assert pick(attempt, "outcome accepted cost_usd") == ("ok", None, pytest.approx(CALL_USD))
    assert (router.task(reply)["unmirrorable"], engine.received) == (why, [])


def test_a_policy_serves_only_from_a_candidate_that_speaks_messages(servers):
    router, _, _, engine = servers
    engine.respond = claude_agent
    routes = [
        route_of(router.http.post("/v1/messages", json=messages_body(), headers=case(name)))
        for name in ("chat_only", "fluent")
    ]
    assert routes == [("claude", "lacks_messages"), ("fluent", "canary")]
    [served] = engine.received
    assert (served.path, served.json) == ("/v1/messages", messages_body(model="small"))
    assert "anthropic-version" in served.headers


def test_chat_still_reaches_an_anthropic_endpoint_as_chat(servers):
    router, _, claude, _ = servers
    claude.respond = chat_agent
    assert route_of(router.chat(model="claude-big", headers=case("chat_only"), store=True))[0] == "claude"
    assert claude.received[0].path == "/v1/chat/completions"


def test_the_routers_errors_come_in_anthropics_shape(servers):
    router, _, claude, _ = servers

    def failure(key=CLIENT_KEY, **fields):
        with (
            anthropic.Anthropic(base_url=router.url, api_key=key, max_retries=0) as client,
            pytest.raises(anthropic.APIStatusError) as raised,
        ):
            list(client.messages.create(**messages_body(stream=True), **fields))
        assert raised.value.body["type"] == "error"
        assert raised.value.body["error"]["message"].startswith("Breakeven: ")
        return raised.value.status_code, raised.value.body["error"]["type"]

    assert failure("wrong") == (401, "authentication_error")
    assert failure(extra_body={"model": "claude-new"}, extra_headers=case("gone")) == (502, "api_error")
    claude.queue(Script.stream(*message_events(message(text("It is sunny.")))[:4], BREAK))
    assert failure() == (200, "api_error")
    broken = router.http.post("/v1/messages", content=b"{")
    assert (broken.status_code, broken.json()["error"]["type"]) == (400, "invalid_request_error")


def test_an_observed_message_is_metered_and_copied(servers):
    router, _, claude, engine = servers
    record = {"request": messages_body("Plain enough to be chat"), "response": message(text("Hello."))}
    [task_id] = router.http.post("/v1/observations", json=record).json()["task_ids"]
    sql = "FROM tasks JOIN attempts USING (task_id) WHERE task_id = ? ORDER BY role"
    assert pick(router.query(sql, task_id)[0], "api accepted cost_usd") == (
        "messages",
        True,
        pytest.approx(CALL_USD),
    )
    assert (len(engine.received), claude.received) == (1, [])
