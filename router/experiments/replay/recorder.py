"""Decide what a replay counts against a model: its own errors, but no rate limit, misconfiguration or
outage."""

from collections import defaultdict
from collections.abc import Collection

from router.attempts.attempt import Attempt
from router.attempts.recorder import Recorder
from router.attempts.task import Task
from router.ledger.journal import Journal
from router.ledger.schema.rows import Excuse
from router.ledger.scrubbing import MAX_SCRUBBED_CHARACTERS
from router.settings.settings import Settings

MAX_FAILURES_IN_A_ROW = 20


class ReplayRecorder(Recorder):
    """Records attempts, leaving excused ones out of the pair so that a later try can take their place.

    A failure counts against an endpoint only once it has answered something else, and is held back until
    then.
    """

    def __init__(self, journal: Journal, settings: Settings, *, answered_before: Collection[str]) -> None:
        super().__init__(journal, settings.storage)
        self._scrubber = settings.scrubber()
        self._answered = set(answered_before)
        self._held: dict[str, dict[Attempt, Task]] = defaultdict(dict)

    def attempt(self, task: Task, attempt: Attempt) -> None:
        row = attempt.row
        # The replay also prints errors on the terminal.
        row.error = row.error and self._scrubber.message(row.error[:MAX_SCRUBBED_CHARACTERS])
        if attempt.unreachable:
            row.excuse = "switched_off"
        elif row.http_status in (402, 429):
            row.excuse = "budget"
        elif row.http_status in (403, 405) or 300 <= (row.http_status or 200) < 400:
            row.excuse = "misconfigured"
        called_for_the_pair = row.in_pair and row.final and not (row.excuse or row.recorded)
        if called_for_the_pair and not attempt.ok:
            self._held[row.endpoint][attempt] = task
            return
        if called_for_the_pair:
            self._answered.add(row.endpoint)
            self._release(row.endpoint, None)
        self._write(task, attempt)

    def holds(self, attempt: Attempt) -> bool:
        return attempt in self._held[attempt.row.endpoint]

    def finish(self) -> None:
        for endpoint, held in list(self._held.items()):
            # A server that works may refuse many prompts in a row, as too long, say.
            breakdowns = sum(not 400 <= (each.row.http_status or 200) < 500 for each in held)
            if breakdowns >= MAX_FAILURES_IN_A_ROW:
                self._release(endpoint, "switched_off")
            else:
                self._release(endpoint, None if endpoint in self._answered else "misconfigured")

    def _release(self, endpoint: str, excuse: Excuse | None) -> None:
        for attempt, task in self._held.pop(endpoint, {}).items():
            attempt.row.excuse = excuse
            self._write(task, attempt)

    def _write(self, task: Task, attempt: Attempt) -> None:
        attempt.row.in_pair = attempt.row.in_pair and attempt.row.excuse is None
        super().attempt(task, attempt)
