"""Look-ups that import DuckDB or the price list. The router makes them in a child process."""

from models.economics.price import Price
from router.attempts.prices import resolve_price
from router.ledger.storage.location import EmptyLedgerError
from router.settings.settings import Settings

_SPENT = """
    SELECT experiment, sum(coalesce(cost_usd, cost_high_usd)) FROM {attempts}
    WHERE role <> 'served' AND coalesce(cost_usd, cost_high_usd) > 0
        AND task_id IN (SELECT task_id FROM {tasks} WHERE paired AND origin IN ('live', 'observed'))
    GROUP BY experiment
"""


def listed_prices(settings: Settings, endpoints: list[str]) -> dict[str, Price | None]:
    return {name: resolve_price(settings, name) for name in endpoints}


def spent_by_experiment(settings: Settings) -> dict[str, float]:
    from router.ledger.reader import open_ledger

    try:
        with open_ledger(settings, views=False) as ledger:
            query = _SPENT.format(attempts=ledger.relation("attempts"), tasks=ledger.relation("tasks"))
            return dict(ledger.connection.execute(query).fetchall())
    except EmptyLedgerError:
        return {}
