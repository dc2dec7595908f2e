"""The arithmetic of the budget and the breaker."""

import pytest

from router.attempts.attempt import Attempt
from router.attempts.task import Task
from router.policies.breaker import Breaker
from router.protocols.request import request_from
from router.proxy.budget import ShadowBudget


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


def test_a_process_has_an_equal_part_of_what_is_left():
    budget = ShadowBudget()
    budget.take_reading(60, read_at=100)
    budget.charge(3, now=101)
    assert budget.left_usd(100, processes=4) == pytest.approx(7)
    budget.take_reading(80, read_at=160)
    assert budget.left_usd(100, processes=4) == pytest.approx(5)


def test_a_process_never_spends_more_than_its_part_of_the_whole():
    budget = ShadowBudget()
    budget.charge(25, now=0)
    budget.take_reading(25, read_at=60)
    assert budget.left_usd(100, processes=4) == 0


def test_a_ledger_that_lost_rows_refills_nothing():
    budget = ShadowBudget()
    budget.take_reading(90, read_at=0)
    budget.charge(10, now=1)
    budget.take_reading(90, read_at=60)
    assert budget.left_usd(100, processes=1) == 0
