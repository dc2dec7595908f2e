import json
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from router.protocols.request import Request, request_from
from router.protocols.stream import StreamReader
from tests.support.outside import shared_data
from tests.support.servers.upstream import DONE, USAGE, delta, event

CHAT = Request("chat", {"stream": True})
STOP = delta(finish_reason="stop")
COUNTS = event({"choices": [], "usage": USAGE})
STREAMS = (
    "completions_stream",
    "n2_stream",
    "responses_stream",
    "stream_no_usage",
    "stream_unicode",
    "stream_usage",
    "tool_call_stream",
)


def read(pieces, request=CHAT, *, keep_text=True, hide_usage=False):
    """Each piece arrives one second after the last."""
    reader = StreamReader(request, keep_text=keep_text, hide_usage=hide_usage)
    passed = b"".join(reader.feed(piece, now) for now, piece in enumerate(pieces))
    return passed + reader.close(len(pieces)), reader


@pytest.mark.parametrize("name", STREAMS)
def test_a_capture_cut_at_every_byte_reads_the_same(name):
    body = shared_data(f"captures/{name}.body").read_bytes()
    request = request_from(json.loads(shared_data(f"captures/{name}.request").read_bytes()))
    whole = read([body], request)[1].reply()
    assert whole.finish_reason
    assert whole.answer or whole.tool_calls
    bytewise = [body[at : at + 1] for at in range(len(body))]
    # Events are alike, so the two ends of a long capture hold every kind of place.
    places = {*range(len(body))[:500], *range(len(body))[-700:]}
    for pieces in (bytewise, *([body[:at], body[at:]] for at in places)):
        passed, reader = read(pieces, request)
        assert passed == body
        assert reader.reply() == whole


TEXT = st.text(st.sampled_from('ab "\\\n\r\u2028\x85日😀'), min_size=1, max_size=4)
TRAPS = st.sampled_from(["data: [DONE]", '"usage":{"prompt_tokens":1}', "error", "\n\n"])


@given(
    st.lists(TEXT | TRAPS, min_size=1, max_size=5),
    st.sampled_from([b"\n", b"\r\n", b"\r"]),
    st.booleans(),
    st.booleans(),
    st.data(),
)
def test_any_stream_cut_anywhere(texts, line_end, keep_text, hide_usage, data):
    before = (
        b"retry: 1000\n\n: keep-alive\n\n" + b"".join(map(delta, texts)).replace(b"data: {", b"data:{") + STOP
    )
    body, expected = (
        (before + counts + DONE).replace(b"\n", line_end) for counts in (COUNTS, COUNTS * (not hide_usage))
    )
    cuts = sorted(data.draw(st.sets(st.integers(0, len(body)), max_size=12)) | {0, len(body)})
    for bounds in (cuts, range(len(body) + 1)):
        pieces = [body[start:end] for start, end in pairwise(bounds)]
        passed, reader = read(pieces, keep_text=keep_text, hide_usage=hide_usage)
        reply = reader.reply()
        assert passed == expected
        assert (reply.finish_reason, reply.error, reply.usage.output_tokens) == ("stop", None, 100)
        assert not keep_text or reply.answer == "".join(texts)


def test_reasoning_is_the_first_token_and_not_the_answer():
    pieces = [b": hello\n\n", delta("", role="assistant"), delta(reasoning="Hm"), delta("4"), delta("2")]
    reader = read([*pieces, b": ping\n\n", STOP, COUNTS, DONE])[1]
    assert (reader.first_token_at, reader.first_answer_at, reader.last_token_at) == (2, 3, 4)
    assert reader.reply().answer == "42"


def test_azures_opening_event_is_not_taken_for_the_usage_event():
    opening = event({"choices": [], "prompt_filter_results": []})
    assert read([opening, STOP, COUNTS, DONE], hide_usage=True)[0] == opening + STOP + DONE


def test_tool_calls_are_joined_by_index():
    def call(index, **function):
        return delta(tool_calls=[{"index": index, "function": function}])

    pieces = [call(0, name="f", arguments='{"a"'), call(1, name="g", arguments="{"), call(0, arguments=":1}")]
    reply = read([*pieces, call(1, arguments="}"), delta(finish_reason="tool_calls")])[1].reply()
    assert reply.tool_calls == (("f", '{"a":1}'), ("g", "{}"))


def test_a_stream_with_two_choices_has_not_ended_with_one():
    request, pieces = Request("chat", {"n": 2}), [delta("b", index=1), delta("a"), STOP]
    assert not read(pieces, request)[1].deltas.ended
    reader = read([*pieces, delta(finish_reason="length", index=1)], request)[1]
    assert (reader.deltas.ended, reader.reply().answer, reader.reply().finish_reason) == (True, "a", "stop")


def test_an_unsampled_stream_decodes_few_events_and_is_still_estimated():
    pieces = [delta("sixteen letters ")] * 1000
    skimmed, decoded = (read(pieces, keep_text=keep_text)[1] for keep_text in (False, True))
    assert len(skimmed.reply().answer) < len(decoded.reply().answer) / 50
    assert skimmed.reply().estimated_output_tokens == decoded.reply().estimated_output_tokens == 4000
    assert skimmed.last_token_at == 999


def test_half_an_event_is_never_passed_on():
    assert read([delta("a"), delta("b")[:20]])[0] == delta("a")
    assert read([STOP, b"data: [DONE]"])[0] == STOP + b"data: [DONE]"
