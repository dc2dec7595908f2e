"""The requests that a sweep sends, which reuse prefixes as much as the workload does and no more."""

import heapq
import random
import secrets
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from models.errors import InputError
from models.evidence.tolerances import CACHED_SHARE_WITHIN
from router.protocols.request import Request
from router.protocols.usage import TOKENS_PER_MESSAGE
from router.workloads.entry import Entry
from router.workloads.rewrite import streamed, with_answers, with_opening, with_output_length

# Each word with its space is one token to common tokenizers, and four characters to the estimate.
_TEXT = (
    "the and for are but not you all any can had her was one our out day get has him his how man new now old "
    "see two way who boy did its let put say she too use air art bed big box car cat cut dog end eye far few"
)
_WORDS = [f" {word}" for word in _TEXT.split()]


def synthetic_request(entry: Entry, copy: str, number: str) -> Request:
    """Make up a prompt of the entry's length, sharing a prefix only where the workload says that it does."""
    tokens = max(1, (entry.input_tokens or 0) - TOKENS_PER_MESSAGE)
    if entry.prefix_blocks:
        parts = [(f"block {block}", entry.block_tokens) for block in entry.prefix_blocks]
    else:
        parts = [("cached", entry.cached_input_tokens or 0)]
    words: list[str] = []
    for name, length in (*parts, (f"own {number}", tokens)):
        words += random.Random(f"{copy} {name}").choices(_WORDS, k=min(length, tokens - len(words)))
    return Request("chat", {"messages": [{"role": "user", "content": "".join(words)}]})


MAX_ROWS = 20_000
MAX_TEXT_TOKENS = 25_000_000
USUAL_PAUSE_S, LONGEST_PAUSE_S = 15, 60
"""The pause between a conversation's turns where the workload has no times, and the limit where it has."""


class NoRequestsError(InputError):
    """The workload holds nothing that can be sent."""


@dataclass(frozen=True)
class Turn:
    """One request of a conversation, with the answers that came before it."""

    row: list[Entry]
    copy: str
    number: int
    answers: tuple[str, ...] = ()

    @property
    def entry(self) -> Entry:
        return self.row[len(self.answers)]


class Feed:
    """An endless supply of requests. Each pass over the rows opens with new text, so that it misses the
    cache."""

    def __init__(
        self,
        rows: Iterable[list[Entry]],
        *,
        output_tokens: int | None,
        exactly: bool,
        most_cached_share: float = 1,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        """Set `exactly` if the server can be told to keep writing until an answer has a given length."""
        self.rows, self.whole = _first_rows(rows)
        self.copies = 0
        self._output_tokens, self._exactly = output_tokens, exactly
        self._most_cached_share, self._clock = most_cached_share, clock
        self._taken, self._copy = 0, ""
        self._paused: list[tuple[float, int, Turn]] = []
        self._warm_share, self._draw = 1.0, random.Random(0)

    def shuffle(self) -> None:
        """Shuffle rows that have no real order, or a file sorted by subject would give each step other
        work."""
        entries = (entry for row in self.rows for entry in row)
        if not any(each.at_s is not None or each.conversation or each.prefix_blocks for each in entries):
            random.Random(0).shuffle(self.rows)

    def take(self) -> Turn:
        if self._paused and self._paused[0][0] <= self._clock():
            return heapq.heappop(self._paused)[-1]
        position = self._taken % len(self.rows)
        if position == 0:
            # Not seeded: the server may still have the prompts of an earlier sweep or replay in its cache.
            self._copy, self.copies = secrets.token_hex(4), self.copies + 1
        self._taken += 1
        return Turn(self.rows[position], self._copy, self._taken)

    def answered(self, turn: Turn, answer: str) -> None:
        """Queue the conversation's next turn after a pause, in which other traffic can evict its prefix."""
        if len(turn.answers) + 1 < len(turn.row):
            following = Turn(turn.row, turn.copy, turn.number, (*turn.answers, answer))
            then_s, next_s = turn.entry.at_s, following.entry.at_s
            pause_s = (
                USUAL_PAUSE_S if then_s is None or next_s is None else min(next_s - then_s, LONGEST_PAUSE_S)
            )
            heapq.heappush(self._paused, (self._clock() + pause_s, turn.number, following))

    def limit_cache_hits(self, cached_share: float | None) -> None:
        """Make more requests miss the cache, if the last step's share of hits may be above the traffic's."""
        if cached_share is None:
            if any(row[0].request for row in self.rows):
                self._warm_share = min(self._warm_share, self._most_cached_share)
        elif cached_share > self._most_cached_share + CACHED_SHARE_WITHIN / 2:
            self._warm_share *= self._most_cached_share / cached_share

    def wanted_output_tokens(self, turn: Turn) -> int | None:
        """The answer length to ask for. None for a real prompt, whose answer is as long as the model makes
        it."""
        return self._output_tokens or (None if turn.entry.request else turn.entry.output_tokens)

    def request(self, turn: Turn) -> Request:
        entry = turn.entry
        copy = turn.copy if self._draw.random() < self._warm_share else secrets.token_hex(4)
        if entry.request is None:
            request = synthetic_request(entry, copy, f"{turn.number}.{len(turn.answers)}")
        else:
            request = with_answers(entry.request, turn.answers) if entry.awaits_answers else entry.request
            request = with_opening(request, f"[{copy}]\n")
        if tokens := self.wanted_output_tokens(turn):
            request = with_output_length(request, tokens, exactly=self._exactly)
        return streamed(request, True)


def _first_rows(rows: Iterable[list[Entry]]) -> tuple[list[list[Entry]], bool]:
    """Read rows into memory, so that the disk cannot delay the schedule, and say whether they all fitted.

    The rows of one conversation become one row, whose turns then wait for each other.
    """
    kept: list[list[Entry]] = []
    conversations: dict[str, list[Entry]] = {}
    text_tokens = count = 0
    for row in rows:
        if count >= MAX_ROWS or text_tokens >= MAX_TEXT_TOKENS:
            return kept, False
        if usable := [entry for entry in row if _is_usable(entry)]:
            name = usable[0].conversation if len(row) == 1 else None
            turns = conversations.setdefault(name, []) if name else []
            kept += [] if turns else [turns]
            turns += usable
            count += 1
            text_tokens += sum(entry.input_length or 0 for entry in usable if entry.request)
    if not kept:
        raise NoRequestsError(
            "The workload has no prompts, and no lengths of single requests. "
            "Name another with --workload, or give --input-tokens and --output-tokens."
        )
    return kept, True


def _is_usable(entry: Entry) -> bool:
    if entry.request:
        return not entry.skipped and not entry.request.unmirrorable
    return bool(entry.input_tokens and entry.output_tokens) and not (entry.skipped or entry.is_total)
