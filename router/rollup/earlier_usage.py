"""Read again the usage of attempts that were written before the ledger had a column for every billed count.

Such rows have no `billing_tier`, but they kept the provider's own usage object.
"""

import duckdb

from models.economics.prices.billed_usage import COUNTS, NAMES_FOR_STANDARD, STANDARD
from router.ledger.schema.columns import literal
from router.protocols.documents import object_in
from router.protocols.usage import normalise_usage

_FIELDS = dict.fromkeys(COUNTS, "BIGINT") | {"billing_tier": "VARCHAR", "region": "VARCHAR"}
USAGE_TYPE = f"STRUCT({', '.join(f'{name} {kind}' for name, kind in _FIELDS.items())})"

# Python is slow, so it is given only the rows that may hold something that their columns do not.
_NEWS = r'(audio|image|citation|search|cache_read|cache_creation|ephemeral|iterations)\w*":\s*[1-9[]'
_WORTH_READING = rf"""billing_tier IS NULL AND usage_json IS NOT NULL AND (
    regexp_matches(usage_json, '{_NEWS}|"(service_tier|speed|inference_geo)"')
    OR reasoning_tokens > output_tokens
    OR (cached_input_tokens IS NULL AND regexp_matches(usage_json, 'cached\w*":\s*[1-9]'))
)"""


def register_usage_reader(connection: duckdb.DuckDBPyConnection) -> None:
    text, usage = duckdb.sqltype("VARCHAR"), duckdb.sqltype(USAGE_TYPE)
    connection.create_function("read_usage", _read_usage, [text], usage)


def reread_sql(attempts: str) -> str:
    """Return a query of `attempt_id` and `usage`, a struct of the counts, for the rows that need it."""
    return f"SELECT attempt_id, read_usage(usage_json) AS usage FROM {attempts} WHERE {_WORTH_READING}"


def billed_columns_sql(attempt: str, usage: str) -> dict[str, str]:
    """Return the billed columns of an attempt, preferring those of its reread usage."""
    counts = {name: f"coalesce({usage}.{name}, {attempt}.{name})" for name in (*COUNTS, "region")}
    named = f"lower({attempt}.service_tier)"
    tier = f"if({named} IN ({', '.join(map(literal, NAMES_FOR_STANDARD))}), '{STANDARD}', {named})"
    stated = f"nullif({usage}.billing_tier, '{STANDARD}')"
    billed = f"coalesce({attempt}.billing_tier, {stated}, {tier}, '{STANDARD}')"
    return counts | {"billing_tier": billed}


def _read_usage(usage_json: str) -> dict[str, object]:
    usage = normalise_usage(object_in(usage_json.encode()))
    return {name: getattr(usage, name, None) for name in _FIELDS}
