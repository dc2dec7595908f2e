"""Apply the scrubber to every field of a row that a client, an endpoint or a check filled in."""

import json
import re
from functools import lru_cache

from msgspec.structs import replace

from router.ledger.schema.rows import AttemptRow, FeedbackRow, GradingRow, LabelRow, Row, TaskRow, TextRow
from router.ledger.storage.journal_files import encode_line
from router.privacy.scrubber import Scrubber

MAX_ERROR_CHARACTERS = 400
MAX_SCRUBBED_CHARACTERS = 1000
"""A field among the figures is cut to this length first, so that no pattern can take long over it."""

_STRING_OR_LONG_NUMBER = re.compile(r'"[^"\\]*+(?:\\.[^"\\]*+)*+"|(?<![\d.])-?\d{10}[\d.eE+-]*')


class FigureScrubber:
    """Scrubs the short fields of every row but texts. Most values repeat, so the results are cached."""

    def __init__(self, scrubber: Scrubber) -> None:
        self._scrubber = scrubber
        self._name = lru_cache(4096)(lambda name: scrubber.name(name[:MAX_SCRUBBED_CHARACTERS]))
        # Tags and tiers have been put in lower case by now, which must not hide them from a pattern.
        caseless = Scrubber(
            tuple(f"(?i){pattern}" for pattern in scrubber.patterns),
            scrubber.replacement,
            keys=tuple(key.lower() for key in scrubber.keys) + scrubber.keys,
        )
        self._label = lru_cache(4096)(lambda label: caseless.name(label[:MAX_SCRUBBED_CHARACTERS]))
        self._message = lru_cache(256)(lambda message: scrubber.message(message[:MAX_SCRUBBED_CHARACTERS]))
        self._json_token = lru_cache(256)(lambda token: json.dumps(scrubber.document(json.loads(token))))

    def scrub(self, row: Row) -> Row:
        name = self._name
        if isinstance(row, TaskRow):
            return replace(
                row,
                requested_model=row.requested_model and name(row.requested_model),
                tags=row.tags and list(dict.fromkeys(map(self._label, row.tags))),
                source_id=row.source_id and self._scrubber.identifier(row.source_id),
            )
        if isinstance(row, AttemptRow):
            return replace(
                row,
                # It is cut after it is scrubbed, since half of a match no longer matches.
                error=row.error and self._message(row.error)[:MAX_ERROR_CHARACTERS],
                finish_reason=row.finish_reason and name(row.finish_reason),
                service_tier=row.service_tier and name(row.service_tier),
                billing_tier=row.billing_tier and self._label(row.billing_tier),
                region=row.region and self._label(row.region),
                other_model=row.other_model and name(row.other_model),
                usage_json=row.usage_json and self._usage(row.usage_json),
            )
        if isinstance(row, GradingRow):
            return replace(
                row, results=[replace(each, reason=self._message(each.reason)) for each in row.results]
            )
        if isinstance(row, FeedbackRow):
            return replace(row, reason=row.reason and self._message(row.reason))
        if isinstance(row, LabelRow):
            return replace(row, labeller=row.labeller and name(row.labeller))
        return row

    def _usage(self, usage_json: str) -> str:
        """Scrub the strings, and only those numbers that are too long to be token counts."""
        if not self._scrubber.could_change(usage_json):
            return usage_json
        return _STRING_OR_LONG_NUMBER.sub(lambda found: self._json_token(found[0]), usage_json)


def scrubbed_text_line(row: TextRow, scrubber: Scrubber) -> bytes:
    """Scrub a row of text and encode it. Patterns can take long over it, so call this in a child process."""
    return encode_line(
        replace(
            row,
            request_json=row.request_json and _scrubbed_json(row.request_json, scrubber),
            expected_json=row.expected_json and _scrubbed_json(row.expected_json, scrubber),
            answer=row.answer and scrubber.text(row.answer),
            tool_calls_json=row.tool_calls_json and _scrubbed_json(row.tool_calls_json, scrubber),
            refusal=row.refusal and scrubber.text(row.refusal),
        )
    )


def _scrubbed_json(text: str, scrubber: Scrubber) -> str:
    """Encode it again even if nothing matched, since decoding skips the first of two keys with one name."""
    return json.dumps(scrubber.document(json.loads(text)), ensure_ascii=False, separators=(",", ":"))
