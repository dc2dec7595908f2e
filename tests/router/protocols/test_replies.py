"""What each protocol's replies are read as, down to the row in the ledger."""

from itertools import accumulate, pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from models.economics.prices.price import Price
from router.attempts.attempt import Attempt
from router.attempts.task import Task
from router.checks.text import finished
from router.protocols.dialects import read_reply
from router.protocols.request import Request
from router.protocols.stream import StreamReader
from tests.support.agents import (
    MESSAGES_USAGE,
    function_call,
    message,
    message_events,
    named,
    output_text,
    response,
    response_events,
    text,
    tool_use,
)
from tests.support.servers.upstream import DONE, USAGE, completion, delta, event

PRICE = Price(input=3, cached_input=0.3, cache_write=3.75, output=15)
STOP = delta(finish_reason="stop")


def follow(api, pieces, delays_s=None, *, keep_text=True):
    """Return the attempt that a stream leaves, and the bytes that reach the client."""
    task = Task(Request(api, {"stream": True}), "live")
    reader = StreamReader(task.request, keep_text=keep_text, hide_usage=False)
    times_s = accumulate(delays_s or [0] * len(pieces))
    passed = b"".join(map(reader.feed, pieces, times_s)) + reader.close(0)
    attempt = Attempt.of(task, "api", "served")
    attempt.settle_stream(task, reader, PRICE, 0)
    attempt.row = replace(attempt.row, attempt_id="", task_id="", started_at=0)
    return attempt, passed


def counts(**usage):
    return event({"choices": [], "usage": USAGE | {"total_tokens": None} | usage})


def chat_stream(words):
    call = {"index": 0, "id": "a", "function": {"name": "weather", "arguments": '{"city": "Paris"}'}}
    return [*map(delta, words), delta(tool_calls=[call]), delta(finish_reason="tool_calls"), counts(), DONE]


def completions_stream(words):
    pieces = [event({"choices": [{"index": 0, "text": word, "finish_reason": None}]}) for word in words]
    return [*pieces, event({"choices": [{"text": "", "finish_reason": "stop"}], "usage": USAGE}), DONE]


def messages_stream(words):
    thinking = {"type": "thinking", "thinking": "Hm, hm."}
    return message_events(message(thinking, text("".join(words)), tool_use()))


STREAMS = {
    "chat": chat_stream,
    "completions": completions_stream,
    "responses": lambda words: response_events(response(output_text("".join(words)), function_call())),
    "messages": messages_stream,
}
TRAPS = ["é日😀", '"', "\n\n", "\u2028", "error", "data: [DONE]", '"message_stop"', '"usage":{', "a "]


@pytest.mark.parametrize("api", STREAMS)
@given(
    st.lists(st.sampled_from(TRAPS), min_size=1, max_size=6),
    st.sampled_from([b"\n", b"\r\n"]),
    st.booleans(),
    st.data(),
)
def test_a_stream_split_at_any_byte_gives_the_same_row(api, words, line_end, keep_text, data):
    events = [each.replace(b"\n", line_end) for each in STREAMS[api](words)]
    body, (expected, _) = b"".join(events), follow(api, events)
    cuts = sorted(data.draw(st.sets(st.integers(0, len(body)), max_size=8)) | {0, len(body)})
    attempt, passed = follow(api, [body[start:end] for start, end in pairwise(cuts)], keep_text=keep_text)
    assert (passed, attempt.row) == (body, expected.row)
    assert (attempt.row.usage_source, attempt.row.outcome) == ("reported", "ok")
    if keep_text:
        assert attempt.reply.answer == "".join(words)
        assert attempt.reply.tool_calls == (
            () if api == "completions" else (("weather", '{"city": "Paris"}'),)
        )


@pytest.mark.parametrize("api", STREAMS)
def test_a_stream_that_arrives_a_byte_at_a_time_gives_the_same_row(api):
    body = b"".join(STREAMS[api](TRAPS))
    bytewise, passed = follow(api, [body[at : at + 1] for at in range(len(body))])
    whole, _ = follow(api, [body])
    assert (passed, bytewise.row, bytewise.reply) == (body, whole.row, whole.reply)


def test_a_message_costs_the_same_whole_and_streamed():
    whole = message(text("Sunny."), tool_use())
    row = follow("messages", message_events(whole))[0].row
    assert (row.input_tokens, row.cached_input_tokens, row.cache_write_tokens) == (10_000, 9000, 900)
    assert row.cost_usd == pytest.approx((100 * 3 + 9000 * 0.3 + 900 * 3.75 + 50 * 15) / 1e6)
    reply = read_reply("messages", whole)
    assert PRICE.charge(reply.usage).usd == row.cost_usd
    assert (reply.answer, reply.finish_reason, row.finish_reason) == ("Sunny.", "tool_calls", "tool_calls")


def test_running_totals_replace_each_other():
    *events, ending, stop = message_events(message(text("Sunny.")))
    earlier = named("message_delta", delta={}, usage={"output_tokens": 30, "input_tokens": 400})
    zeroes = named("message_delta", delta={}, usage={"output_tokens": 50, "cache_read_input_tokens": 0})
    row = follow("messages", [*events, earlier, ending, zeroes, stop])[0].row
    assert (row.input_tokens, row.output_tokens) == (400 + 9900, 50)


@pytest.mark.parametrize("keep_text", [True, False])
def test_a_cut_message_keeps_its_input_counts_and_estimates_its_output(keep_text):
    events = message_events(message(text("word" * 300)))[:-3]
    error = named("error", error={"type": "overloaded_error", "message": "Overloaded"})
    row = follow("messages", [*events, error], keep_text=keep_text)[0].row
    assert (row.outcome, row.error, row.usage_source) == ("error", "Overloaded", "estimated")
    assert (row.cached_input_tokens, row.output_tokens) == (9000, pytest.approx(300, rel=0.2))


@pytest.mark.parametrize(
    ("api", "reply", "accepted"),
    [
        ("chat", completion("la la la", finish_reason="repetition"), False),
        *(
            ("messages", message(text("So"), stop_reason=reason), reason in ("end_turn", "stop_sequence"))
            for reason in ("end_turn", "stop_sequence", "max_tokens", "refusal", "pause_turn")
        ),
    ],
)
def test_only_a_finished_answer_is_accepted(api, reply, accepted):
    assert (finished(read_reply(api, reply), allow_length=False).status == "passed") == accepted


def test_hidden_reasoning_is_not_in_the_time_per_token():
    usage = counts(completion_tokens=416, completion_tokens_details={"reasoning_tokens": 400})
    row = follow("chat", [*[delta("w ")] * 16, STOP, usage], [1, *[0.06] * 15, 0, 0])[0].row
    assert (row.ttft_ms, row.tpot_ms) == pytest.approx((1000, 60))


def test_omitted_thinking_is_timed_from_the_start_of_its_block():
    whole = message({"type": "thinking", "thinking": ""}, text("word" * 10), usage=MESSAGES_USAGE)
    events = message_events(whole)
    # Forty tokens of thinking take 0.8 s in silence, and then ten of text follow at the same pace.
    row = follow("messages", events, [0, 0, 0.5, 0.78, 0, *[0.02] * 10, 0, 0, 0])[0].row
    assert (row.ttft_ms, row.first_answer_ms, row.tpot_ms) == pytest.approx((500, 1300, 20))


def test_thinking_inside_the_content_is_reasoning():
    thinking = [{"type": "thinking", "thinking": [text("hm ")]}]
    events = [*[delta(thinking)] * 40, *[delta("w ")] * 5, STOP, counts(completion_tokens=45)]
    attempt = follow("chat", events, [0.2, *[0.04] * 44, 0, 0])[0]
    assert (attempt.row.ttft_ms, attempt.row.tpot_ms) == pytest.approx((200, 40))
    assert attempt.reply.answer == "w " * 5
    assert read_reply("chat", completion([*thinking, text("Yes")])).answer == "Yes"


def test_a_new_id_starts_a_new_tool_call():
    def piece(call_id, **function):
        return delta(tool_calls=[{"index": 0, "id": call_id, "function": function}])

    pieces = [
        piece("one", name="stock", arguments='{"sku":'),
        piece("a piece with an id of its own", arguments='"bolt"}'),
        piece("two", name="stock", arguments="{"),
        piece("two", name="stock", arguments='"sku":"nut"}'),
    ]
    calls = follow("chat", [*pieces, STOP])[0].reply.tool_calls
    assert calls == (("stock", '{"sku":"bolt"}'), ("stock", '{"sku":"nut"}'))


def test_a_spoken_replys_transcript_is_its_answer():
    whole = completion(None)
    whole["choices"][0]["message"]["audio"] = {"id": "a", "data": "AAAA", "transcript": "On Friday."}
    pieces = [
        delta(audio=audio) for audio in ({"transcript": "On "}, {"data": "AAAA"}, {"transcript": "Friday."})
    ]
    assert read_reply("chat", whole).answer == follow("chat", [*pieces, STOP])[0].reply.answer == "On Friday."
