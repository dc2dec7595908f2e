"""Demand: all of an experiment's live and observed traffic that could move, sampled or not."""

import math
from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from models.economics.arrivals import Arrivals
from models.evidence.experiment import Length, Traffic
from router.evidence.baseline_counts import BaselineCounts
from router.evidence.totals import Totals
from router.ledger.schema.columns import literal
from router.rollup.calls import Calls
from router.rollup.summaries import summaries_sql
from router.settings.settings import Settings
from router.workloads.demand import read_traffic
from router.workloads.lengths import SAMPLED_LENGTHS

BIN_S = 10
HISTORY_S = 35 * 86_400
RESAMPLE_AT_GROWTH = 1.25

_DEMAND = "replied AND origin IN ('live', 'observed') AND mirrorable AND api != 'other'"
_BINS = f"""
SELECT experiment, endpoint, floor(started_s / {BIN_S})::BIGINT * {BIN_S} AS started_s, count(*) AS requests,
    count(input_tokens) AS inputs, count(output_tokens) AS outputs,
    sum(COLUMNS(['input_tokens', 'cached_input_tokens', 'output_tokens'])::DOUBLE)
FROM calls WHERE {_DEMAND} GROUP BY ALL
"""


def traffic_of(calls: Calls, settings: Settings, name: str, totals: Totals) -> Traffic:
    experiment = settings.experiments[name]
    by_baseline = (
        f"experiment = {literal(name)} AND endpoint = {literal(experiment.baseline)} AND outcome = 'ok'"
    )
    if experiment.demand and experiment.demand.file:
        traffic = replace(read_traffic(settings.folder / experiment.demand.file), file=experiment.demand.file)
    elif demand := totals.demand(name):
        since_s = math.ceil((max(group.last_s for group in demand) - HISTORY_S) / BIN_S) * BIN_S
        recent = f"experiment = {literal(name)} AND started_s >= {since_s}"
        answered = [each for each in demand if each.outcome == "ok"]
        counts = BaselineCounts.of(calls, name, experiment.baseline, answered)
        tags: Counter[str] = Counter()
        for group in demand:
            tags.update(dict.fromkeys(group.tag_list, group.calls))
        requests = sum(group.calls for group in demand)
        arrivals = _arrivals(calls, counts.converted_sql(summaries_sql(calls, _BINS)), recent)
        traffic = Traffic(
            arrivals=arrivals,
            tokens=counts.tokens(answered),
            lengths=_lengths(
                calls,
                counts.converted_sql("calls"),
                f"{_DEMAND} AND {recent} AND outcome = 'ok' AND {_settled(arrivals)}",
                float(arrivals.requests.sum()),
            ),
            tag_shares={tag: count / requests for tag, count in sorted(tags.items())},
        )
    else:
        traffic = Traffic()
    return replace(traffic, lengths=traffic.lengths or _lengths(calls, "calls", f"in_pair AND {by_baseline}"))


def _arrivals(calls: Calls, source: str, which: str) -> Arrivals:
    rows = calls.ledger.connection.execute(f"""
        SELECT started_s, requests, inputs, coalesce(input_tokens, 0), outputs, coalesce(output_tokens, 0)
        FROM {source} WHERE {which}""").fetchnumpy()
    times_s, *columns = (np.asarray(each, dtype=float) for each in rows.values())
    starts_s, bins = np.unique(times_s, return_inverse=True)
    requests, inputs, input_tokens, outputs, output_tokens = (np.bincount(bins, each) for each in columns)
    tokens = _totals(input_tokens, inputs, requests), _totals(output_tokens, outputs, requests)
    return Arrivals(BIN_S, starts_s, requests.astype(float), *tokens)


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


def _lengths(calls: Calls, source: str, which: str, about: float = 0) -> tuple[Length, ...]:
    """Sample the tasks with the lowest keys. Knowing `about` how many there are shortens the scan."""
    share = min(1, 100 * SAMPLED_LENGTHS / (about or 1))
    rows = calls.rows(f"""
        SELECT input_tokens, output_tokens, coalesce(cached_input_tokens, 0) AS cached_tokens FROM {source}
        WHERE task <= {int(share * 2**32) * 2**32 - 1}::UBIGINT AND {which}
        AND input_tokens > 0 AND output_tokens > 0 ORDER BY task LIMIT {SAMPLED_LENGTHS}""")
    return tuple(Length(**row) for row in rows)
