import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from router.protocols.conversation import Tool
from router.protocols.dialects import DIALECTS, read_reply
from router.protocols.documents import MAX_NESTING, MalformedError
from router.protocols.outgoing import body_for
from router.protocols.request import Request, parse_request, request_from
from router.protocols.stream import StreamReader
from router.settings.endpoint import Endpoint

USER = {"role": "user", "content": "Hi"}
WORDS = (
    "messages input prompt role content type text tools function name tool_calls arguments choices delta "
    "message index usage prompt_tokens completion_tokens output status error response finish_reason n user "
    "response_format json_schema stream stream_options response.completed response.output_text.delta"
)
_words = st.sampled_from(WORDS.split())
ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers(-2, 2) | st.floats(-1e40, 1e40) | _words,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(_words, inner, max_size=5),
)


def endpoint(**keys):
    return Endpoint(model="m", base_url="http://127.0.0.1:1/v1", **keys)


def sent(body, /, *, copy=False, **keys):
    return json.loads(body_for(request_from(body), endpoint(**keys), copy=copy))


@given(st.dictionaries(_words, ANY_JSON, max_size=6), st.sampled_from(list(DIALECTS)))
def test_any_object_is_read_as_a_request_a_reply_or_an_event(document, api):
    request = parse_request(api, json.dumps(document).encode())
    assert request.estimated_input_tokens >= 0
    assert len(request.cluster_id) == 16
    assert isinstance(request.unmirrorable, str | None)
    assert request.needs <= {"tools", "json_schema", "n", "completions", "responses"}
    assert json.loads(body_for(request, endpoint(), copy=True))["model"] == "m"
    assert isinstance(read_reply(api, document).answer, str)
    reader, event = StreamReader(request, keep_text=True, hide_usage=False), b"data: %b\n\n" % request.raw
    assert reader.feed(event, 0) == event
    assert isinstance(reader.reply().answer, str)


def test_a_conversation_is_one_cluster():
    system = {"role": "system", "content": "Be brief."}
    marked = {"role": "user", "content": [{"type": "text", "text": "Hi", "cache_control": {}}]}
    later = [system, USER, {"role": "assistant", "content": "Hello"}, {"role": "user", "content": "More"}]
    openings = ([system, USER], later, [system, marked], [USER], [system, {"role": "user", "content": "Ho"}])
    first, *others = (request_from({"messages": messages}).cluster_id for messages in openings)
    assert [each == first for each in others] == [True, True, False, False]


@pytest.mark.parametrize(
    ("body", "why"),
    [
        ({"input": "Hi", "previous_response_id": "r"}, "previous_response_id"),
        ({"input": "Hi", "conversation": "c"}, "conversation"),
        ({"input": "Hi", "background": True}, "background"),
        ({"prompt": {"id": "p"}}, "stored_prompt"),
        ({"messages": [USER], "web_search_options": {}}, "hosted_tool"),
        ({"input": "Hi", "tools": [{"type": "mcp"}]}, "hosted_tool"),
        ({"input": [{"type": "item_reference", "id": "i"}]}, "item_reference"),
        ({"input": [{"type": "reasoning", "encrypted_content": "x"}]}, None),
        ({"input": [{"type": "compaction", "encrypted_content": "x"}]}, "encrypted_reasoning"),
        ({"input": [{"role": "user", "content": [{"type": "input_file", "file_id": "f"}]}]}, "file_id"),
        (
            {"messages": [{"role": "user", "content": [{"type": "file", "file": {"file_id": "f"}}]}]},
            "file_id",
        ),
        ({"messages": [USER], "tools": [{"type": "function", "function": {"name": "f"}}]}, None),
        ({"input": "Hi", "background": False, "previous_response_id": None}, None),
        ({"prompt": "Hi"}, None),
    ],
)
def test_what_cannot_be_mirrored(body, why):
    assert request_from(body).unmirrorable == why


def test_tools_and_schemas_read_alike_in_chat_and_responses():
    schema = {"type": "object"}
    chat = {
        "messages": [USER],
        "tools": [{"type": "function", "function": {"name": "f", "parameters": schema}}],
    }
    chat["response_format"] = {"type": "json_schema", "json_schema": {"name": "s", "schema": schema}}
    responses = {"input": "Hi", "tools": [{"type": "function", "name": "f", "parameters": schema}]}
    responses["text"] = {"format": {"type": "json_schema", "name": "s", "schema": schema}}
    for request in map(request_from, (chat, responses)):
        assert (request.tools, request.json_schema, request.last_user_text) == (
            [Tool("f", schema)],
            schema,
            "Hi",
        )


def test_an_image_is_not_counted_as_text():
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64," + "A" * 400_000}}
    request = request_from({"messages": [{"role": "user", "content": [image]}]})
    assert request.needs == {"images"}
    assert request.estimated_input_tokens < 1000


def test_nesting_is_refused_one_level_past_the_limit():
    def nested(levels):
        return b'{"b":{},"a":' + b"[" * (levels - 1) + b"]" * (levels - 1) + b"}"

    assert "a" in parse_request("chat", nested(MAX_NESTING)).body
    for levels in (MAX_NESTING + 1, 1_000_000):
        with pytest.raises(MalformedError, match="limit of 128"):
            parse_request("chat", nested(levels))


def test_half_an_emoji_is_let_through():
    raw = rb'{"model":"m","messages":[{"role":"user","content":"\ud83d\ude00 \\ud83d \ud83d"}]}'
    request = parse_request("chat", raw)
    assert request.last_user_text == "😀 \\ud83d \ufffd"
    assert body_for(request, endpoint(), copy=False) == raw


def test_usage_is_asked_for_in_streams_only():
    assert sent({"messages": []}) == {"messages": [], "model": "m"}
    assert sent({"messages": [], "stream": True})["stream_options"] == {"include_usage": True}
    assert "stream_options" not in sent({"messages": [], "stream": True}, stream_usage=False)
    assert "stream_options" not in sent({"input": "Hi", "stream": True})


def test_a_copy_is_never_stored():
    assert "store" not in sent({"input": "Hi"})
    assert sent({"input": "Hi"}, copy=True)["store"] is False
    assert sent({"input": "Hi", "store": None}, copy=True)["store"] is False
    assert sent({"messages": [], "service_tier": "priority"}, copy=True) == sent(
        {"messages": [], "store": False}
    )
    assert sent({"messages": []}, copy=True, body={"service_tier": "flex", "store": True}) == sent(
        {"messages": [], "store": False, "service_tier": "flex"}
    )
    for refusing in ({"drop": ["store"]}, {"provider": "google"}):
        assert "store" not in sent({"messages": [], "store": True}, copy=True, **refusing)
    assert sent({"messages": [], "store": True, "metadata": {}}, copy=True) == sent(
        {"messages": [], "store": False}
    )


def test_an_endpoints_own_fields():
    keys = {"body": {"seed": 1}, "drop": ["user"], "max_tokens_field": "max_completion_tokens"}
    body = sent({"messages": [], "max_tokens": 9, "user": "u", "seed": 2, "novel": 1}, **keys)
    assert body == {"messages": [], "max_completion_tokens": 9, "seed": 1, "novel": 1, "model": "m"}


def test_a_prompt_of_token_ids_is_counted_exactly():
    assert Request("completions", {"prompt": [5, 6, 7]}).estimated_input_tokens == 3


def test_an_endpoint_that_drops_stream_options_is_not_asked_for_usage():
    request = request_from({"messages": [USER], "stream": True})
    assert b"stream_options" in body_for(request, endpoint(), copy=False)
    assert b"stream_options" not in body_for(request, endpoint(drop=["stream_options"]), copy=False)


@pytest.mark.parametrize("api", DIALECTS)
@pytest.mark.parametrize("keys", [{}, {"drop": ["tools"]}, {"body": {"tools": [1]}}])
@pytest.mark.parametrize(
    "ending", ["", ', "messages": null', ', "tools": [{"a": 1, "a": 2.50}]', r', "n": "\ud83d"']
)
def test_a_long_body_that_keeps_the_clients_bytes_equals_one_encoded_anew(api, keys, ending):
    turns = [{"role": "user", "content": 'é\n\x1b"messages": \\u00e9 ' * 2000, "user": "inner"}]
    body = dict.fromkeys(("messages", "input", "prompt"), turns) | {"stream": True, "user": "me", "tools": []}
    body["system"] = "x-anthropic-billing-header: 1\nBe brief."
    request = parse_request(api, f"{json.dumps(body, ensure_ascii=False, indent=1)[:-1]}{ending}}}".encode())
    quick, plain = (
        body_for(each, endpoint(**keys), copy=True) for each in (request, Request(api, request.body))
    )
    assert list(json.loads(quick).items()) == list(json.loads(plain).items())
