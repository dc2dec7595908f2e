"""What happened where candidates served clients: who served, at what cost, and the application's feedback."""

import json
from collections.abc import Collection

from models.evidence.experiment import FeedbackSums, Routed
from router.evidence.totals import Group, Totals
from router.ledger.schema.columns import literal
from router.rollup.calls import Calls
from router.settings.routing import Policies

# Weights are scaled to a mean of 1, so that m stays the number of tasks with feedback.
_FEEDBACK = """
SELECT canary_arm, sum(tasks)::BIGINT AS assigned, count(*) FILTER (m > 0) AS clusters,
    sum(m) AS m, sum(y) AS y, sum(m * m) AS mm, sum(m * y) AS my, sum(y * y) AS yy
FROM (
    SELECT canary_arm, tasks, rated * scale AS m, accepted * scale AS y FROM (
        SELECT canary_arm, count(*) AS tasks, sum(if(feedback IS NULL, 0, weight)) AS rated,
            sum(if(feedback, weight, 0)) AS accepted,
            sum(count(feedback)) OVER arm / greatest(1e-9, sum(rated) OVER arm) AS scale
        FROM (SELECT *, ({weight})::DOUBLE AS weight FROM calls)
        WHERE replied AND experiment = ? AND canary_arm IS NOT NULL AND weight > 0
        GROUP BY canary_arm, cluster WINDOW arm AS (PARTITION BY canary_arm)
    )
) GROUP BY canary_arm ORDER BY canary_arm
"""
# A quiet stretch belongs to routing if routing came before and after it. Time under `shadow` never does.
_SECONDS = """
SELECT sum(if(next_routed, next_s, last_s) - first_s) AS routed_s FROM (
    SELECT bool_or(policy != 'shadow') AS routed, min(started_s) AS first_s, max(started_s) AS last_s,
        lead(routed) OVER (ORDER BY first_s) AS next_routed, lead(first_s) OVER (ORDER BY first_s) AS next_s
    FROM calls WHERE replied AND experiment = ? AND origin = 'live' AND policy IS NOT NULL
    GROUP BY floor(started_s / 60)
) WHERE routed
"""


def routed_of(
    calls: Calls, name: str, groups: list[Group], self_hosted: Collection[str], baseline: str
) -> Routed | None:
    tried = [
        group
        for group in groups
        if group.origin == "live" and group.from_clients and group.role == "served"
        if group.policy not in (None, "shadow")
    ]
    if not any(group.replied for group in tried):
        return None
    by_endpoint = {
        arm: [group for group in tried if group.endpoint == arm]
        for arm in sorted({group.endpoint for group in tried})
    }
    return Routed(
        hours=calls.row(_SECONDS, [name])["routed_s"] / 3600,
        served={arm: sum(g.calls for g in each if g.replied) for arm, each in by_endpoint.items()},
        tokens={arm: Totals.tokens(g for g in each if g.replied) for arm, each in by_endpoint.items()},
        metered_usd={arm: Totals.usd(each) for arm, each in by_endpoint.items() if arm not in self_hosted},
        fallbacks=sum(g.calls for g in tried if g.final and not g.replied and g.endpoint != baseline),
    )


def feedback_of(calls: Calls, name: str, groups: list[Group]) -> dict[str, FeedbackSums]:
    if not any(group.policy == "canary" for group in groups):
        return {}
    rows = calls.rows(_FEEDBACK.format(weight=_weight_sql(calls, name)), [name])
    return {row.pop("canary_arm"): FeedbackSums(**row) for row in rows}


def _weight_sql(calls: Calls, name: str) -> str:
    """Return SQL that weights a task by one over the chance of its arm.

    Otherwise a canary that is being widened would consist mostly of its last days. Times when one arm had
    all the traffic get no weight.
    """
    runs = calls.rows(
        f"SELECT run_id, epoch(started_at) AS from_s, settings_json FROM {calls.ledger.relation('runs')} "
        "ORDER BY started_at DESC"
    )
    cases, shares = [], set()
    for run in runs:
        keys = json.loads(run["settings_json"]).get("experiments", {}).get(name, {})
        if keys.get("policy") == "canary":
            shares.add(share := keys.get("canary_share", Policies().canary_share))
            chance = f"if(canary_arm = {literal(keys['baseline'])}, {1 - share:.9e}, {share:.9e})"
            during = f"run_id = {literal(run['run_id'])} AND started_s >= {run['from_s']}"
            cases.append(f"WHEN {during} THEN {f'1 / {chance}' if 0 < share < 1 else 0}")
    return f"CASE {' '.join(cases)} ELSE 0 END" if len(shares) > 1 else "1"
