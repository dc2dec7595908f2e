"""An experiment's latest traffic, for the live screen: its rate, latencies and faults."""

from dataclasses import dataclass

from models.serving.slo import Slo
from router.evidence.answers import late_sql
from router.evidence.totals import Totals
from router.ledger.schema.columns import literal
from router.ledger.schema.views import FAILED_OUTCOMES_SQL
from router.rollup.calls import Calls

BINS = 60


@dataclass(frozen=True)
class Moment:
    """One bin of the replies that clients got."""

    start_s: float
    requests: int
    failures: int
    ttft_ms: list[float] | None
    """The median and the 99th percentile. None if nothing was streamed."""
    latency_ms: list[float] | None


@dataclass(frozen=True)
class EndpointActivity:
    endpoint: str
    calls: int
    served: int
    errors: int
    shed: int
    ungraded: int
    answered: int
    late: int
    ttft_ms: list[float] | None
    tpot_ms: list[float] | None
    latency_ms: list[float] | None
    emulated: bool


@dataclass(frozen=True)
class Activity:
    bin_s: float = 1
    timeline: tuple[Moment, ...] = ()
    """The bins that had any requests."""
    endpoints: tuple[EndpointActivity, ...] = ()
    budget_spent_usd: float = 0
    """What shadow and judge calls for clients' traffic have cost over the life of the ledger."""


def _percentiles(*columns: str) -> str:
    return ", ".join(
        f"quantile_cont(if(outcome = 'ok', {each}, NULL), [0.5, 0.99]) AS {each}" for each in columns
    )


_FAILED = f"outcome IN {FAILED_OUTCOMES_SQL}"


def activity_of(calls: Calls, totals: Totals, name: str, slo: Slo | None, span_s: float) -> Activity:
    """Summarise the `span_s` seconds up to the experiment's last task."""
    groups = [each for each in totals.of_experiment(name) if each.origin not in ("sweep", "drill")]
    if not groups:
        return Activity()
    first_s, last_s = min(each.first_s for each in groups), max(each.last_s for each in groups)
    mine = f"experiment = {literal(name)} AND origin NOT IN ('sweep', 'drill')"
    since_s = max(first_s, last_s - span_s)
    bins = max(1, min(BINS, int(last_s - since_s)))
    bin_s = max(1.0, (last_s - since_s) / bins)
    recent = f"calls WHERE {mine} AND started_s >= {since_s} AND role != 'judge'"
    timeline = calls.rows(f"""
        SELECT {since_s} + {bin_s} * least(floor((started_s - {since_s}) / {bin_s}), {bins - 1}) AS start_s,
            count(*) AS requests, count(*) FILTER ({_FAILED}) AS failures,
            {_percentiles("ttft_ms", "latency_ms")}
        FROM {recent} AND replied GROUP BY start_s ORDER BY start_s""")
    endpoints = calls.rows(f"""
        SELECT endpoint, count(*) AS calls, count(*) FILTER (replied) AS served,
            count(*) FILTER ({_FAILED}) AS errors, count(*) FILTER (outcome = 'shed') AS shed,
            count(*) FILTER (in_pair AND final AND accepted IS NULL AND outcome != 'shed') AS ungraded,
            count(*) FILTER (outcome = 'ok') AS answered, count(*) FILTER ({late_sql(slo)}) AS late,
            {_percentiles("ttft_ms", "tpot_ms", "latency_ms")}, bool_or(emulated) AS emulated
        FROM {recent} GROUP BY endpoint ORDER BY served DESC, endpoint""")
    return Activity(
        bin_s,
        tuple(Moment(**row) for row in timeline),
        tuple(EndpointActivity(**row) for row in endpoints),
        sum(each.usd for each in groups if each.role != "served" and each.origin != "replay"),
    )
