"""Tasks and attempts, written as rows of the ledger."""

from collections.abc import Callable, Iterable

from router.attempts.attempt import Attempt
from router.attempts.task import Task
from router.ledger.journal import Journal
from router.ledger.schema.quotes import without_quotes
from router.ledger.schema.rows import AttemptRow, Row, TaskRow, TextRow
from router.ledger.schema.throttling import is_throttled
from router.protocols.documents import write_json
from router.protocols.reply import tool_calls_json
from router.settings.storage import Storage

MAX_NAME_CHARACTERS = 200
_STATUSES_THAT_QUOTE_PROMPTS = (400, 413, 422)


class Recorder:
    def __init__(
        self, journal: Journal, storage: Storage, append: Callable[[Row], object] | None = None
    ) -> None:
        """Rows go to the journal's queue, or to `append` if it is given."""
        self._append = append or journal.append
        self.journal = journal
        self.task_listeners: list[Callable[[TaskRow], None]] = []
        self.attempt_listeners: list[Callable[[AttemptRow], None]] = []
        self._storage = storage

    def announce(self, rows: Iterable[Row]) -> None:
        """Tell the listeners of rows that were stored by other means."""
        for row in rows:
            if isinstance(row, TaskRow):
                for task_listener in self.task_listeners:
                    task_listener(row)
            elif isinstance(row, AttemptRow):
                for listener in self.attempt_listeners:
                    listener(row)

    def task_row(self, task: Task) -> TaskRow:
        request = task.request
        return TaskRow(
            task_id=task.task_id,
            run_id=self.journal.run_id,
            started_at=task.started_at,
            origin=task.origin,
            cluster_id=task.cluster_id,
            experiment=task.experiment,
            api=request.api,
            requested_model=request.model and request.model[:MAX_NAME_CHARACTERS],
            streamed=request.streamed,
            tags=task.tags,
            paired=task.paired,
            pair_probability=task.pair_probability,
            unmirrorable=request.unmirrorable,
            source_id=task.source_id,
            drawn_singly=task.drawn_singly,
            needs=",".join(sorted(request.needs)),
        )

    def task(self, task: Task, row: TaskRow) -> None:
        self.task_without_text(row)
        if task.paired and self._storage.keeps_text_of(task.request.body):
            self._append(
                TextRow(
                    task_id=task.task_id,
                    written_at=task.started_at,
                    request_json=task.request.encoded.decode(),
                    expected_json=None if task.expected is None else write_json(task.expected),
                )
            )

    def task_without_text(self, row: TaskRow) -> None:
        self._append(row)
        for listener in self.task_listeners:
            listener(row)

    def attempt(self, task: Task, attempt: Attempt) -> None:
        row, reply = attempt.row, attempt.reply
        row.other_model = row.other_model and row.other_model[:MAX_NAME_CHARACTERS]
        if row.error is not None:
            row.throttled = is_throttled(row.http_status, f"{row.error} {(attempt.body or b'')[:4096]!r}")
        self.row(task, row)
        with_text = task.paired and self._storage.keeps_text_of(task.request.body)
        if with_text and row.final and (attempt.ok or reply.answer):
            self._append(
                TextRow(
                    task_id=task.task_id,
                    written_at=task.started_at,
                    attempt_id=row.attempt_id,
                    answer=reply.answer,
                    tool_calls_json=tool_calls_json(reply.tool_calls),
                    refusal=reply.refusal,
                )
            )

    def row(self, task: Task, row: AttemptRow) -> None:
        unsampled_prompt = row.http_status in _STATUSES_THAT_QUOTE_PROMPTS and not task.paired
        quotes = row.error is None or (
            self._storage.keeps_text_of(task.request.body) and not unsampled_prompt
        )
        self._append(row if quotes else without_quotes(row))
        for listener in self.attempt_listeners:
            listener(row)
