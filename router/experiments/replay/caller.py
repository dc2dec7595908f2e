"""Get one arm's answer: wait out its rate limits, and give up on an endpoint that answers nothing."""

import asyncio
import time
from collections import Counter, defaultdict

from router.attempts.attempt import Attempt
from router.attempts.remedies import explain_failure
from router.attempts.retries import pause_before_retry_s
from router.attempts.runner import Runner
from router.attempts.task import Task
from router.experiments.replay.estimate import ASSUMED_OUTPUT_TOKENS
from router.experiments.replay.options import ReplayOptions
from router.experiments.replay.recorder import MAX_FAILURES_IN_A_ROW
from router.ledger.schema.rows import Role


class Pace:
    """Keeps the calls to one endpoint within its limits per minute."""

    def __init__(self, requests_per_minute: float | None, tokens_per_minute: float | None) -> None:
        self._per_request_s = 60 / requests_per_minute if requests_per_minute else 0.0
        self._per_token_s = 60 / tokens_per_minute if tokens_per_minute else 0.0
        self._next_at = 0.0
        self._turn = asyncio.Lock()

    async def wait(self, tokens: int, stop: asyncio.Event) -> None:
        """Wait for the next turn. Calls are spread evenly, as providers also enforce limits over short
        spans."""
        async with self._turn:
            while not stop.is_set() and (delay_s := self._next_at - time.monotonic()) > 0:
                await asyncio.sleep(min(delay_s, 0.2))
            self.pause(max(self._per_request_s, tokens * self._per_token_s))

    def pause(self, seconds: float) -> None:
        self._next_at = max(self._next_at, time.monotonic() + seconds)


MAX_RATE_LIMITS_IN_A_ROW = 12
_CONNECTION_TRIES = 3
_FIRST_PAUSE_S, _LONGEST_BACKOFF_S = 0.25, 30


class ReplayCaller:
    def __init__(self, runner: Runner, options: ReplayOptions, stop: asyncio.Event) -> None:
        self.failure: str | None = None
        """Why it is pointless to go on. `stop` is then set."""
        self._runner, self._stop = runner, stop
        self._paces: dict[str, Pace] = defaultdict(
            lambda: Pace(options.requests_per_minute, options.tokens_per_minute)
        )
        self._answers: Counter[str] = Counter()
        self._failures: Counter[str] = Counter()

    async def answer(self, task: Task, endpoint: str, role: Role) -> Attempt:
        """Call the endpoint until it answers or fails. The attempt has an `excuse` if it must be sent
        again."""
        request, pace, tries, spent_usd = task.request, self._paces[endpoint], 0, 0.0
        tokens = request.estimated_input_tokens + (request.max_output_tokens or ASSUMED_OUTPUT_TOKENS)
        while True:
            await pace.wait(tokens, self._stop)
            # Without the second call of an agreement check, answers that are paid for stay ungraded.
            if self._stop.is_set() and (tries or role != "judge"):
                unsent = Attempt.of(task, endpoint, role, "shed")
                unsent.row.excuse, unsent.earlier_cost_usd = "shutdown", spent_usd
                return unsent
            answers_before = self._answers[endpoint]
            attempt = await self._runner.attempt(task, endpoint, role)
            attempt.earlier_cost_usd += spent_usd
            tries, spent_usd = tries + 1, attempt.spent_usd
            pause_s = _pause_s(attempt, tries)
            if pause_s is None:
                self._note(attempt)
                return attempt
            pace.pause(pause_s)
            await pace.wait(0, self._stop)
            # If other calls got through meanwhile, the quota is not exhausted, so the tries start again.
            tries = tries if self._answers[endpoint] == answers_before else 0

    def _note(self, attempt: Attempt) -> None:
        if attempt.row.outcome == "shed":
            return
        endpoint, status = attempt.row.endpoint, attempt.row.http_status or 200
        self._answers[endpoint] += attempt.ok
        self._failures[endpoint] = 0 if attempt.ok else self._failures[endpoint] + 1
        hopeless = attempt.unreachable or status in (401, 402, 429)
        if hopeless or self._failures[endpoint] >= MAX_FAILURES_IN_A_ROW:
            self.failure = self.failure or explain_failure(self._runner.settings, attempt)
            self._stop.set()


def _pause_s(attempt: Attempt, tries: int) -> float | None:
    backoff_s = min(_LONGEST_BACKOFF_S, _FIRST_PAUSE_S * 2.0 ** (tries - 1))
    if attempt.unreachable:
        return backoff_s if tries < _CONNECTION_TRIES else None
    out_of_credit = b"insufficient_quota" in (attempt.body or b"")
    if attempt.row.http_status != 429 or out_of_credit or tries >= MAX_RATE_LIMITS_IN_A_ROW:
        return None
    asked_s = pause_before_retry_s(attempt)
    return asked_s if asked_s is None or tries == 1 else max(asked_s, backoff_s)
