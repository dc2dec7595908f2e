from collections import Counter
from itertools import takewhile

import pytest

from models.errors import InputError
from router.experiments.sweep.feed import Feed
from router.experiments.sweep.source import open_feed
from router.workloads.entry import Entry
from router.workloads.file_pass import Hints
from router.workloads.workload_file import read_workload
from tests.support.configs import settings_from
from tests.support.experiments import config
from tests.support.workloads import write_lines


def feed_of(tmp_path, rows, exactly=True, **more):
    rows = read_workload(write_lines(tmp_path / "w", rows)).rows
    return Feed(rows, output_tokens=None, exactly=exactly, **more)


def shared_opening(one, other):
    same = takewhile(lambda pair: pair[0] == pair[1], zip(one, other, strict=False))
    return "".join(character for character, _ in same)


def prompts(feed, count):
    return [feed.request(feed.take()).prompt_text for _ in range(count)]


def test_a_shared_system_prompt_is_reused_but_no_request_is_repeated(tmp_path):
    rows = [{"system": "Long rules. " * 20, "question": question} for question in ("One", "Two")]
    first, second, first_again = prompts(feed_of(tmp_path, rows), 3)
    assert len(shared_opening(first, second)) > 240
    assert len(shared_opening(first, first_again)) < 9
    assert len(shared_opening(first, *prompts(feed_of(tmp_path, rows), 1))) < 9


def test_a_turn_waits_for_the_answer_before_it_and_then_for_a_pause(tmp_path):
    now = [0]
    feed = feed_of(tmp_path, [{"turns": ["A1", "A2"]}, {"turns": ["B1", "B2"]}], clock=lambda: now[0])
    first = feed.take()
    feed.answered(first, "a1")
    now[0] = 14
    assert feed.request(feed.take()).last_user_text == "B1"
    now[0] = 15
    assert feed.request(feed.take()).prompt_text == f"{feed.request(first).prompt_text}\na1\nA2"


def test_the_logged_turns_of_a_conversation_keep_their_own_pause():
    now = [0]
    logged = [("a", 0, 10), ("a", 40, 20), ("b", 41, 30), ("c", 42, 40)]
    rows = [[Entry(conversation=name, at_s=at, input_tokens=n, output_tokens=1)] for name, at, n in logged]
    feed, sent = Feed(rows, output_tokens=None, exactly=True, clock=lambda: now[0]), []
    for now[0] in (0, 39, 40, 41):
        feed.answered(turn := feed.take(), "")
        sent.append(turn.entry.input_tokens)
    assert sent == [10, 30, 20, 40]


@pytest.mark.parametrize(("hits", "warm"), [(0.9, 1 / 3), (0.3, 1), (None, 0.3)])
def test_requests_are_made_to_miss_the_cache_until_it_is_no_warmer_than_for_the_traffic(tmp_path, hits, warm):
    rows = [{"system": "Long rules.", "question": f"Why {number}?"} for number in range(900)]
    feed = feed_of(tmp_path, rows, most_cached_share=0.3)
    feed.limit_cache_hits(hits)
    [(_, sharing)] = Counter(prompt[:10] for prompt in prompts(feed, 900)).most_common(1)
    assert sharing / 900 == pytest.approx(warm, abs=0.05)


def test_a_traces_blocks_are_shared_exactly_as_it_says(tmp_path):
    rows = [
        {"input_length": 1200, "output_length": 9, "hash_ids": ids}
        for ids in ([0, 1, 2], [0, 1, 3], [4, 5, 6])
    ]
    first, second, third = prompts(feed_of(tmp_path, rows), 3)
    assert 1024 <= len(shared_opening(first, second).split()) < 1030
    assert len(shared_opening(first, third).split()) < 6


@pytest.mark.parametrize("exactly", [True, False])
def test_lengths_become_a_request(tmp_path, exactly):
    feed = feed_of(tmp_path, [{"input_tokens": 300, "output_tokens": 9}], exactly)
    request = feed.request(feed.take())
    assert (request.estimated_input_tokens, request.max_output_tokens, request.streamed) == (300, 9, True)
    assert ("ignore_eos" in request.body) == exactly


@pytest.mark.parametrize("timed", [False, True])
def test_a_sorted_file_is_shuffled_unless_its_order_is_that_of_arrival(tmp_path, timed):
    rows = [
        {"input_tokens": n, "output_tokens": 9} | ({"timestamp": n} if timed else {}) for n in range(1, 50)
    ]
    settings = settings_from(tmp_path, config())
    feed, _ = open_feed(settings, "trial", None, write_lines(tmp_path / "w", rows), Hints(), None, None)
    lengths = [feed.take().entry.input_tokens for _ in rows]
    assert (sorted(lengths), lengths == sorted(lengths)) == (list(range(1, 50)), timed)


def test_totals_are_no_lengths():
    with pytest.raises(InputError, match="--input-tokens"):
        Feed([[Entry(is_total=True, input_tokens=9, output_tokens=9)]], output_tokens=None, exactly=True)
