"""Dollars metered: for serving clients, for the experiment itself, and over an invoice's days."""

from collections.abc import Collection
from datetime import UTC, datetime, time, timedelta

from models.evidence.experiment import ModelSpend, Spend
from router.evidence.totals import Group, Totals
from router.rollup.calls import Calls, Window
from router.settings.settings import Settings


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
        "SELECT fsum(cost_usd) AS usd, max(day) - min(day) + 1 AS days FROM ("
        f"SELECT *, floor(started_s / 86400) AS day FROM {calls.priced(calls.rollup.sql)}"
        f") WHERE list_contains(?, endpoint) AND {days.sql()} AND NOT (recorded AND origin = 'replay')",
        [settings.invoiced_with(endpoint)],
    )
    return row["usd"], int(row["days"] or 0)
