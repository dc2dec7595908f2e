"""A long text is searched for keys in another way than a short one, with the same result."""

import json

import msgspec
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from router.privacy.keys import KEY_IN_TEXT, longest_plain_part, may_hold_key
from router.protocols.request import parse_request

KEYS = ("k3y/with+signs=0123456789abcdef", "own-KEY_0123456789")
TAIL = "a1" * 16
PADDING = " " * 20_000


def texts(*pieces):
    return st.lists(st.sampled_from(pieces), max_size=6).map("".join)


@given(texts(*KEYS, "own-KEY", "sk-", "ta", TAIL, TAIL[1:], "é", "٣", "²", "-", " ", "\\n", "\0", "\ud83d"))
@example(f"\ud83d sk-{TAIL}")
@example(f"sk-é{TAIL[1:]}")
def test_a_long_text_holds_a_key_just_if_a_plain_search_finds_one(text):
    plain = any(longest_plain_part(key) in text for key in KEYS) or bool(KEY_IN_TEXT.search(text))
    assert may_hold_key(PADDING + text, KEYS) == plain
    if "\ud83d" not in text:
        assert may_hold_key((PADDING + text).encode(), KEYS) == plain


@given(
    texts(
        "sk-",
        r"\u0073k-",
        r"sk\u002D",
        TAIL,
        r"\u000a",
        r"\n",
        r"\u001b",
        r"\u001B",
        r"\u00e9",
        "u0073k-",
        r"\/",
        r"\\",
    )
)
@example(rf"\u000ask-{TAIL}")
@example(rf"\u0073k-{TAIL}")
@example(r"\ud83d")
def test_the_clients_own_bytes_hide_no_key_that_encoding_them_again_would_show(text):
    request = parse_request("chat", f'{{"messages": [{{"content": "{PADDING}{text}"}}]}}'.encode())
    assert json.loads(request.encoded) == request.body
    assert may_hold_key(request.encoded, ()) == may_hold_key(msgspec.json.encode(request.body), ())


@pytest.mark.parametrize(
    ("start", "text", "as_sent"),
    [
        (b"", "é\\n\\u001b".encode(), True),
        (b"", rb"\\u00e9", True),
        (b"", rb"\u00e9", False),
        (b"", rb"\\\u00e9", False),
        (b"", b"\xff", False),
        (b"\xef\xbb\xbf", b"", False),
    ],
)
def test_a_long_body_is_encoded_again_only_if_it_is_oddly_spelt(start, text, as_sent):
    request = parse_request("chat", b'%b{"prompt": "%b%b"}' % (start, PADDING.encode(), text))
    assert (request.encoded is request.raw) == as_sent
    assert msgspec.json.decode(request.encoded) == request.body


@pytest.mark.parametrize("padding", ["", PADDING])
def test_a_key_after_any_control_character_is_found_in_the_encoded_text(padding):
    missed = [
        code
        for code in range(32)
        if not may_hold_key(msgspec.json.encode(f"{padding}{chr(code)}sk-{TAIL}"), ())
    ]
    assert missed == []
