"""Probe whether an endpoint streams, calls tools and enforces a schema. This tests the server, not the
model."""

import re

from router.checks.check_input import CheckInput, quoted
from router.checks.structured import json_schema
from router.checks.tools import valid_tool_call
from router.protocols.dialects import MESSAGES
from router.protocols.documents import Document
from router.protocols.request import Request
from router.protocols.stream import StreamReader
from router.settings.checks import JsonSchema, ValidToolCall
from router.setup.probe.basics import GREETING
from router.setup.probe.result import ProbeResult
from router.setup.probe.subject import ProbedEndpoint

TOOL_NAME = "get_weather"
_TOOL_PROMPT = "What is the weather in Paris right now? Use the tool."
_TOOLS = [
    {
        "type": "function",
        "function": {
            "name": TOOL_NAME,
            "description": "The current weather in a city.",
            "parameters": {
                "type": "object",
                "properties": {"city": {"type": "string"}},
                "required": ["city"],
            },
        },
    }
]
_UNPARSED_CALL = re.compile(
    rf"<tool_call>|\[TOOL_CALLS\]|<\|python_tag\|>|<function=|\"{TOOL_NAME}\"|{TOOL_NAME}\("
)

# The prompt does not mention the schema, so only a server that enforces it can produce this.
_SCHEMA = {
    "type": "object",
    "properties": {"probe": {"type": "string", "enum": ["held"]}},
    "required": ["probe"],
    "additionalProperties": False,
}
_FORMAT: Document = {
    "response_format": {
        "type": "json_schema",
        "json_schema": {"name": "probe", "strict": True, "schema": _SCHEMA},
    }
}


async def probe_streaming(subject: ProbedEndpoint) -> ProbeResult:
    exchange = await subject.ask(GREETING, stream=True)
    if exchange.error:
        refused_usage = "stream_options" in exchange.error or "include_usage" in exchange.error
        remedy = f"Set {subject.place}.stream_usage = false." if refused_usage else "Read the server's log."
        return ProbeResult.fault("streaming", exchange.error, remedy)
    reader = StreamReader(Request(exchange.api, {"stream": True}), keep_text=True, hide_usage=False)
    reader.feed(exchange.body, 0)
    reader.close(0)
    reply = reader.reply()
    if reply.error or not reader.deltas.ended:
        detail = subject.sdk.without_secrets(reply.error or "the reply is not a whole event stream")
        return ProbeResult.fault(
            "streaming", detail, "See whether a proxy in between buffers or cuts streams."
        )
    if reply.usage is None:
        detail = "streams have no token counts, so their cost and lengths would be estimates"
        return ProbeResult.warning("streaming", detail, subject.remedy("usage"))
    return ProbeResult.ok("streaming", "streams arrive whole, with token counts")


async def probe_messages(subject: ProbedEndpoint) -> ProbeResult:
    """Check the Messages route of an endpoint that is said to have one."""
    body = {"messages": [{"role": "user", "content": GREETING}], "max_tokens": subject.output_limit}
    if error := (await subject.sdk.send(MESSAGES, body, subject.timeout_s)).reply.error:
        remedy = (
            f'If it has no such route, set {subject.place}.protocols = ["chat"], and copies are translated.'
        )
        declared = subject.endpoint.protocols is not None
        return ProbeResult.fault("messages", subject.sdk.without_secrets(error), remedy, matters=declared)
    return ProbeResult.ok("messages", "Anthropic's Messages route answers")


async def probe_tools(subject: ProbedEndpoint, *, needed: bool) -> ProbeResult:
    def failed(detail: str) -> ProbeResult:
        otherwise = "" if needed else "This matters only if your requests offer tools."
        remedy = subject.remedy("tools", otherwise) or "Choose a model or a host that supports tools."
        return ProbeResult.fault("tools", subject.sdk.without_secrets(detail), remedy, matters=needed)

    # vLLM needs extra flags for "auto". A model that may choose might not call the tool, so then require it.
    for choice in ("auto", "required"):
        reply = (await subject.ask(_TOOL_PROMPT, tools=_TOOLS, tool_choice=choice)).reply
        if reply.error:
            return failed(reply.error)
        if reply.tool_calls:
            case = CheckInput(request=Request("chat", {"tools": _TOOLS}), reply=reply)
            finding = valid_tool_call(ValidToolCall(kind="valid_tool_call"), case)
            if finding.status != "passed":
                return ProbeResult.warning("tools", f"calls are parsed, but it {finding.reason}")
            return ProbeResult.ok(
                "tools", "a tool call came back" + (", once required" if choice != "auto" else "")
            )
        if _UNPARSED_CALL.search(reply.answer):
            return failed(f"the call came back as plain text: {quoted(reply.answer)}")
    return failed("it answered in words although a call was required, so the tools are ignored")


async def probe_schema(subject: ProbedEndpoint, *, needed: bool) -> ProbeResult:
    reply = (await subject.ask("Say that you are ready, as JSON.", **_FORMAT)).reply
    finding = json_schema(
        JsonSchema(kind="json_schema"), CheckInput(request=Request("chat", _FORMAT), reply=reply)
    )
    if not reply.error and finding.status == "passed":
        return ProbeResult.ok("schema", "a JSON schema is enforced")
    if reply.finish_reason == "length" and reply.answer.strip()[:1] in ("", "{"):
        return ProbeResult.warning("schema", "the answer was cut off, so enforcement could not be seen")
    detail = reply.error or f"response_format is ignored: it answered {quoted(reply.answer)}"
    otherwise = "" if needed else "This matters only if your requests set a schema."
    remedy = subject.remedy("schema", otherwise) or "Choose a model or a host that enforces schemas."
    return ProbeResult.fault("schema", subject.sdk.without_secrets(detail), remedy, matters=needed)
