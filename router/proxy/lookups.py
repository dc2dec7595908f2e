"""Read what the budgets have spent. This imports DuckDB, so the router does it in a child process."""

from router.ledger.storage.location import EmptyLedgerError
from router.settings.settings import Settings

_SPENT = """
    SELECT experiment, sum(coalesce(cost_usd, cost_high_usd)) FROM {attempts}
    WHERE role <> 'served' AND coalesce(cost_usd, cost_high_usd) > 0
        AND task_id IN (SELECT task_id FROM {tasks} WHERE paired AND origin IN ('live', 'observed'))
    GROUP BY experiment
"""


def spent_by_experiment(settings: Settings) -> dict[str, float]:
    from router.ledger.reader import open_ledger

    try:
        with open_ledger(settings, views=False) as ledger:
            query = _SPENT.format(attempts=ledger.relation("attempts"), tasks=ledger.relation("tasks"))
            return dict(ledger.connection.execute(query).fetchall())
    except EmptyLedgerError:
        return {}
