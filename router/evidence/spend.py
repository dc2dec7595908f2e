"""Dollars metered: for serving clients, for the experiment itself, and over an invoice's days."""

from collections.abc import Collection
from dataclasses import replace
from datetime import UTC, datetime, time, timedelta

from models.economics.arrivals import DAY_S
from models.evidence.experiment import ModelSpend, Spend
from router.evidence.totals import Group, Totals
from router.rollup.calls import ALL_TIME, Calls, Window
from router.rollup.summaries import summaries_sql
from router.settings.settings import Settings

_BY_DAY = f"""
SELECT endpoint, floor(started_s / {DAY_S}) * {DAY_S} AS started_s, fsum(cost_usd) AS usd
FROM calls WHERE NOT (recorded AND origin = 'replay') GROUP BY ALL
"""


def spend_of(
    groups: list[Group],
    self_hosted: Collection[str],
    invoiced: tuple[float | None, int],
    unmatched: tuple[ModelSpend, ...],
) -> Spend:
    for_clients = [group for group in groups if group.from_clients and group.role == "served"]
    managed = [group for group in for_clients if group.endpoint not in self_hosted]
    own = [
        group
        for group in groups
        if (group.role != "served" or group.origin not in ("live", "observed"))
        and group.endpoint not in self_hosted
        and group.outcome != "shed"
    ]
    return Spend(
        tasks=sum(group.calls for group in for_clients if group.replied),
        served_usd=Totals.usd(managed) if for_clients else None,
        unmirrorable_tasks=sum(each.calls for each in for_clients if each.replied and not each.mirrorable),
        unmirrorable_usd=Totals.usd(each for each in managed if not each.mirrorable) if for_clients else None,
        shadow_usd=sum(group.usd for group in own if group.role != "judge" and not group.recorded),
        judge_usd=sum(group.usd for group in own if group.role == "judge"),
        unpriced_calls=sum(group.calls - group.priced_calls for group in own if not group.recorded),
        invoice_period_usd=invoiced[0],
        invoice_days_metered=invoiced[1],
        unmatched=unmatched,
    )


def metered_over(calls: Calls, settings: Settings, endpoint: str) -> tuple[float | None, int]:
    """Return the dollars metered on an invoice's days, and how many of those days the meter spans.

    A replayed log is left out, since its calls were billed when they were first made.
    """
    if (invoice := settings.costs_for(endpoint).invoice) is None:
        return None, 0
    start, last = (datetime.combine(day, time(), UTC) for day in (invoice.start, invoice.end))
    days = Window(start, last + timedelta(days=1))
    row = calls.row(
        f"SELECT fsum(usd) AS usd, (max(started_s) - min(started_s)) / {DAY_S} + 1 AS days "
        f"FROM {summaries_sql(replace(calls, window=ALL_TIME), _BY_DAY)} "
        f"WHERE list_contains(?, endpoint) AND {days.sql()}",
        [settings.invoiced_with(endpoint)],
    )
    return row["usd"], int(row["days"] or 0)
