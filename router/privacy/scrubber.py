"""The one scrubber. It takes keys and `redact` matches out of text, messages and any JSON value."""

import json
import re
from bisect import bisect_right
from dataclasses import dataclass
from functools import cached_property
from hashlib import blake2b
from itertools import count
from typing import Any

from router.privacy.encoded_text import scrub_encoded
from router.privacy.keys import HIDDEN, KEY_IN_MESSAGE, KEY_IN_TEXT, hide_keys, may_hold_key
from router.privacy.matches import find_matches, replace_spans
from router.privacy.vocabulary import ENCODED_FIELDS, IDENTIFIERS, NUMERIC_SETTINGS, WORDS

DIGEST_PREFIX = "redacted_"

_LARGEST_SETTING = 10**6
_SEEN_BESIDE_KEY = 256
_JSON_TOKEN = re.compile(r'"[^"\\]*+(?:\\.[^"\\]*+)*+"|-?\d[\d.eE+-]*')
_DATA_URL_HEAD = re.compile(r"data:([^,]{0,256});base64,", re.IGNORECASE)
_MEDIA_URL = re.compile(
    r"data:(?:image|audio|video|application|text)/[a-z0-9.+-]{1,24}(?:;charset=[\w-]{1,12})?"
    r";base64,[A-Za-z0-9+/=]*"
)
_BASE64 = re.compile(r"[A-Za-z0-9+/=_-]{256,}")
_KINDS_OF_BASE64 = frozenset({"type", "format", "media_type", "filename"})
_PROTOCOL_OBJECT = frozenset({"type", "role", "arguments", "parameters", "input_schema", "schema"})
_IDENTIFIER = re.compile(r"[\w-]+", re.ASCII)


@dataclass(frozen=True, repr=False)
class Scrubber:
    """Patterns can be slow, so the router runs `text` and `document` in a child process: see
    background.py."""

    patterns: tuple[str, ...] = ()
    replacement: str = "[redacted]"
    keys: tuple[str, ...] = ()
    """The router's keys, which are hidden everywhere."""
    secrets: tuple[str, ...] = ()
    """The keys, and other secrets that a prompt may hold by chance. These are hidden in errors and logs."""
    model_names: frozenset[str] = frozenset()
    """The models that the config names. They are spared like the protocol's own words."""

    def could_change(self, encoded: str | bytes) -> bool:
        """Tell quickly whether the value with this JSON encoding needs scrubbing at all."""
        return bool(self.patterns) or may_hold_key(encoded, self.keys)

    def text(self, text: str) -> str:
        """Scrub a text. If it is JSON it stays valid JSON."""
        text = KEY_IN_TEXT.sub(HIDDEN, hide_keys(text, self.keys))
        if not self.patterns:
            return text
        if _is_json(text):
            return self._across_tokens(_JSON_TOKEN.sub(self._token, text))
        return replace_spans(text, find_matches(text, self._compiled), self.replacement)

    def message(self, message: str) -> str:
        """Scrub an error message, a check's reason or a line of the log."""
        return self.text(KEY_IN_MESSAGE.sub(HIDDEN, hide_keys(message, self.secrets)))

    def for_client(self, error: bytes) -> bytes:
        """Take only the router's own secrets out of an endpoint's error, and leave every other byte."""
        text = hide_keys(error.decode(errors="surrogateescape"), self.secrets)
        return text.encode(errors="surrogateescape")

    def name(self, name: str) -> str:
        """Scrub a word that may be the protocol's or the config's own, such as a field's or a
        model's name."""
        return name if name in WORDS or name in self.model_names else self.text(name)

    def identifier(self, identifier: str) -> str:
        """Replace an id that needs scrubbing by a digest, so that different ids stay different."""
        return identifier if self.name(identifier) == identifier else digest_of(identifier)

    def document(self, value: Any) -> Any:
        """Return a copy of a JSON value with its strings, numbers and object keys scrubbed."""
        if isinstance(value, str):
            if head := _DATA_URL_HEAD.match(value):
                value = head[0] + scrub_encoded(value[head.end() :], head[1], self.text)
            return value if _MEDIA_URL.fullmatch(value) else self.name(value)
        if isinstance(value, dict):
            return self._object(value)
        if isinstance(value, list | tuple):
            return [self.document(item) for item in value]
        if _is_number(value) and (scrubbed := self.text(str(value))) != str(value):
            return scrubbed
        return value

    @cached_property
    def _compiled(self) -> list[re.Pattern[str]]:
        return [re.compile(pattern) for pattern in self.patterns]

    def _object(self, fields: dict[str, Any]) -> dict[str, Any]:
        scrubbed: dict[str, Any] = {}
        repeats = count(2)
        for key, value in fields.items():
            if key in NUMERIC_SETTINGS and _is_number(value):
                # An endpoint would refuse a text here, so a long number that matches is left out.
                if abs(value) < _LARGEST_SETTING or self.document(value) == value:
                    scrubbed[key] = value
                continue
            if (name := self.name(key)) != key and name in scrubbed:
                name = f"{name} {next(repeats)}"
            scrubbed[name] = self._field(fields, key, value)
        return scrubbed

    def _field(self, fields: dict[str, Any], key: str, value: Any) -> Any:
        if isinstance(value, str):
            if key == "file_data" or (key == "data" and fields.get("type") == "base64"):
                value = scrub_encoded(value, str(fields.get("media_type"))[:256], self.text)
            if key in ENCODED_FIELDS and fields.keys() & _KINDS_OF_BASE64 and _BASE64.fullmatch(value):
                return value
            in_protocol = fields.keys() & _PROTOCOL_OBJECT or len(fields) == 1
            if key in IDENTIFIERS and in_protocol and _IDENTIFIER.fullmatch(value):
                return self.identifier(value)
        scrubbed = self.document(value)
        is_users_own = key not in WORDS or key in IDENTIFIERS
        if self.patterns and is_users_own and (isinstance(scrubbed, str) or _is_number(scrubbed)):
            return self.replacement if self._matches_with_key(key, scrubbed) else scrubbed
        return scrubbed

    def _matches_with_key(self, key: str, value: str | float) -> bool:
        """Tell whether a pattern such as `"pin": \\d+` would match once this field is written as JSON."""
        quote = '"' if isinstance(value, str) else ""
        return any(
            start <= len(before) < end
            for before in (f'"{key}":{quote}', f'"{key}": {quote}')
            for start, end in find_matches(f"{before}{str(value)[:_SEEN_BESIDE_KEY]}{quote}", self._compiled)
        )

    def _token(self, found: re.Match[str]) -> str:
        text = json.loads(found[0]) if found[0].startswith('"') else found[0]
        scrubbed = self.text(text)
        return found[0] if scrubbed == text else json.dumps(scrubbed, ensure_ascii=False)

    def _across_tokens(self, text: str) -> str:
        """Replace whole each JSON token that a match like `"pin": \\d+` touches."""
        spans = [
            (start, end)
            for start, end in find_matches(text, self._compiled)
            if '"' in text[start:end] or not find_matches(text[start:end], self._compiled)
        ]
        if not spans:
            return text
        ends = [end for _, end in spans]

        def touched(token: re.Match[str]) -> bool:
            following = bisect_right(ends, token.start())
            return following < len(spans) and spans[following][0] < token.end()

        tokens = (token.span() for token in _JSON_TOKEN.finditer(text) if touched(token))
        return replace_spans(text, tokens, json.dumps(self.replacement, ensure_ascii=False))


def digest_of(identifier: str) -> str:
    return DIGEST_PREFIX + blake2b(identifier.encode(errors="replace"), digest_size=10).hexdigest()


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _is_json(text: str) -> bool:
    if not text.lstrip().startswith(("{", "[", '"')):
        return False
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True
