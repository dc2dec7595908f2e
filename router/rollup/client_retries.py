"""Join a client's retries into one task. The router sees each try as a request of its own.

A try was retried if it got no good reply, and its conversation soon sent a request with the next retry count.
"""

RETRY_WITHIN_S = 900
"""An SDK gives up on a try after ten minutes, and waits at most one more before the next."""

_RETRIED = f"""
WITH try AS (
    SELECT task_id, hash(cluster_id, experiment) AS conversation, coalesce(client_retry, 0) AS number,
        epoch(started_at) AS at_s
    FROM {{tasks}} WHERE cluster_id IN (SELECT cluster_id FROM {{tasks}} WHERE client_retry > 0)
), retried AS (
    SELECT failed.*
    FROM (
        FROM try WHERE task_id IN (
            SELECT task_id FROM {{attempts}} WHERE role = 'served' AND task_id IN (SELECT task_id FROM try)
            GROUP BY task_id HAVING NOT bool_or(outcome = 'ok')
        )
    ) AS failed
    ASOF JOIN (SELECT conversation, number - 1 AS follows, at_s FROM try WHERE number > 0) AS retry
        ON failed.conversation = retry.conversation AND failed.number = retry.follows
        AND failed.at_s <= retry.at_s
    WHERE retry.at_s - failed.at_s < {RETRY_WITHIN_S}
)
SELECT retried.task_id, last.task_id AS last_try_id
FROM retried ASOF JOIN (FROM try ANTI JOIN retried USING (task_id) WHERE number > 0) AS last
    ON retried.conversation = last.conversation AND retried.at_s <= last.at_s
"""


def retried_sql(tasks: str, attempts: str) -> str:
    """Return SQL for each try that was retried: its `task_id`, and the `last_try_id` of the same request."""
    return _RETRIED.format(tasks=tasks, attempts=attempts)
