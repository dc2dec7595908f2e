"""Each arm's counts and latencies in the paired sample."""

import math
import time
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass

from models.evidence.experiment import ArmCounts, Percentiles
from router.evidence.answers import REJECTION_REASON
from router.rollup.calls import Calls
from router.rollup.summaries import summaries_sql

MOST_TIMED_TASKS = 20_000
"""Percentiles come from a repeatable sample of about this many tasks, to bound their memory."""
SHORTEST_PACE_S, STOPPED_AFTER_S = 1800, 86_400
"""Live pairs have a pace once they span the first, and until they have stopped for the second."""

_GROUPS = f"""
SELECT endpoint, outdated, origin = 'replay' AS replayed, outcome, accepted, late, estimated,
    emulated, {REJECTION_REASON} AS reason, count(*) AS answers, count(paid_usd) AS priced,
    fsum(paid_usd) AS usd, sum(retries)::BIGINT AS retries, sum(output_tokens)::BIGINT AS output_tokens,
    min(started_s) AS first_s, max(started_s) AS last_s
FROM answers GROUP BY ALL
"""
_COUNTS = """
SELECT endpoint, coalesce(sum(answers) FILTER (accepted IS NOT NULL), 0) AS tasks,
    coalesce(sum(answers) FILTER (accepted), 0) AS accepted,
    sum(answers) FILTER (accepted IS NULL AND outcome != 'shed') AS ungraded,
    sum(answers) FILTER (outcome = 'shed') AS shed,
    sum(answers) FILTER (accepted IS NOT NULL AND late) AS late,
    sum(answers) FILTER (accepted IS NOT NULL AND outcome != 'ok') AS errors,
    sum(retries) AS retries,
    fsum(usd) FILTER (accepted IS NOT NULL) AS metered_usd,
    sum(answers - priced) FILTER (accepted IS NOT NULL) AS unpriced,
    sum(answers) FILTER (accepted IS NOT NULL AND estimated) AS estimated_usage,
    sum(output_tokens) FILTER (accepted) AS accepted_output_tokens,
    bool_or(emulated) AS emulated
FROM answer_groups WHERE outdated IS NULL GROUP BY endpoint ORDER BY endpoint
"""
_REJECTIONS = """
SELECT endpoint, reason, sum(answers) AS tasks
FROM answer_groups WHERE NOT accepted AND outdated IS NULL GROUP BY ALL ORDER BY tasks DESC, reason
"""
_ORIGINS = """
SELECT coalesce(sum(answers) FILTER (replayed), 0) AS replayed,
    min(first_s) FILTER (NOT replayed) AS first_s, max(last_s) FILTER (NOT replayed) AS last_s
FROM answer_groups WHERE endpoint = ? AND outdated IS NULL
"""
# A conversation is whole unless only some of its tasks were drawn.
_BY_CLUSTER = """
SELECT endpoint, cluster, bool_and(accepted) AS every_step,
    bool_or(origin != 'replay' AND NOT drawn_singly) AS live, count_if(drawn_singly) AS singles,
    bool_and(NOT drawn_singly OR pair_probability = 1) AS whole
FROM answers WHERE outdated IS NULL GROUP BY endpoint, cluster
"""
_CONVERSATIONS = """
SELECT endpoint, count(every_step) FILTER (whole) AS conversations,
    count_if(every_step AND whole) AS conversations_accepted, count_if(live) + sum(singles) AS live
FROM (
    SELECT endpoint, bool_and(every_step) AS every_step, bool_or(live) AS live, sum(singles) AS singles,
        bool_and(whole) AS whole
    FROM {} GROUP BY endpoint, cluster
) GROUP BY endpoint
"""
_TIMED = """
SELECT endpoint, ttft_ms, tpot_ms, latency_ms FROM answers
WHERE outcome = 'ok' AND outdated IS NULL AND task % {} = 0
"""
_LATENCIES = """
SELECT endpoint,
    quantile_cont(ttft_ms, [0.5, 0.9, 0.99]) AS ttft,
    quantile_cont(tpot_ms, [0.5, 0.9, 0.99]) AS tpot,
    quantile_cont(latency_ms, [0.5, 0.9, 0.99]) AS latency
FROM {} GROUP BY endpoint
"""


@dataclass(frozen=True)
class Sample:
    arms: dict[str, ArmCounts]
    replayed_tasks: int
    live_clusters_per_hour: float | None
    changed_settings: tuple[str, ...]


def count_sample(calls: Calls, baseline: str, self_hosted: Collection[str]) -> Sample:
    """Count each arm's answers. This also leaves the table `answer_groups` in `calls`."""
    groups = summaries_sql(calls, _GROUPS, "answers")
    calls.ledger.connection.execute(f"CREATE OR REPLACE TEMP TABLE answer_groups AS FROM {groups}")
    clusters = summaries_sql(calls, _BY_CLUSTER, "answers")
    conversations = {row.pop("endpoint"): row for row in calls.rows(_CONVERSATIONS.format(clusters))}
    live = {arm: row.pop("live") for arm, row in conversations.items()}
    replayed, first_s, last_s = calls.row(_ORIGINS, [baseline]).values()
    arms = _count_arms(calls, conversations, self_hosted)
    running = last_s and last_s - first_s >= SHORTEST_PACE_S and time.time() - last_s < STOPPED_AFTER_S
    changes = calls.rows("SELECT DISTINCT outdated FROM answer_groups WHERE outdated IS NOT NULL")
    changed = sorted({key for row in changes for key in row["outdated"].split(",")})
    return Sample(
        arms, replayed, live[baseline] / (last_s - first_s) * 3600 if running else None, tuple(changed)
    )


def _count_arms(
    calls: Calls, conversations: dict[str, dict[str, int]], self_hosted: Collection[str]
) -> dict[str, ArmCounts]:
    arms = {row.pop("endpoint"): row for row in calls.rows(_COUNTS)}
    for name, counts in conversations.items():
        arms[name] |= counts
    rejections: dict[str, dict[str, int]] = defaultdict(dict)
    for row in calls.rows(_REJECTIONS):
        rejections[row["endpoint"]][row["reason"]] = row["tasks"]
    one_in = math.ceil(max((arm["tasks"] for arm in arms.values()), default=0) / MOST_TIMED_TASKS) or 1
    for row in calls.rows(_LATENCIES.format(summaries_sql(calls, _TIMED.format(one_in), "answers"))):
        arms[row.pop("endpoint")] |= {
            name: _percentiles(values) for name, values in row.items() if name != "endpoint"
        }
    for name in arms.keys() & self_hosted:
        arms[name] |= {"metered_usd": None, "unpriced": 0}
    return {
        name: ArmCounts(
            rejections=rejections[name], **{key: value for key, value in arm.items() if value is not None}
        )
        for name, arm in arms.items()
    }


def _percentiles(values_ms: list[float] | None) -> Percentiles | None:
    return Percentiles(p50_ms=values_ms[0], p90_ms=values_ms[1], p99_ms=values_ms[2]) if values_ms else None
