"""An endpoint that costs almost no CPU. Run: python -m benchmarks.relay.mock_endpoint PORT

The prompt scripts the reply: `gap_ms=5` paces a stream of `max_tokens` chunks, `stall` stops one after five,
and `big:FAULT` or `small:FAULT` makes that model fail in one of the ways of FAULTS.
"""

import asyncio
import json
import re
import sys

import httptools
import msgspec
import uvloop

FAULTS = ("refuse", "drop", "cut", "error", "hang", "garble")
DONE = b"data: [DONE]\n\n"
_ENVELOPE = {"id": "chatcmpl-0123456789abcdefghijklmnopqrs", "created": 1767225600, "model": "big"}
_USAGE = {"prompt_tokens": 250, "completion_tokens": 200, "total_tokens": 450}
_STREAM_HEAD = b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n"


def _framed(piece: bytes) -> bytes:
    return b"%x\r\n%b\r\n" % (len(piece), piece)


def _event(**fields: object) -> bytes:
    document = {**_ENVELOPE, "object": "chat.completion.chunk", **fields}
    return b"data: %b\n\n" % json.dumps(document, separators=(",", ":")).encode()


def _delta(delta: dict[str, str], finish_reason: str | None = None) -> bytes:
    return _event(choices=[{"index": 0, "delta": delta, "logprobs": None, "finish_reason": finish_reason}])


def _whole(status: str, body: bytes) -> bytes:
    head = f"HTTP/1.1 {status}\r\ncontent-type: application/json\r\ncontent-length: {len(body)}\r\n\r\n"
    return head.encode() + body


# The words vary, because LiteLLM ends a stream that repeats itself.
_TOKENS = [_framed(_delta({"content": f" word{number}"})) for number in range(97)]
_CHOICE = {"index": 0, "message": {"role": "assistant", "content": "word " * 150}, "finish_reason": "stop"}
_COMPLETION = {**_ENVELOPE, "object": "chat.completion", "choices": [_CHOICE], "usage": _USAGE}
_REPLY = _whole("200 OK", json.dumps(_COMPLETION).encode())
_ENDINGS = {
    with_usage: _framed(_delta({}, "stop") + _event(choices=[], usage=_USAGE) * with_usage + DONE)
    + _framed(b"")
    for with_usage in (False, True)
}


def _named(kind: str, **fields: object) -> bytes:
    data = json.dumps({"type": kind, **fields}, separators=(",", ":"))
    return f"event: {kind}\ndata: {data}\n\n".encode()


_MESSAGE = {"id": "msg_0123456789abcdefghijklmn", "type": "message", "role": "assistant", "model": "big"}
_MESSAGE["usage"] = {"input_tokens": 250, "cache_read_input_tokens": 0, "output_tokens": 200}
_TEXT = {"content": [{"type": "text", "text": "word " * 150}], "stop_reason": "end_turn"}
_MESSAGE_REPLY = _whole("200 OK", json.dumps(_MESSAGE | _TEXT).encode())
_MESSAGE_OPENING = _framed(
    _named("message_start", message=_MESSAGE | {"content": []})
    + _named("content_block_start", index=0, content_block={"type": "text", "text": ""})
)
_MESSAGE_TOKENS = [
    _framed(_named("content_block_delta", index=0, delta={"type": "text_delta", "text": f" word{number}"}))
    for number in range(97)
]
_MESSAGE_ENDING = _framed(
    _named("content_block_stop", index=0)
    + _named("message_delta", delta={"stop_reason": "end_turn"}, usage={"output_tokens": 200})
    + _named("message_stop")
) + _framed(b"")


_RESPONSE = {
    "id": "resp_0123456789abcdefghijklmn",
    "object": "response",
    "status": "completed",
    "model": "big",
}
_RESPONSE["usage"] = {"input_tokens": 250, "output_tokens": 200, "total_tokens": 450}
_OUTPUT = {
    "type": "message",
    "role": "assistant",
    "content": [{"type": "output_text", "text": "word " * 150}],
}
_REPLIES = {
    b"messages": _MESSAGE_REPLY,
    b"responses": _whole("200 OK", json.dumps(_RESPONSE | {"output": [_OUTPUT]}).encode()),
}


class Connection(asyncio.Protocol):
    def connection_made(self, transport: asyncio.Transport) -> None:
        self._transport, self._parser, self._body = transport, httptools.HttpRequestParser(self), b""

    def data_received(self, data: bytes) -> None:
        self._parser.feed_data(data)

    def on_url(self, url: bytes) -> None:
        self._route = url.rpartition(b"/")[2]
        self._speaks_messages = self._route == b"messages"

    def on_body(self, body: bytes) -> None:
        self._body += body

    def on_message_complete(self) -> None:
        body, self._body = self._body, b""
        if not body:
            self._transport.write(_whole("200 OK", b'{"object":"list","data":[{"id":"big"}]}'))
            return
        request = msgspec.json.decode(body)
        prompt = str(request.get("messages", request.get("input"))[0]["content"])
        fault = re.search(rf"{request['model']}:(\w+)", prompt)
        if fault:
            self._fail(fault[1], bool(request.get("stream")))
        elif " stall " in prompt:
            self._transport.write(_STREAM_HEAD + b"".join(_TOKENS[:5]))
        elif request.get("stream"):
            gap = re.search(r"gap_ms=(\d+)", prompt)
            opening = _framed(_delta({"role": "assistant", "content": ""}))
            ending = _MESSAGE_ENDING if self._speaks_messages else _ENDINGS["stream_options" in request]
            self._transport.write(_STREAM_HEAD + (_MESSAGE_OPENING if self._speaks_messages else opening))
            self._stream(request["max_tokens"], int(gap[1]) / 1000 if gap else 0, ending)
        else:
            self._transport.write(_REPLIES.get(self._route, _REPLY))

    def _stream(self, tokens_left: int, gap_s: float, ending: bytes) -> None:
        if self._transport.is_closing():
            return
        if tokens_left:
            tokens = _MESSAGE_TOKENS if self._speaks_messages else _TOKENS
            self._transport.write(tokens[tokens_left % len(tokens)])
            asyncio.get_running_loop().call_later(gap_s, self._stream, tokens_left - 1, gap_s, ending)
        else:
            self._transport.write(ending)

    def _fail(self, fault: str, streamed: bool) -> None:
        error = b'{"error":{"message":"overloaded"}}'
        begun = _STREAM_HEAD + _TOKENS[0] if streamed else _REPLY[:-100]
        replies = {
            "refuse": _whole("503 Service Unavailable", error),
            "drop": b"",
            "cut": begun,
            "hang": begun,
            "error": begun + _framed(b"data: %b\n\n" % error) + _framed(b"")
            if streamed
            else _whole("200 OK", error),
            "garble": b"\xff\xfe this is not HTTP\r\n\r\n",
        }
        self._transport.write(replies[fault])
        if fault in ("drop", "cut", "garble"):
            self._transport.close()


async def main(port: int) -> None:
    server = await asyncio.get_running_loop().create_server(Connection, "127.0.0.1", port, backlog=4096)
    await server.serve_forever()


if __name__ == "__main__":
    uvloop.run(main(int(sys.argv[1])))
