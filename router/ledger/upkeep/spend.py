"""Carry what the ledger's rows show as spent into the budgets' files.

The files may be younger than the rows: after an upgrade or a power cut, or on a new machine.
"""

from collections.abc import Mapping

from duckdb import DuckDBPyConnection

from router.ledger.storage.budget import note_ledger_spend
from router.ledger.storage.location import Location
from router.ledger.storage.relations import LedgerFile, relation

_SPENT = """
    SELECT experiment, sum(coalesce(cost_usd, cost_high_usd)) AS usd FROM {attempts}
    WHERE role <> 'served' AND experiment IS NOT NULL
        AND task_id IN (SELECT task_id FROM {tasks} WHERE paired AND origin IN ('live', 'observed'))
    GROUP BY experiment HAVING usd > 0
"""


def spent_on_copies(
    connection: DuckDBPyConnection, files: Mapping[str, list[LedgerFile]]
) -> dict[str, float]:
    """Sum the cost of live traffic's shadow and judge calls, by experiment. `files` is by table."""
    query = _SPENT.format(**{table: relation(table, files[table]) for table in ("attempts", "tasks")})
    return dict(connection.execute(query).fetchall())


def carry_over(location: Location, spent_usd: Mapping[str, float]) -> None:
    for experiment, usd in spent_usd.items():
        note_ledger_spend(location, experiment, usd)
