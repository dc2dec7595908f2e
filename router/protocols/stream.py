"""Read an event stream as it passes through, changing none of the bytes that the client asked for."""

from collections.abc import Callable
from dataclasses import replace

from router.protocols.dialects.dialect import Token
from router.protocols.documents import object_in
from router.protocols.events import EventSplitter, data_of, split_whole
from router.protocols.reply import Reply
from router.protocols.request import Request
from router.protocols.usage import estimate_tokens

_DONE, _NAMED_ERROR = b"[DONE]", b"event: error"
DECODE_EVERY = 64
"""While skimming, one event in this many is decoded, to estimate usage if none arrives."""

PassOn = Callable[[bytes], bool]
"""Sends bytes to the client at once, or returns False if that would have to wait."""


class StreamReader:
    """Follows one stream, to time its tokens and collect its reply. Times are on the caller's clock."""

    def __init__(self, request: Request, *, keep_text: bool, hide_usage: bool) -> None:
        """Events between the first answer token and the end are skimmed: timed and counted, not decoded.

        With `keep_text` they are decoded later, in batches, which costs much less than one at a time.
        """
        self.first_token_at: float | None = None
        self.first_answer_at: float | None = None
        self.last_token_at: float | None = None
        self.deltas = request.dialect.deltas(request.choices)
        self._notable, self._token_mark = request.dialect.skim
        self._keep_text, self._hide_usage = keep_text, hide_usage
        self._splitter = EventSplitter()
        self._skimming = False
        self._postponed = bytearray()
        self._decoded_tokens = self._skimmed_tokens = 0
        self._next_sample = DECODE_EVERY
        self._hid_open_crlf: bool | None = None

    @property
    def held_bytes(self) -> int:
        return len(self._splitter.pending) + len(self._postponed) + self.deltas.generated.tell()

    def feed(self, chunk: bytes, now: float) -> bytes:
        """Return the bytes to pass on. They are whole events, so that an error event can follow them."""
        if self.skim(chunk, now):
            return chunk
        passed = b""
        if self._hid_open_crlf is not None and chunk:
            # The last event ended in CR. If LF follows, it shares that event's fate.
            if chunk.startswith(b"\n"):
                passed, chunk = (b"" if self._hid_open_crlf else b"\n"), chunk[1:]
            self._hid_open_crlf = None
        kept = [passed]
        for event in self._splitter.split(chunk):
            shown = self._skim(event, now) or self._read(event, now)
            kept.append(event if shown else b"")
            open_crlf = event.endswith(b"\r") and not self._splitter.pending
            self._hid_open_crlf = not shown if open_crlf else None
        self._skimming = self._skimming and self._hid_open_crlf is None and not self.deltas.ended
        return b"".join(kept)

    def skim(self, chunk: bytes, now: float, pass_on: PassOn | None = None) -> bool:
        """Take a chunk of whole events that need no decoding, or return False to have it fed instead."""
        return chunk.endswith(b"\n\n") and not self._splitter.pending and self._skim(chunk, now, pass_on)

    def close(self, now: float) -> bytes:
        """Return what is left to pass on. A last event that was cut in half is dropped."""
        rest = bytes(self._splitter.pending)
        self._splitter.pending.clear()
        return rest if self._read(rest, now) and self.deltas.ended else b""

    def reply(self) -> Reply:
        self._catch_up()
        reply = self.deltas.reply()
        if reply.usage is not None and self.deltas.output_counted:
            return reply
        decoded = max(self._decoded_tokens, estimate_tokens(self.deltas.generated.getvalue()))
        scale = 1 if self._keep_text else 1 + self._skimmed_tokens / max(1, self._decoded_tokens)
        estimate, usage = round(decoded * scale), reply.usage
        if usage is not None:
            usage = replace(usage, output_tokens=max(estimate, usage.output_tokens), estimated=True)
        return replace(reply, usage=usage, estimated_output_tokens=estimate)

    def _skim(self, events: bytes, now: float, pass_on: PassOn | None = None) -> bool:
        if not self._skimming or self._skimmed_tokens >= self._next_sample:
            return False
        if (
            _DONE in events
            or _NAMED_ERROR in events
            or self._notable.search(events)
            or (pass_on and not pass_on(events))
        ):
            return False
        if tokens := events.count(self._token_mark):
            self._skimmed_tokens += tokens
            self.last_token_at = now
        # An event with no output may still open a tool call.
        if self._keep_text and b"data:" in events:
            self._postponed += events
        return True

    def _catch_up(self) -> None:
        if self._postponed:
            for event in split_whole(bytes(self._postponed)):
                self._decoded_tokens += self.deltas.add(object_in(data_of(event))) is not Token.NONE
            self._postponed.clear()

    def _read(self, event: bytes, now: float) -> bool:
        """Decode an event, and return whether the client is to see it."""
        self._catch_up()
        self._next_sample = self._skimmed_tokens + DECODE_EVERY
        data = data_of(event)
        if data == _DONE:
            self.deltas.ended = True
            return True
        document = object_in(data)
        if token := self.deltas.add(document):
            self._time(token, now)
        return not (
            self._hide_usage
            and document.get("usage")
            and not document.get("choices")
            and not document.get("error")
        )

    def _time(self, token: Token, now: float) -> None:
        self._decoded_tokens += 1
        self.last_token_at = now
        if self.first_token_at is None:
            self.first_token_at = now
        if token is Token.ANSWER:
            self._skimming = True
            if self.first_answer_at is None:
                self.first_answer_at = now
