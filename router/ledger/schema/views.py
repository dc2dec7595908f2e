"""The views that users and the verdict query. They are built on the tables that writers fill."""

from collections.abc import Mapping

from router.ledger.schema.columns import TABLES

VIEWS = (*TABLES, "grades")
FAILED_OUTCOMES_SQL = "('error', 'timeout', 'truncated')"


def accepted_sql(attempt: str, graded: str) -> str:
    """Return SQL for whether the attempt with this alias was accepted, given SQL for its latest grading."""
    failed = f"{attempt}.in_pair AND {attempt}.final AND {attempt}.outcome IN {FAILED_OUTCOMES_SQL}"
    return f"CASE WHEN {attempt}.excuse IS NOT NULL THEN NULL WHEN {failed} THEN false ELSE {graded} END"


def last_tries_sql(attempts: str) -> str:
    """Return the attempts with `final` made false where a gateway later reported a retry of the same call."""
    return f"""(
        SELECT attempt.* REPLACE (final AND NOT (recorded AND retry < coalesce(last_retry, 0)) AS final)
        FROM {attempts} AS attempt LEFT JOIN (
            SELECT task_id, max(retry) AS last_retry FROM {attempts} WHERE recorded AND retry > 0 GROUP BY ALL
        ) USING (task_id))"""


def create_views_sql(relations: Mapping[str, str]) -> str:
    """Return SQL that creates every view. `relations` gives each table's rows, with their `batch`."""
    selects = {table: f"SELECT * EXCLUDE (batch) FROM {relations[table]}" for table in TABLES}
    attempts = selects.pop("attempts")
    selects["attempts"] = f"""
        SELECT attempt.*, {accepted_sql("attempt", "latest.accepted")} AS accepted
        FROM {last_tries_sql(f"({attempts})")} AS attempt
        LEFT JOIN (
            SELECT attempt_id, arg_max_null(accepted, graded_at) AS accepted FROM gradings GROUP BY attempt_id
        ) AS latest USING (attempt_id)"""
    selects["grades"] = """
        SELECT attempt_id, task_id, endpoint, graded_at, checks_hash, unnest(results, recursive := true)
        FROM (
            SELECT * FROM gradings
            QUALIFY row_number() OVER (PARTITION BY attempt_id ORDER BY graded_at DESC) = 1
        )"""
    return ";\n".join(f"CREATE VIEW {name} AS {select}" for name, select in selects.items())
