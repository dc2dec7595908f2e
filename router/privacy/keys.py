"""Recognise API keys: the router's own by their values, and anybody's by their shape."""

import re
from collections.abc import Iterable
from functools import lru_cache
from html.entities import html5

from router.privacy.quick_search import surely_lacks

HIDDEN = "<hidden>"
SHORTEST_SECRET = 6
_RECOGNISABLE_START = 20
_SHORT_CHARACTERS = 2**13
_MOST_KEYS_AT_ONCE = 256
"""With thousands of words in one pattern, the quick search becomes a very slow one."""

CREDENTIAL_NAME = re.compile(r"key|token|secret|auth|passw|credential|cookie|^sig", re.IGNORECASE)

# The literal comes first, since that makes the search several times faster. An escaped control
# character, such as a line break, ends a word.
_SK = r"sk-(?:(?<!\wsk-)|(?<=\\[nrtbf]sk-)|(?<=\\u00[01][0-9a-fA-F]sk-))"
KEY_IN_TEXT = re.compile(_SK + r"(?=[\w-]{0,64}\d)[\w-]{32,}")
"""The shape of an OpenAI or Anthropic key, strict enough to leave the ordinary words of a prompt alone."""

# This matches wherever KEY_IN_TEXT does. The two engines disagree on which letters beyond ASCII make words,
# so it takes them all. A longer run would make the search slow on a text that is full of near misses.
_LIKE_KEY_IN_TEXT = r"sk-[A-Za-z0-9_\x{80}-\x{10FFFF}-]{12}"

KEY_IN_MESSAGE = re.compile(
    _SK + r"[\w*.-]{6,}"
    r"|\b(?:AIza|AKIA|gsk_|hf_|xai-|fw_|nvapi-|pplx-)[\w-]{16,}"
    r"|(?:(?<=[Bb]earer )|(?<=[Kk]ey=)|(?<=[Kk]ey: )|(?<=token=)|(?<=provided: ))[\w*./+=-]{16,}"
)
"""The shapes in which error messages quote keys. Hiding too much of an error does little harm."""


def looks_like_key(word: str) -> bool:
    """Tell a generated key from a placeholder or a setting, such as `EMPTY` or `2026-01-01`."""
    has_letter, has_digit = re.search("[A-Za-z]", word), re.search(r"\d", word)
    return "://" not in word and (len(word) >= 16 or bool(len(word) >= 8 and has_letter and has_digit))


def may_hold_key(text: str | bytes, keys: tuple[str, ...]) -> bool:
    """Tell whether the text has a part of one of these keys, or the shape of anybody's."""
    parts = [longest_plain_part(key) for key in keys]
    if (
        len(text) > _SHORT_CHARACTERS
        and len(parts) <= _MOST_KEYS_AT_ONCE
        and surely_lacks(text, "|".join([_LIKE_KEY_IN_TEXT, *parts]))
    ):
        return False
    text = text if isinstance(text, str) else text.decode()
    return any(part in text for part in parts) or bool(KEY_IN_TEXT.search(text))


def hide_keys(text: str, keys: Iterable[str]) -> str:
    """Hide each key, also where it is escaped for JSON, a URL or HTML, or cut short."""
    for key in keys:
        if longest_plain_part(key) in text:
            text = _spellings(key).sub(HIDDEN, text)
    return text


@lru_cache(maxsize=1024)
def longest_plain_part(key: str) -> str:
    """Return a part that every spelling of the key contains, for a quick search."""
    return max(re.split(r"[^A-Za-z0-9_-]", key[:_RECOGNISABLE_START]), key=len)


@lru_cache(maxsize=1024)
def _spellings(key: str) -> re.Pattern[str]:
    parts = list(map(_spellings_of_character, key))
    start, rest = parts[:_RECOGNISABLE_START], parts[_RECOGNISABLE_START:]
    return re.compile("".join(start) + (rf"(?:{''.join(rest)}|[\w-]*)" if rest else ""))


@lru_cache(maxsize=128)
def _spellings_of_character(character: str) -> str:
    if re.fullmatch("[A-Za-z0-9_-]", character):
        return re.escape(character)
    code = ord(character)
    names = "".join(f"|{name}" for name, text in html5.items() if text == character and name.endswith(";"))
    entity = rf"&(?:amp;){{0,8}}(?:#0{{0,8}}{code};|(?i:#x0{{0,8}}{code:x});{names})"
    return rf"(?:{entity}|\\{{0,8}}{re.escape(character)}|(?i:%{code:02x}|\\{{1,8}}u{code:04x}))"
