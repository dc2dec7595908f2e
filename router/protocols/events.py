"""Server-sent events, cut from bytes that arrive in pieces of any size."""

import re

# Only CR, LF and CRLF end a line. Servers send U+2028 and its kin unescaped inside text.
_BLANK_LINE = re.compile(rb"(?>\r\n|\r|\n){2}")
_TWO_LINE_FEEDS = re.compile(rb"\n\n")


class EventSplitter:
    def __init__(self) -> None:
        self.pending = bytearray()
        """The start of an event that has not ended yet."""

    def split(self, chunk: bytes) -> list[bytes]:
        """Return the events that this chunk completes, byte for byte, with their line ends."""
        resume = max(0, len(self.pending) - 2)
        self.pending += chunk
        events, start = [], 0
        blank_line = _BLANK_LINE if self.pending.find(b"\r", resume) >= 0 else _TWO_LINE_FEEDS
        for end in [found.end() for found in blank_line.finditer(self.pending, resume)]:
            events.append(bytes(self.pending[start:end]))
            start = end
        del self.pending[:start]
        return events


def split_whole(events: bytes) -> list[bytes]:
    """Split bytes that hold only whole events, and drop their line ends."""
    return _BLANK_LINE.split(events) if b"\r" in events else events.split(b"\n\n")


def data_of(event: bytes) -> bytes:
    """Return an event's data, which is empty for a comment."""
    lines = event.splitlines()
    if len(lines) == 1:
        return lines[0][5:].strip() if event.startswith(b"data:") else b""
    if len(lines) == 2 and event.startswith(b"event:") and lines[1].startswith(b"data:"):
        return lines[1][5:].strip()
    return b"\n".join(line[5:] for line in lines if line.startswith(b"data:")).strip()
