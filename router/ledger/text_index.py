"""Look up stored texts by task, in bounded memory. Joining and sorting them in DuckDB would hold them all."""

from collections.abc import Mapping
from typing import NamedTuple

from router.ledger.disk_index import DiskIndex
from router.ledger.reader import Ledger


class StoredText(NamedTuple):
    request_json: str | None
    expected_json: str | None
    answer: str | None
    tool_calls_json: str | None
    refusal: str | None


class TextIndex:
    def __init__(self, ledger: Ledger, task_ids_sql: str, parameters: Mapping[str, object]) -> None:
        """Read once through the texts of the tasks that the query selects."""
        self._index = DiskIndex()
        query = f"""
            SELECT task_id, attempt_id, {", ".join(StoredText._fields)}
            FROM texts WHERE task_id IN ({task_ids_sql})"""
        for task_id, attempt_id, *text in ledger.rows(query, parameters):
            self._index.add(f"{task_id} {attempt_id}", text)

    def find(self, task_id: str, attempt_id: str | None = None) -> StoredText | None:
        """Return an attempt's answer or, without an attempt, the task's request."""
        found = self._index.find(f"{task_id} {attempt_id}")
        return StoredText(*found[0]) if found else None
