"""A scriptable endpoint on a real socket, in a thread of the test's own process.

with Upstream() as api:
    api.answer = "Paris"                      # an ordinary server: three APIs, streamed or not
    api.queue(Script.json({...}, status=429)) # or the next replies, byte for byte
    api.respond = lambda received: ...        # or a function that returns a Script
    ... api.base_url ... api.received[0].json
"""

import json
import socket
import threading
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

HANG = object()
"""A step: send nothing more, until the caller closes the connection."""
BREAK = object()
"""A step: drop the connection in the middle of the body."""
USAGE = {"prompt_tokens": 1000, "completion_tokens": 100, "total_tokens": 1100}
DONE = b"data: [DONE]\n\n"


def event(document):
    return f"data: {json.dumps(document, ensure_ascii=False)}\n\n".encode()


def delta(content=None, finish_reason=None, index=0, **fields):
    fields |= {} if content is None else {"content": content}
    return event({"choices": [{"index": index, "delta": fields, "finish_reason": finish_reason}]})


def completion(answer="Paris", usage=USAGE, finish_reason="stop", **fields):
    choice = {"index": 0, "message": {"role": "assistant", "content": answer}, "finish_reason": finish_reason}
    return {"id": "chatcmpl-1", "object": "chat.completion", "choices": [choice], "usage": usage, **fields}


@dataclass
class Script:
    """Steps are bytes to send, seconds to pause, a threading.Event to wait for, HANG or BREAK."""

    steps: list = field(default_factory=list)
    status: int = 200
    headers: dict = field(default_factory=dict)
    before: object = None
    """A step taken before the headers."""

    @classmethod
    def json(cls, document, status=200, headers=None, before=None):
        body = document if isinstance(document, bytes) else json.dumps(document).encode()
        framing = {"content-type": "application/json", "content-length": str(len(body))}
        return cls([body], status, framing | (headers or {}), before)

    @classmethod
    def stream(cls, *steps, headers=None):
        return cls(list(steps), 200, {"content-type": "text/event-stream"} | (headers or {}))


@dataclass
class Received:
    method: str
    path: str
    headers: dict
    body: bytes
    closed_by_caller: threading.Event = field(default_factory=threading.Event)

    @property
    def json(self):
        return json.loads(self.body)


class Upstream(ThreadingHTTPServer):
    request_queue_size = 1024
    block_on_close = False

    def __init__(self, answer="Paris", port=0, ssl_context=None):
        super().__init__(("127.0.0.1", port), _Handler)
        if ssl_context:
            self.socket = ssl_context.wrap_socket(self.socket, server_side=True)
        self.base_url = f"{'https' if ssl_context else 'http'}://127.0.0.1:{self.server_address[1]}/v1"
        self.connections = set()
        self.reset(answer)

    def reset(self, answer="Paris"):
        self.answer, self.received, self.respond, self._queued = answer, [], self.ordinary, deque()

    def queue(self, *scripts):
        self._queued.extend(scripts)

    def script_for(self, received):
        self.received.append(received)
        return self._queued.popleft() if self._queued else self.respond(received)

    def ordinary(self, received):
        route = received.path.partition("?")[0]
        if route.endswith("/models"):
            return Script.json({"object": "list", "data": [{"id": "mock", "object": "model"}]})
        if not route.endswith(("/completions", "/responses")):
            return Script.json({"path": received.path, "bytes": len(received.body)})
        body = received.json
        answer = self.answer(body) if callable(self.answer) else self.answer
        if route.endswith("/responses"):
            return _response(body, answer)
        if not body.get("stream"):
            whole = completion(answer, model=body.get("model"))
            if "prompt" in body:
                whole["choices"] = [{"index": 0, "text": answer, "finish_reason": "stop"}]
            return Script.json(whole)
        words = answer.split(" ")
        pieces = [delta(word) for word in (words[0], *(f" {word}" for word in words[1:]))]
        usage = [event({"choices": [], "usage": USAGE})] * ("stream_options" in body)
        return Script.stream(delta("", role="assistant"), *pieces, delta(finish_reason="stop"), *usage, DONE)

    def handle_error(self, request, client_address):
        """Callers hang up on purpose."""

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
        for connection in list(self.connections):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)


def _response(body, answer):
    message = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": answer}]}
    usage = {"input_tokens": 1000, "output_tokens": 100, "total_tokens": 1100}
    whole = {"id": "resp_1", "object": "response", "status": "completed", "output": [message], "usage": usage}
    if not body.get("stream"):
        return Script.json(whole)
    return Script.stream(
        event({"type": "response.output_text.delta", "delta": answer}),
        event({"type": "response.completed", "response": whole}),
    )


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        self.server.connections.add(self.connection)
        try:
            super().handle()
        finally:
            self.server.connections.discard(self.connection)

    def answer(self):
        headers = {name.lower(): value for name, value in self.headers.items()}
        received = Received(self.command, self.path, headers, self._body())
        script = self.server.script_for(received)
        try:
            self._play(script)
        except ConnectionAbortedError:
            self.close_connection = True
        except OSError:
            self.close_connection = True
            received.closed_by_caller.set()

    do_GET = do_POST = do_PUT = do_DELETE = do_HEAD = answer  # noqa: N815

    def _body(self):
        if "chunked" not in self.headers.get("transfer-encoding", ""):
            return self.rfile.read(int(self.headers.get("content-length", 0)))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return body

    def _play(self, script):
        self._wait(script.before)
        chunked = "content-length" not in script.headers
        self.send_response_only(script.status)
        for name, value in (script.headers | ({"transfer-encoding": "chunked"} if chunked else {})).items():
            self.send_header(name, value)
        self.end_headers()
        for step in script.steps:
            if not isinstance(step, bytes):
                self._wait(step)
            elif step:
                self.wfile.write(b"%x\r\n%b\r\n" % (len(step), step) if chunked else step)
        if chunked:
            self.wfile.write(b"0\r\n\r\n")

    def _wait(self, step):
        if step is BREAK:
            raise ConnectionAbortedError
        if step is HANG:
            self.connection.recv(1)
            raise ConnectionResetError
        if isinstance(step, threading.Event):
            step.wait(120)
        elif step:
            threading.Event().wait(step)

    def log_message(self, *_):
        pass
