import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from router.protocols.conversation import UntranslatableError
from router.protocols.dialects import DIALECTS, read_reply
from router.protocols.outgoing import body_for
from router.protocols.reply import Reply, ToolCall
from router.protocols.request import Request, request_from
from router.protocols.translation import copy_for, in_clients_terms, translated
from router.settings.endpoint import Endpoint
from tests.support.agents import (
    BILLING_BLOCK,
    WEATHER_SCHEMA,
    WEATHER_TOOL,
    function_call,
    message,
    messages_body,
    output_text,
    response,
    text,
    tool_use,
)

PNG = "data:image/png;base64,AAAA"
IMAGE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"}}
FUNCTION = {"name": "weather", "description": "The weather in a city.", "parameters": WEATHER_SCHEMA}
REASONING = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "gAAAA"}
AGENT_TURN = messages_body(
    system=[BILLING_BLOCK, text("Be brief.") | {"cache_control": {"type": "ephemeral"}}],
    messages=[
        {"role": "user", "content": "Paris or Rome?"},
        {
            "role": "assistant",
            "content": [
                {"type": "thinking", "thinking": "Look both up.", "signature": "c2ln"},
                tool_use("a"),
                tool_use("b", "Rome"),
            ],
        },
        {
            "role": "user",
            "content": [
                {"type": "tool_result", "tool_use_id": "a", "content": [text("Sunny"), IMAGE]},
                {"type": "tool_result", "tool_use_id": "b", "content": "No station", "is_error": True},
                text("Decide."),
            ],
        },
    ],
    tools=[WEATHER_TOOL],
    tool_choice={"type": "any", "disable_parallel_tool_use": True},
    stop_sequences=["END"],
    thinking={"type": "adaptive"},
    metadata={"user_id": "u"},
    service_tier="auto",
    temperature=0,
)


def endpoint(**keys):
    return Endpoint(model="small", base_url="http://127.0.0.1:1/v1", **keys)


def copied(api, body, *, baseline=False, **keys):
    request = copy_for(Request(api, body), endpoint(**keys), baseline=baseline)
    return request.api, json.loads(body_for(request, endpoint(**keys), copy=True))


def chat_call(call_id, name, **arguments):
    function = {"name": name, "arguments": json.dumps(arguments, separators=(",", ":"))}
    return {"id": call_id, "type": "function", "function": function}


def test_a_messages_request_becomes_chat():
    calls = [chat_call("a", "weather", city="Paris"), chat_call("b", "weather", city="Rome")]
    assert copied("messages", AGENT_TURN) == (
        "chat",
        {
            "model": "small",
            "messages": [
                {"role": "system", "content": "Be brief."},
                {"role": "user", "content": "Paris or Rome?"},
                {"role": "assistant", "content": None, "reasoning": "Look both up.", "tool_calls": calls},
                {"role": "tool", "tool_call_id": "a", "content": "Sunny"},
                {"role": "tool", "tool_call_id": "b", "content": "Error:\nNo station"},
                {
                    "role": "user",
                    "content": [{"type": "image_url", "image_url": {"url": PNG}}, text("Decide.")],
                },
            ],
            "tools": [{"type": "function", "function": FUNCTION}],
            "tool_choice": "required",
            "parallel_tool_calls": False,
            "max_tokens": 64,
            "stop": ["END"],
            "temperature": 0,
            "store": False,
        },
    )


def test_a_responses_agents_turn_becomes_chat():
    patch = {"type": "update_file", "path": "a.py", "diff": "@@\n-1\n+2"}
    body = {
        "instructions": "Be brief.",
        "input": [
            {"role": "developer", "content": "Use tools."},
            {"role": "user", "content": [{"type": "input_image", "image_url": PNG}]},
            REASONING,
            output_text("Looking."),
            function_call() | {"arguments": '{"city":"Paris"}', "namespace": "maps"},
            {"type": "apply_patch_call", "call_id": "p", "status": "completed", "operation": patch},
            {"type": "custom_tool_call", "call_id": "c", "name": "sql", "input": "SELECT 1"},
            {"type": "function_call_output", "call_id": "call_1", "output": "Sunny"},
            {"type": "apply_patch_call_output", "call_id": "p", "status": "completed"},
            {
                "type": "custom_tool_call_output",
                "call_id": "c",
                "output": [{"type": "input_text", "text": "1"}],
            },
        ],
        "tools": [
            {"type": "namespace", "name": "maps", "tools": [{"type": "function", **FUNCTION}]},
            {"type": "apply_patch"},
            {"type": "custom", "name": "sql"},
        ],
        "tool_choice": {"type": "function", "name": "weather"},
        "text": {"format": {"type": "json_schema", "name": "s", "schema": WEATHER_SCHEMA, "strict": True}},
        "reasoning": {"effort": "low"},
        "max_output_tokens": 99,
        "include": ["reasoning.encrypted_content"],
    }
    assert Request("responses", body).unmirrorable is None
    api, chat = copied("responses", body)
    calls = [
        chat_call("call_1", "weather", city="Paris"),
        chat_call("p", "apply_patch", **patch),
        chat_call("c", "sql", input="SELECT 1"),
    ]
    assert chat.pop("messages") == [
        {"role": "system", "content": "Be brief.\n\nUse tools."},
        {"role": "user", "content": [{"type": "image_url", "image_url": {"url": PNG}}]},
        {"role": "assistant", "content": "Looking.", "tool_calls": calls},
        {"role": "tool", "tool_call_id": "call_1", "content": "Sunny"},
        {"role": "tool", "tool_call_id": "p", "content": "completed"},
        {"role": "tool", "tool_call_id": "c", "content": "1"},
    ]
    required = {
        each["function"]["name"]: each["function"]["parameters"]["required"] for each in chat.pop("tools")
    }
    assert required == {"weather": ["city"], "apply_patch": ["type", "path"], "sql": ["input"]}
    schema = {"name": "s", "schema": WEATHER_SCHEMA, "strict": True}
    assert (api, chat) == (
        "chat",
        {
            "model": "small",
            "tool_choice": {"type": "function", "function": {"name": "weather"}},
            "response_format": {"type": "json_schema", "json_schema": schema},
            "reasoning_effort": "low",
            "max_tokens": 99,
            "store": False,
        },
    )


def test_a_providers_copy_has_only_fields_that_it_accepts():
    body = copied("messages", AGENT_TURN, provider="openai")[1]
    assert (body["max_completion_tokens"], "max_tokens" in body) == (64, False)
    assert "reasoning" not in body["messages"][2]


def test_both_arms_tool_calls_read_alike():
    patch = {"type": "delete_file", "path": "a.py"}
    native = response(
        {"type": "custom_tool_call", "name": "sql", "input": "SELECT 1"},
        {"type": "apply_patch_call", "operation": patch},
    )
    asked = Request("responses", {"input": "Hi", "tools": [{"type": "custom", "name": "sql"}]})
    calls = (
        ToolCall("sql", '{"input": "SELECT 1"}'),
        ToolCall("apply_patch", '{"type":"delete_file","path":"a.py"}'),
    )
    restored = in_clients_terms(Reply(tool_calls=calls), translated(asked, "chat"))
    assert restored.tool_calls == read_reply("responses", native).tool_calls


def test_an_endpoint_that_speaks_the_protocol_gets_it_without_what_is_the_vendors_own():
    api, body = copied("messages", AGENT_TURN, protocols=["chat", "messages"])
    assert (api, body["messages"], body["system"]) == (
        "messages",
        AGENT_TURN["messages"],
        AGENT_TURN["system"][1:],
    )
    assert not body.keys() & {"metadata", "service_tier", "store"}
    asked = {"input": [{"role": "user", "content": "Hi"}, REASONING, function_call()]}
    api, body = copied("responses", asked, protocols=["responses"])
    assert (api, [item.get("id") for item in body["input"]]) == ("responses", [None, None])
    assert copied("responses", asked, baseline=True)[1]["input"] == asked["input"]


@pytest.mark.parametrize(
    ("keys", "baseline", "sent_as"),
    [
        ({}, False, "chat completions chat chat"),
        ({}, True, "chat completions responses chat"),
        ({"provider": "anthropic"}, True, "chat completions responses messages"),
        ({"provider": "anthropic"}, False, "chat completions chat messages"),
        ({"protocols": ["messages"]}, False, "messages completions messages messages"),
    ],
)
def test_the_protocol_of_a_copy(keys, baseline, sent_as):
    body = {"messages": [{"role": "user", "content": "Hi"}], "input": "Hi", "prompt": "Hi"}
    assert [copied(api, body, baseline=baseline, **keys)[0] for api in DIALECTS] == sent_as.split()


def test_a_conversation_survives_a_round_trip():
    chat = translated(Request("messages", AGENT_TURN), "chat")
    again = translated(translated(chat, "messages"), "chat")
    del chat.body["messages"][2]["reasoning"]
    assert again.body == chat.body


@pytest.mark.parametrize(
    ("fields", "why"),
    [
        ({"tools": [{"type": "web_search_20250305", "name": "web_search"}]}, "hosted_tool"),
        ({"mcp_servers": [{"type": "url"}]}, "hosted_tool"),
        ({"content": [{"type": "web_search_tool_result"}]}, "hosted_tool"),
        ({"tools": [{"type": "bash_20250124", "name": "bash"}]}, "tool_without_schema"),
        ({"container": "c"}, "container"),
        ({"thread": {"type": "continue"}}, "thread"),
        ({"max_tokens": 0}, "cache_prewarm"),
        ({"content": [{"type": "image", "source": {"type": "file", "file_id": "f"}}]}, "file_id"),
        ({"content": [{"type": "tool_result", "content": [{"type": "document", "source": {}}]}]}, "document"),
        ({"content": [{"type": "hologram"}]}, "unknown_block"),
        ({"messages": [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "{"}]}, "prefill"),
        ({"content": [{"type": "document", "source": {"type": "text", "data": "Terms"}}]}, None),
        ({"resumption": {"type": "disabled"}, "tools": [WEATHER_TOOL | {"type": "custom"}]}, None),
    ],
)
def test_messages_that_stay_on_the_api(fields, why):
    assert Request("messages", messages_body(**fields)).unmirrorable == why


@pytest.mark.parametrize(
    ("fields", "why"),
    [
        ({"tools": [{"type": "shell", "environment": {"type": "container_auto"}}]}, "hosted_tool"),
        ({"tools": [{"type": "namespace", "tools": [{"name": "f"}]}, {"name": "f"}]}, "tool_name_clash"),
        ({"prompt_cache_options": {"prewarm": True}}, "cache_prewarm"),
        ({"input": [{"role": "user", "content": [{"type": "input_file", "file_url": "u"}]}]}, "attachment"),
        ({"tools": [{"type": "shell"}, {"type": "local_shell"}]}, None),
    ],
)
def test_responses_that_stay_on_the_api(fields, why):
    assert Request("responses", {"input": "Hi"} | fields).unmirrorable == why


def test_a_session_id_groups_a_conversation_and_the_billing_block_does_not():
    def cluster(content, **fields):
        return Request("messages", messages_body(content, **fields)).cluster_id

    new, old = json.dumps({"device_id": "d", "session_id": "s1"}), "user_d_account__session_s1"
    assert cluster("Hi", metadata={"user_id": new}) == cluster("Summary", metadata={"user_id": old})
    assert cluster("Hi", metadata={"user_id": new}) != cluster("Hi", metadata={"user_id": old + "2"})
    assert cluster("Hi", metadata={"user_id": "u"}) != cluster("Ho", metadata={"user_id": "u"})
    assert cluster("Hi", system=[BILLING_BLOCK, text("Be brief.")]) == cluster("Hi", system="Be brief.")
    assert cluster("Hi", system="Be brief.") != cluster("Hi", system="Be long.")


def test_a_logged_body_shows_its_protocol():
    plain = messages_body()
    bodies = (plain, AGENT_TURN, plain | {"system": "Be brief."}, copied("messages", AGENT_TURN)[1])
    assert [request_from(body).api for body in bodies] == ["chat", "messages", "messages", "chat"]
    assert request_from(plain, message(text("Hi"))).api == "messages"


def test_the_estimate_counts_the_system_prompt_tools_and_results():
    asked = Request("messages", AGENT_TURN)
    assert abs(asked.estimated_input_tokens - translated(asked, "chat").estimated_input_tokens) < 2
    assert asked.needs == {"tools", "images"}


WORDS = (
    "messages input system role content type text tools name tool_use tool_result id source image document "
    "user assistant tool function_call function_call_output custom namespace apply_patch_call tool_choice "
    "allowed_tools output thinking metadata user_id reasoning format output_config input_file input_image"
)
_words = st.sampled_from(WORDS.split())
_values = st.recursive(
    st.none() | st.integers(0, 1) | _words,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(_words, inner, max_size=3),
    max_leaves=6,
)
_objects = st.lists(st.fixed_dictionaries({"type": _words | _values, "content": _values, "name": _values}))


@given(_objects, _objects, _values, st.sampled_from(list(DIALECTS)), st.sampled_from(["chat", "messages"]))
def test_fields_of_any_type_never_break_a_translation(blocks, tools, choice, api, target):
    turns = [{"role": "user", "content": blocks}, *blocks]
    request = Request(api, {"messages": turns, "input": turns, "tools": tools, "tool_choice": choice})
    assert isinstance(request.unmirrorable, str | None)
    assert request.needs >= {each.kind for each in request.conversation.attachments}
    try:
        assert isinstance(translated(request, target).body.get("messages", []), list)
    except UntranslatableError:
        assert any(not each.url for each in request.conversation.attachments)


@pytest.mark.parametrize("api", list(DIALECTS))
@pytest.mark.parametrize("spoken", list(DIALECTS))
def test_no_copy_says_who_is_asking(api, spoken):
    who = dict.fromkeys(("user", "safety_identifier", "prompt_cache_key"), "customer-7")
    body = messages_body(input="Hi", prompt="Hi", metadata={"user_id": "customer-7"}, **who)
    assert "customer-7" not in json.dumps(copied(api, body, protocols=[spoken]))
    assert json.loads(body_for(Request(api, body), endpoint(), copy=False)).items() >= who.items()


def test_a_copy_keeps_what_describes_its_format_its_namespaces_and_its_images():
    form = {"name": "invoice", "description": "One invoice.", "schema": {"type": "object"}, "strict": True}
    tools = [{"type": "function", "name": name, "description": "Do it."} for name in ("add", "get", "drop")]
    body = {
        "input": [{"role": "user", "content": [{"type": "input_image", "image_url": PNG, "detail": "low"}]}],
        "text": {"format": {"type": "json_schema", **form}},
        "tools": [{"type": "namespace", "name": "crm", "description": "Customers.", "tools": tools}],
        "tool_choice": {"type": "allowed_tools", "mode": "auto", "tools": tools[1:]},
    }
    chat = copied("responses", body)[1]
    assert chat["response_format"]["json_schema"] == form
    assert chat["messages"][0]["content"][0]["image_url"] == {"url": PNG, "detail": "low"}
    descriptions = [each["function"]["description"] for each in chat["tools"]]
    assert descriptions == ["Do it.\n\nThe namespace crm holds get, drop: Customers.", "Do it."]
    schema = copied("responses", body, protocols=["messages"])[1]["output_config"]["format"]["schema"]
    assert schema == {"type": "object", "title": "invoice", "description": "One invoice."}


def test_a_copy_keeps_a_tools_examples():
    body = messages_body(tools=[WEATHER_TOOL | {"input_examples": [{"city": "Oslo"}]}])
    [tool] = copied("messages", body)[1]["tools"]
    assert tool["function"]["description"] == 'The weather in a city.\n\nExamples of input:\n{"city":"Oslo"}'
