"""What coding agents send and receive: Messages and Responses, with tools, whole and streamed."""

import json

from tests.support.servers.upstream import Script

WEATHER_SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
WEATHER_TOOL = {"name": "weather", "description": "The weather in a city.", "input_schema": WEATHER_SCHEMA}
BILLING_BLOCK = {"type": "text", "text": "x-anthropic-billing-header: cc_version=2.1.200; cch=4f1a2;"}
MESSAGES_USAGE = {
    "input_tokens": 100,
    "cache_read_input_tokens": 9000,
    "cache_creation_input_tokens": 900,
    "output_tokens": 50,
}


def text(words):
    return {"type": "text", "text": words}


def tool_use(call_id="toolu_1", city="Paris"):
    return {"type": "tool_use", "id": call_id, "name": "weather", "input": {"city": city}}


def messages_body(content="Hello", **fields):
    return {
        "model": "claude-big",
        "max_tokens": 64,
        "messages": [{"role": "user", "content": content}],
    } | fields


def named(kind, **fields):
    return f"event: {kind}\ndata: {json.dumps({'type': kind, **fields}, ensure_ascii=False)}\n\n".encode()


def message(*blocks, usage=MESSAGES_USAGE, stop_reason=None):
    usual = "tool_use" if any(block["type"] == "tool_use" for block in blocks) else "end_turn"
    head = {"id": "msg_1", "type": "message", "role": "assistant", "model": "claude-big"}
    ending = {"stop_reason": stop_reason or usual, "stop_sequence": None}
    return head | ending | {"content": list(blocks), "usage": usage}


def message_events(whole):
    """The events in which Anthropic streams a message, with four characters in each delta."""
    opening = {"content": [], "stop_reason": None, "usage": whole["usage"] | {"output_tokens": 1}}
    events = [named("message_start", message=whole | opening), named("ping")]
    for index, block in enumerate(whole["content"]):
        if block["type"] == "tool_use":
            empty, kind, field, content = (
                {"input": {}},
                "input_json",
                "partial_json",
                json.dumps(block["input"]),
            )
        else:
            kind = field = block["type"]
            empty, content = {field: ""}, block[field]
        events.append(named("content_block_start", index=index, content_block=block | empty))
        for at in range(0, len(content), 4):
            delta = {"type": f"{kind}_delta", field: content[at : at + 4]}
            events.append(named("content_block_delta", index=index, delta=delta))
        events.append(named("content_block_stop", index=index))
    ending = {"stop_reason": whole["stop_reason"], "stop_sequence": None}
    totals = {"input_tokens": None, "output_tokens": whole["usage"]["output_tokens"]}
    return [*events, named("message_delta", delta=ending, usage=totals), named("message_stop")]


def response(*items):
    usage = {"input_tokens": 1000, "output_tokens": 100, "total_tokens": 1100}
    return {
        "id": "resp_1",
        "object": "response",
        "status": "completed",
        "output": list(items),
        "usage": usage,
    }


def output_text(words):
    content = [{"type": "output_text", "text": words, "annotations": []}]
    return {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": content}


def function_call(city="Paris"):
    arguments = json.dumps({"city": city})
    return {
        "type": "function_call",
        "id": "fc_1",
        "call_id": "call_1",
        "name": "weather",
        "arguments": arguments,
    }


def response_events(whole):
    events = [
        named("response.created", response=whole | {"status": "in_progress", "output": [], "usage": None})
    ]
    for index, item in enumerate(whole["output"]):
        if item["type"] != "reasoning":
            kind = "output_text" if item["type"] == "message" else "function_call_arguments"
            content = item.get("arguments") or item["content"][0]["text"]
            pieces = (content[at : at + 4] for at in range(0, len(content), 4))
            events += [named(f"response.{kind}.delta", output_index=index, delta=piece) for piece in pieces]
        events.append(named("response.output_item.done", output_index=index, item=item))
    return [*events, named("response.completed", response=whole)]


def played(received, whole):
    """A script that gives this message or response, streamed if the request asked for that."""
    if not received.json.get("stream"):
        return Script.json(whole)
    return Script.stream(*(response_events if "output" in whole else message_events)(whole))
