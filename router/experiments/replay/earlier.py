"""What earlier runs of a replay left in the ledger."""

import json
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, NamedTuple

from router.attempts.task import Task
from router.ledger.disk_index import DiskIndex
from router.ledger.reader import open_ledger
from router.ledger.schema.rows import Outcome
from router.ledger.storage.location import EmptyLedgerError
from router.protocols.reply import Reply, read_tool_calls
from router.settings.settings import Settings

# An attempt can be written before its task, so it is a replay's unless its task says otherwise.
_ATTEMPTS = """
    CREATE TEMP TABLE replayed AS
    SELECT attempt_id, task_id, endpoint, role, outcome, finish_reason, accepted, emulated, started_at,
        recorded, in_pair AND final AND excuse IS NULL AS answered,
        if(recorded, 0, coalesce(cost_usd, cost_high_usd)) AS spent_usd,
        attempt_id IN (SELECT attempt_id FROM gradings) AS graded
    FROM attempts
    WHERE experiment = $experiment AND task_id NOT IN (SELECT task_id FROM tasks WHERE origin != 'replay')"""
_ANSWERS = """
    SELECT replayed.task_id, endpoint, replayed.attempt_id, outcome, accepted, graded, emulated,
        texts.task_id IS NOT NULL, answer, tool_calls_json, refusal, finish_reason
    FROM replayed LEFT JOIN texts
        ON texts.attempt_id = if(NOT graded OR ($with_answers AND role = 'served'), replayed.attempt_id, NULL)
    WHERE answered"""
_SET_UPS = """
    SELECT DISTINCT endpoint, settings_json FROM replayed
    ASOF JOIN (SELECT started_at, settings_json FROM runs WHERE command = 'replay') USING (started_at)
    WHERE answered AND outcome = 'ok' AND NOT recorded"""
_CHECKS = """
    SELECT DISTINCT arg_max(checks_hash, graded_at) FROM gradings JOIN replayed USING (attempt_id)
    WHERE answered AND outcome = 'ok' GROUP BY attempt_id"""
_SPENT = "SELECT task_id, sum(spent_usd) FROM replayed GROUP BY ALL HAVING sum(spent_usd) > 0"
_TASKS = "SELECT task_id FROM tasks WHERE experiment = $experiment AND origin = 'replay'"
_OBSERVED = "SELECT source_id FROM tasks WHERE experiment = $experiment AND origin = 'observed' AND paired"


class EarlierAnswer(NamedTuple):
    """One endpoint's final answer to one task in an earlier run."""

    attempt_id: str
    outcome: Outcome
    accepted: bool | None
    graded: bool
    emulated: bool
    reply: Reply | None = None
    """The reply, which is read back only to grade it or to continue its conversation."""

    @property
    def settled(self) -> bool:
        """Whether it is graded already, or has no stored text to grade."""
        return self.graded or self.reply is None


class Past(NamedTuple):
    """What earlier runs left of one task."""

    answers: dict[str, EarlierAnswer]
    """The answers by endpoint."""
    spent_usd: float
    recorded: bool
    """Whether the task has its row in `tasks`."""
    observed: bool
    """Whether it is a log record that the router has already paired, as an observation."""

    def arms_left(self, arms: Iterable[str]) -> list[str]:
        """Return the arms whose answer is still to be fetched or graded."""
        if self.observed:
            return []
        return [arm for arm in arms if arm not in self.answers or not self.answers[arm].settled]


class Earlier:
    """An index, by task, of the answers and spending of an experiment's earlier replays."""

    def __init__(self, settings: Settings, experiment: str, *, with_answers: bool) -> None:
        self.set_ups: list[tuple[str, dict[str, Any]]] = []
        """Each endpoint's name, with its table in a config under which it answered."""
        self.checks_hashes: set[str] = set()
        self._index, self._scrubber = DiskIndex(), settings.scrubber()
        named = {"experiment": experiment}
        with suppress(EmptyLedgerError), open_ledger(settings) as ledger:
            run = ledger.connection.execute
            run(_ATTEMPTS, named)
            for name, settings_json in run(_SET_UPS).fetchall():
                if table := json.loads(settings_json).get("endpoints", {}).get(name):
                    self.set_ups.append((name, table))
            self.checks_hashes = {each for (each,) in run(_CHECKS).fetchall()}
            self._keep("answer", ledger.rows(_ANSWERS, {"with_answers": with_answers}))
            self._keep("spent", ledger.rows(_SPENT))
            self._keep("task", ledger.rows(_TASKS, named))
            self._keep("observed", ledger.rows(_OBSERVED, named))

    def of(self, task: Task) -> Past:
        find, task_id = self._index.find, task.task_id
        return Past(
            {endpoint: _answer(*row) for endpoint, *row in find(f"answer {task_id}")},
            sum(spent_usd for (spent_usd,) in find(f"spent {task_id}")),
            bool(find(f"task {task_id}")),
            bool(find(f"observed {self._scrubber.identifier(task.source_id or '')}")),
        )

    def _keep(self, kind: str, rows: Iterable[tuple[Any, ...]]) -> None:
        for key, *row in rows:
            self._index.add(f"{kind} {key}", row)


def _answer(*row: Any) -> EarlierAnswer:
    attempt_id, outcome, accepted, graded, emulated, stored, text, calls_json, refusal, finish_reason = row
    calls = read_tool_calls(json.loads(calls_json or "null"))
    reply = Reply(text or "", calls, refusal, finish_reason) if stored else None
    return EarlierAnswer(attempt_id, outcome, accepted, graded, bool(emulated), reply)
