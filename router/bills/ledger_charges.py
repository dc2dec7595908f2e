"""Read what a Breakeven ledger metered for clients as charges."""

from collections.abc import Iterator

from models.economics.arrivals import HOUR_S
from models.economics.prices.price_list import provider_at
from router.bills.charge import Charge
from router.bills.names import cost_at
from router.ledger.reader import open_ledger
from router.settings.settings import Settings

_SERVED = """
    WITH configs AS (
        SELECT run_id, arg_max(settings_json, started_at) AS settings_json FROM runs GROUP BY ALL
    ), hours AS (
        SELECT task.run_id, task.experiment AS project, served.endpoint, served.billing_tier AS tier,
            coalesce(served.other_model, if(task.experiment IS NULL, task.requested_model, NULL)) AS asked,
            floor(epoch(served.started_at) / 3600) * 3600 AS at_s, served.emulated,
            served.cost_usd IS NULL AS unpriced,
            count(*) FILTER (served.outcome = 'ok') AS requests, sum(input_tokens) AS input_tokens,
            sum(cached_input_tokens) AS cached_input_tokens, sum(cache_write_tokens) AS cache_write_tokens,
            sum(cache_write_1h_tokens) AS cache_write_1h_tokens, sum(output_tokens) AS output_tokens,
            fsum(served.cost_usd) AS usd
        FROM tasks AS task JOIN attempts AS served USING (task_id)
        WHERE task.origin IN ('live', 'observed') AND served.role = 'served'
        GROUP BY ALL
    ), named AS (
        SELECT *, json_extract(settings_json, '/endpoints/' || endpoint) AS terms
        FROM hours LEFT JOIN configs USING (run_id)
    )
    SELECT coalesce(terms ->> 'provider', terms ->> 'base_url', '') AS address, endpoint, emulated,
        (terms ->> 'deployment') IS NOT NULL AS self_hosted, coalesce(asked, terms ->> 'model') AS model,
        project, tier, at_s, requests, input_tokens, cached_input_tokens, cache_write_tokens,
        cache_write_1h_tokens, output_tokens, usd
    FROM named ORDER BY at_s, endpoint, model, project"""


def ledger_charges(settings: Settings, warnings: list[str]) -> Iterator[Charge]:
    """Yield each hour's served calls, at their stored cost or else the config's price. The experiment is
    the project."""
    with open_ledger(settings) as ledger:
        warnings += ledger.warnings
        cursor = ledger.connection.execute(_SERVED)
        names = [column[0] for column in cursor.description][4:]
        rows = cursor.fetchall()
    if any(emulated for _, _, emulated, *_ in rows):
        warnings.append("Some of the ledger's calls went to the emulator, so nobody was billed for them.")
    prices = {name: endpoint.resolved_price() for name, endpoint in settings.endpoints.items()}
    for address, endpoint, _, self_hosted, *values in rows:
        provider = provider_at(address) if "/" in address else address.lower()
        charge = Charge(report="Breakeven's ledger", **dict(zip(names, values, strict=True)))
        charge.provider, charge.provider_guessed = provider or endpoint, not provider
        charge.until_s = charge.at_s + HOUR_S
        charge.left_out = "hours of calls to self-hosted endpoints" if self_hosted else None
        own = settings.endpoints.get(endpoint)
        if charge.usd is None and own and charge.model in (own.model, None) and (price := prices[endpoint]):
            charge.model, charge.list_usd = own.model, cost_at(price, charge)
        yield charge
