"""Count a call once, however many lines of a log describe it."""

import re
from collections.abc import Iterable, Iterator

from router.workloads.entry import Entry

REPEATED = "another line has the same reply id"
_IDS_PER_GENERATION = 50_000
# Ollama draws its ids from a thousand numbers, so different calls share them.
_NOT_UNIQUE = re.compile(r"(?:chat)?cmpl-\d{1,3}")


def without_repeats(rows: Iterable[list[Entry]]) -> Iterator[list[Entry]]:
    """Mark each row that repeats a recent call as left out.

    Agents log a line for each block of a reply, with the output so far. Of such a run, the fullest is kept.
    """
    recent: set[int] = set()
    older: set[int] = set()
    held: list[Entry] | None = None
    held_call = None
    for row in rows:
        call = _call(row)
        if call is not None and (call in recent or call in older):
            if held and call == held_call and (row[0].output_tokens or 0) > (held[0].output_tokens or 0):
                held, row = row, held
            yield [Entry(skipped=REPEATED, record=row[0].record)]
            continue
        if held:
            yield held
        held, held_call = (None if call is None else row), call
        if call is None:
            yield row
            continue
        if len(recent) == _IDS_PER_GENERATION:
            older, recent = recent, set()
        recent.add(call)
    if held:
        yield held


def _call(row: list[Entry]) -> int | None:
    """Identify the row's call. Its prompt counts too, because some servers give every reply one id."""
    if len(row) != 1 or row[0].skipped or not row[0].reply_id or _NOT_UNIQUE.fullmatch(row[0].reply_id):
        return None
    entry = row[0]
    return hash((entry.reply_id, entry.input_tokens, entry.request and entry.request.last_user_text))
