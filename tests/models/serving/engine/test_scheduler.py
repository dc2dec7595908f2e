from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from models.errors import InputError
from models.serving.engine.scheduler import ScheduledRequest, Scheduler
from tests.support.replicas import replica

TIGHT = replica(tp=1, max_batch=6, max_step_tokens=512)


def loaded(copy, *requests):
    scheduler = Scheduler(copy)
    for request in requests:
        scheduler.add(request)
    return scheduler


@given(
    st.lists(st.tuples(st.integers(1, 3500), st.integers(1, 40), st.integers(0, 5000)), max_size=12),
    st.data(),
)
def test_every_request_gets_its_tokens_within_the_limits(lengths, data):
    requests = [ScheduledRequest(*each) for each in lengths]
    scheduler, tokens, finished = loaded(TIGHT, *requests), Counter(), []
    cancel_at = {data.draw(st.integers(0, 30)): request for request in requests[::4]}
    steps = 0
    while not scheduler.idle:
        step = scheduler.step()
        tokens.update(step.emitted)
        finished += step.finished
        assert step.duration_s > 0 and scheduler.running <= 6 and scheduler.kv_share <= 1
        if steps in cancel_at:
            scheduler.cancel(cancel_at[steps])
        steps += 1
    assert set(requests) - set(cancel_at.values()) <= set(finished)
    assert [tokens[request] for request in finished] == [request.output_tokens for request in finished]
    assert scheduler.kv_share == 0


def test_skipping_ahead_takes_as_long_as_stepping():
    def drained_s(horizon_s):
        scheduler = loaded(replica(tp=4), *(ScheduledRequest(500 * n, 300 * n) for n in range(1, 9)))
        durations = []
        while not scheduler.idle:
            durations.append(scheduler.advance(horizon_s).duration_s)
        return sum(durations), len(durations)

    (stepped_s, steps), (skipped_s, skips) = drained_s(0), drained_s(1e9)
    assert skipped_s == pytest.approx(stepped_s, rel=0.002)
    assert skips < 15 < 2400 <= steps


def test_a_long_prompt_is_read_in_chunks_while_others_decode():
    short, long = ScheduledRequest(10, 100), ScheduledRequest(2000, 5)
    scheduler = loaded(TIGHT, short, long)
    assert [scheduler.step().emitted for _ in range(4)] == [[short], [short], [short], [short, long]]


def test_a_cached_prefix_is_not_computed_again():
    cold, warm = (
        loaded(replica(tp=4), ScheduledRequest(8000, 1, cached)).step().duration_s for cached in (0, 7200)
    )
    assert warm < cold / 4


def test_a_full_cache_queues_requests_until_one_leaves():
    first, second = (ScheduledRequest(TIGHT.kv_tokens * 2 // 3, 10) for _ in range(2))
    scheduler = loaded(TIGHT, first, second)
    while not scheduler.step().emitted:
        pass
    assert (scheduler.running, scheduler.waiting) == (1, 1)
    scheduler.cancel(first)
    scheduler.step()
    assert (scheduler.running, scheduler.waiting) == (1, 0)


def test_a_request_that_can_never_fit_is_refused():
    with pytest.raises(InputError, match="Shorten it"):
        loaded(TIGHT, ScheduledRequest(TIGHT.max_request_tokens, 1))
