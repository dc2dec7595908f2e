"""Demand: all of an experiment's live and observed traffic that could move, sampled or not."""

import math
import time
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from models.economics.arrivals import DAY_S, HOUR_S, Arrivals, Tokens
from models.economics.prices.price import Cost, Price
from models.economics.steady import steady_span_s, steady_traffic
from models.evidence.experiment import Length, Traffic
from models.statistics.intervals import MIN_CLUSTERS
from router.attempts.prices import resolve_price
from router.evidence.baseline_counts import BaselineCounts
from router.evidence.totals import Totals
from router.ledger.schema.columns import literal
from router.rollup.calls import Calls
from router.rollup.summaries import summaries_sql
from router.settings.settings import Settings
from router.workloads.lengths import SAMPLED_LENGTHS

BIN_S = 10
RESAMPLE_AT_GROWTH = 1.25
_SPARE_LENGTHS = 100
"""Requests that failed or reported no usage have no length, so many more are read than are sampled."""

_SERVED = "role = 'served' AND origin IN ('live', 'observed') AND mirrorable AND api != 'other'"
_ANSWERED = "replied AND outcome = 'ok'"
_BIN_START = f"floor(started_s / {BIN_S})::BIGINT * {BIN_S}"
_BINS = f"""
SELECT experiment, endpoint, {_BIN_START} AS started_s,
    count(*) FILTER (replied) AS requests, count(*) FILTER ({_ANSWERED}) AS answered,
    count(input_tokens + output_tokens) FILTER ({_ANSWERED}) AS counted,
    count(input_tokens + output_tokens) FILTER ({_ANSWERED} AND estimated) AS estimated,
    count(cost_usd) FILTER ({_ANSWERED}) AS priced, coalesce(sum(cost_usd), 0) AS usd,
    sum(cost_low_usd) AS low_usd, sum(cost_high_usd) AS high_usd, min(missing_rate) AS missing_rate,
    coalesce(sum(COLUMNS(['input_tokens', 'cached_input_tokens', 'output_tokens'])::DOUBLE)
        FILTER ({_ANSWERED} AND input_tokens + output_tokens IS NOT NULL), 0)
FROM calls WHERE {_SERVED} GROUP BY ALL
"""
_SERVED_USD = f"""
SELECT experiment, endpoint, {_BIN_START} AS started_s, fsum(cost_usd) AS usd
FROM calls WHERE role = 'served' AND origin IN ('live', 'observed') GROUP BY ALL
"""
_LOWEST_KEYS = f"""
SELECT task, experiment, endpoint, started_s, input_tokens, cached_input_tokens, output_tokens
FROM calls WHERE task <= {{highest}}::UBIGINT AND {_SERVED} AND {_ANSWERED} AND experiment = {{name}}
"""

Columns = dict[str, NDArray[Any]]


def traffic_of(calls: Calls, settings: Settings, name: str, totals: Totals) -> Traffic:
    experiment = settings.experiments[name]
    by_baseline = (
        f"experiment = {literal(name)} AND endpoint = {literal(experiment.baseline)} AND outcome = 'ok'"
    )
    file = experiment.demand.file if experiment.demand else None
    traffic = _file_traffic(settings, name, file) if file else Traffic()
    if totals.demand(name) and not _has_a_week(traffic):
        metered = _metered_traffic(calls, settings, name, totals)
        if _has_a_week(metered):
            traffic = metered
        elif not file:
            # A few calls to try the router out say less of the requests than a replay does.
            replayed = sum(
                each.calls
                for each in totals.of_experiment(name)
                if (each.origin, each.endpoint) == ("replay", experiment.baseline)
            )
            few = metered.arrivals and metered.arrivals.requests.sum() < min(MIN_CLUSTERS, replayed)
            traffic = Traffic() if few else metered
    return replace(traffic, lengths=traffic.lengths or _lengths(calls, "calls", f"in_pair AND {by_baseline}"))


def _has_a_week(traffic: Traffic) -> bool:
    return traffic.arrivals is not None and steady_traffic(traffic.arrivals).has_a_week


def _file_traffic(settings: Settings, name: str, file: str) -> Traffic:
    """Read the file's traffic, with the mean lengths of its steady part."""
    # The readers of files are slow to import, and most verdicts read only the ledger.
    from router.bills.demand import exported_traffic
    from router.workloads.demand import read_traffic

    experiment, path = settings.experiments[name], settings.folder / file
    baseline = settings.endpoints[experiment.baseline]
    exported = exported_traffic(path, (baseline.model, *experiment.match.models), baseline.resolved_price())
    traffic = replace(exported or read_traffic(path), file=file)
    assert traffic.arrivals is not None
    steady, whole = steady_traffic(traffic.arrivals).arrivals, traffic.tokens
    if steady.input_tokens is None or steady.output_tokens is None or not whole.input:
        return traffic
    if steady.requests.sum() == traffic.arrivals.requests.sum():
        return traffic
    reads, writes = float(steady.input_tokens.sum()), float(steady.output_tokens.sum())
    tokens = Tokens(float(steady.requests.sum()), reads, reads * whole.cached / whole.input, writes)
    return replace(traffic, tokens=tokens)


def _metered_traffic(calls: Calls, settings: Settings, name: str, totals: Totals) -> Traffic:
    baseline = settings.experiments[name].baseline
    answered = [each for each in totals.demand(name) if each.outcome == "ok"]
    counts = BaselineCounts.of(calls, name, baseline, {each.endpoint for each in answered})
    source = counts.converted_sql(summaries_sql(calls, _BINS))
    steady = _steady_sql(calls, source, name)
    rows = _columns(
        calls,
        "SELECT * EXCLUDE (experiment, endpoint, low_usd, high_usd, missing_rate), "
        f"endpoint = {literal(baseline)} AS on_baseline FROM {source} "
        f"WHERE {steady} ORDER BY started_s, endpoint",
    )
    starts_s, bins = np.unique(rows["started_s"], return_inverse=True)
    requests, counted = (np.bincount(bins, rows[each]).astype(float) for each in ("requests", "counted"))
    inputs, outputs = (
        _totals(np.bincount(bins, rows[each]), counted, requests)
        for each in ("input_tokens", "output_tokens")
    )
    usd = _baseline_usd(rows, resolve_price(settings, baseline))
    # Threads add in no fixed order, so the last digits are dropped to give the same figures every time.
    usd = None if usd is None else np.bincount(bins, usd).astype(np.float32).astype(float)
    arrivals = Arrivals(BIN_S, starts_s, requests, inputs, outputs, usd)
    reported = (rows["counted"] - rows["estimated"]).sum()
    return Traffic(
        arrivals=arrivals,
        tokens=_tokens(rows),
        lengths=_lengths(
            calls,
            counts.converted_sql(_lowest_keys_sql(calls, name, float(requests.sum()))),
            f"{steady} AND {_settled(arrivals)}",
        ),
        cost=_cost(calls, source, f"{steady} AND endpoint = {literal(baseline)}"),
        estimated_share=float(1 - reported / rows["answered"].sum()) if rows["answered"].any() else 0,
        invoice_share=_invoice_share(calls, settings, name, arrivals),
    )


def _invoice_share(calls: Calls, settings: Settings, name: str, arrivals: Arrivals) -> float:
    baseline = settings.experiments[name].baseline
    if settings.costs_for(baseline).invoice is None:
        return 1
    row = calls.row(
        "SELECT fsum(usd) FILTER (experiment = ?) / nullif(fsum(usd), 0) AS share "
        f"FROM {summaries_sql(calls, _SERVED_USD)} WHERE list_contains(?, endpoint) "
        f"AND started_s >= {arrivals.starts_s.min()} AND started_s < {arrivals.starts_s.max() + BIN_S}",
        [name, settings.invoiced_with(baseline)],
    )
    return float(row["share"] or 1)


def _columns(calls: Calls, sql: str) -> Columns:
    found = calls.ledger.connection.execute(sql).fetchnumpy()
    return {name: np.asarray(values, dtype=float) for name, values in found.items()}


def _steady_sql(calls: Calls, bins: str, name: str) -> str:
    """Return the condition that picks the experiment's steady traffic. The future is a wrong clock's."""
    mine = f"experiment = {literal(name)}"
    hours = _columns(
        calls,
        f"SELECT floor(started_s / {HOUR_S}) * {HOUR_S} AS hour_s, sum(requests) AS requests "
        f"FROM {bins} WHERE {mine} AND requests > 0 GROUP BY hour_s",
    )
    seen = Arrivals(HOUR_S, hours["hour_s"], hours["requests"])
    past = seen.starts_s < time.time() + DAY_S
    first_s, end_s = steady_span_s(
        seen.select(past) if seen.requests[past].sum() > seen.requests[~past].sum() else seen
    )
    return f"{mine} AND started_s >= {first_s} AND started_s < {end_s}"


def _cost(calls: Calls, bins: str, which: str) -> Cost | None:
    row = calls.row(f"""
        SELECT fsum(low_usd) AS low, fsum(usd) AS nominal, fsum(high_usd) AS high,
            list_sort(list_distinct(list(DISTINCT missing_rate))) AS missing FROM {bins} WHERE {which}""")
    return Cost(row["low"], row["nominal"], row["high"], tuple(row["missing"])) if row["nominal"] else None


def _tokens(rows: Columns) -> Tokens:
    totals = ("counted", "input_tokens", "cached_input_tokens", "output_tokens")
    return Tokens(*(float(rows[each].sum()) for each in totals))


def _baseline_usd(rows: Columns, price: Price | None) -> NDArray[Any] | None:
    """Return what the baseline charged for each row, or would have charged where a candidate served it.

    An answer of unknown cost takes the mean of the others. The result is None if no cost is known.
    """
    own = rows["on_baseline"] > 0
    usd, priced = np.where(own, rows["usd"], 0), np.where(own, rows["priced"], 0)
    if price and not own.all():
        mean = _tokens(rows).per_request()
        rates = price.rates_for(mean.input)
        fresh, cached, written = (
            price.unit_usd(each, rates)[1] * price.paid_share for each in ("input", "cached_input", "output")
        )
        listed = (
            np.maximum(0, rows["input_tokens"] - rows["cached_input_tokens"]) * fresh
            + rows["cached_input_tokens"] * cached
            + rows["output_tokens"] * written
        )
        # A cheaper service tier, which the baseline's own calls show, would apply to the others too.
        paid_share = min(1, usd.sum() / listed[own].sum()) if listed[own].any() else 1
        usd, priced = np.where(own, usd, listed * paid_share), np.where(own, priced, rows["counted"])
    if not priced.any():
        return None
    return np.asarray(usd + (rows["answered"] - priced) * usd.sum() / priced.sum())


def _settled(arrivals: Arrivals) -> str:
    """Return SQL for the tasks to sample lengths from, which changes only after 25% growth.

    Each new sample of lengths costs a simulation.
    """
    so_far = np.cumsum(arrivals.requests)
    count = RESAMPLE_AT_GROWTH ** math.floor(math.log(so_far[-1], RESAMPLE_AT_GROWTH))
    whole_bins = int(np.searchsorted(so_far, count * (1 - 1e-9)))
    enough = whole_bins and so_far[whole_bins - 1] >= SAMPLED_LENGTHS
    return f"started_s < {arrivals.starts_s[whole_bins]}" if enough else "true"


def _totals(tokens: NDArray[Any], counted: NDArray[Any], requests: NDArray[Any]) -> NDArray[Any] | None:
    """Return each bin's tokens. A request of unknown length takes the mean of its bin, or else of all."""
    known, means = counted > 0, tokens / np.maximum(1, counted)
    if not known.any():
        return None
    return np.asarray(np.where(known, means, np.average(means[known], weights=requests[known])) * requests)


def _lowest_keys_sql(calls: Calls, name: str, requests: float) -> str:
    """Return SQL for the answered requests with the lowest keys, many times more than a sample needs.

    Their share is a power of four, so that the summaries stay valid until the traffic has grown fourfold.
    """
    one_in = 4 ** math.floor(math.log(max(1, requests / (_SPARE_LENGTHS * SAMPLED_LENGTHS)), 4))
    return summaries_sql(calls, _LOWEST_KEYS.format(highest=2**64 // one_in - 1, name=literal(name)))


def _lengths(calls: Calls, source: str, which: str) -> tuple[Length, ...]:
    """Sample the tasks with the lowest keys."""
    rows = calls.rows(f"""
        SELECT input_tokens, output_tokens, coalesce(cached_input_tokens, 0) AS cached_tokens FROM {source}
        WHERE {which} AND input_tokens > 0 AND output_tokens > 0 ORDER BY task LIMIT {SAMPLED_LENGTHS}""")
    return tuple(Length(**row) for row in rows)
