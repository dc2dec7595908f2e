"""The arithmetic of the breaker."""

from router.attempts.attempt import Attempt
from router.attempts.task import Task
from router.policies.breaker import Breaker
from router.protocols.request import request_from


def ended(outcome, status):
    attempt = Attempt.of(Task(request_from({}), "live"), "trial", "shadow", outcome)
    attempt.row.http_status = status
    return attempt


def test_the_breaker_tests_once_in_each_pause_and_closes_on_success():
    breaker = Breaker(failures=2, pause_s=10)
    for status in (500, 400, 500):
        breaker.note(ended("error", status), now=0)
    assert not breaker.is_open
    breaker.note(ended("timeout", None), now=0)
    assert [breaker.admits(now) for now in (9, 10, 11, 20)] == [False, True, False, True]
    breaker.note(ended("ok", 200), now=21)
    assert breaker.admits(21)
