"""For `cheapest`: how each candidate stands on each tag, by the paired sample."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from models.evidence.judge import check_judge
from models.statistics.intervals import share_interval
from models.statistics.standing import Pairs, Standing, standing
from models.statistics.sums import PairSums
from router.evidence.answers import define_answers
from router.evidence.drift import checks_today
from router.evidence.kinds import MOST_TAGS, Kinds
from router.evidence.pair_rows import HELD_AGAINST
from router.evidence.pairs import compare
from router.ledger.schema.columns import literal
from router.policies.evidence import TagStanding
from router.rollup.calls import Calls
from router.rollup.fold import split_tags_sql
from router.settings.settings import Settings

MOST_PAIRS = 50_000
"""Only a tag's latest pairs are read."""
TIMED_PAIRS = 1000
"""This many of the latest pairs decide whether a candidate answers in time."""

Columns = dict[str, NDArray[Any]]

# A task that the candidate shed counts as its rejection, and so does an answer that broke a check.
_GRADED_OR_FAILED = (
    "(accepted IS NOT NULL OR excuse IS NOT NULL OR (checks_hash IS NOT NULL AND "
    "coalesce(no_grade_cause, 'abstained') = 'abstained'))"
)
_PAIRS = """
SELECT * FROM (
    SELECT *, row_number() OVER (PARTITION BY tag ORDER BY started_s, task) - 1 AS earlier,
        sum(checked::INTEGER) OVER (PARTITION BY tag ORDER BY started_s, task)::BIGINT - 1 AS earlier_checked,
        count(*) OVER (PARTITION BY tag) AS pairs
    FROM (
        SELECT unnest({tags}) AS tag, task, if(base.drawn_singly, task, base.cluster) AS cluster,
            base.started_s, base.accepted AS baseline, coalesce(other.accepted, false) AS candidate,
            base.content_checked OR other.content_checked AS checked,
            base.late AS baseline_late, other.late AS candidate_late,
            coalesce(base.paid_usd, 'nan') AS baseline_usd, coalesce(other.paid_usd, 'nan') AS candidate_usd
        FROM (FROM answers WHERE {baseline} AND accepted IS NOT NULL AND NOT throttled) AS base
        JOIN (FROM answers WHERE {candidate} AND {counted}) AS other USING (task)
    )
) WHERE earlier >= pairs - {most_pairs}
QUALIFY dense_rank() OVER (ORDER BY pairs DESC, tag) <= {most_tags}
ORDER BY tag, earlier
"""


def read_standings(calls: Calls, settings: Settings, name: str) -> dict[str, dict[str, TagStanding]]:
    """Compare each candidate with the baseline. The result is by tag, and then by candidate."""
    experiment = settings.experiments[name]
    define_answers(calls, settings, name)
    standings: dict[str, dict[str, TagStanding]] = defaultdict(dict)
    for candidate in experiment.serving:
        by_tag = dict(_by_tag(calls, settings, name, candidate))
        alpha = experiment.alpha / len(experiment.serving) / max(1, len(by_tag))
        disputed = _labels_dispute_the_checks(calls, settings, name, candidate)
        for tag, columns in by_tag.items():
            found = _tag_standing(columns, settings, name, candidate, alpha)
            overruled = disputed and found.state == "proven"
            standings[tag][candidate] = found._replace(state="disputed") if overruled else found
    return dict(standings)


def _by_tag(calls: Calls, settings: Settings, name: str, candidate: str) -> Iterator[tuple[str, Columns]]:
    sql = _PAIRS.format(
        baseline=_as_it_is_today(calls, settings, name, settings.experiments[name].baseline),
        candidate=_as_it_is_today(calls, settings, name, candidate),
        tags=split_tags_sql("base.tags"),
        counted=f"{HELD_AGAINST} AND {_GRADED_OR_FAILED}",
        most_pairs=MOST_PAIRS,
        most_tags=MOST_TAGS,
    )
    columns = {
        key: np.asarray(each) for key, each in calls.ledger.connection.execute(sql).fetchnumpy().items()
    }
    tags = columns.pop("tag")
    starts = [0, *(np.flatnonzero(tags[1:] != tags[:-1]) + 1)] if len(tags) else []
    for start, end in zip(starts, [*starts[1:], len(tags)], strict=False):
        yield tags[start], {key: each[start:end] for key, each in columns.items()}


def _as_it_is_today(calls: Calls, settings: Settings, name: str, arm: str) -> str:
    """Select the arm's answers that are known to come from today's model and today's checks."""
    graded = f"coalesce(checks_hash = {literal(checks_today(settings, name))}, true)"
    known = f"run_id IN (SELECT run_id FROM {calls.ledger.relation('runs')})"
    return f"endpoint = {literal(arm)} AND outdated IS NULL AND {graded} AND {known}"


def _labels_dispute_the_checks(calls: Calls, settings: Settings, name: str, candidate: str) -> bool:
    experiment = settings.experiments[name]
    if not calls.ledger.files("labels"):
        return False
    evidence = compare(calls, settings, name, [candidate], Kinds()).get(candidate)
    alpha = experiment.alpha / len(experiment.candidates)
    check = evidence and check_judge(evidence, experiment.quality_margin, alpha)
    return bool(check and check.state == "contradicts")


def _tag_standing(
    columns: Columns, settings: Settings, name: str, candidate: str, alpha: float
) -> TagStanding:
    """Rate a candidate on one tag. Pairs that no content check saw would dilute a difference, so the
    checked pairs must also prove it alone."""
    experiment = settings.experiments[name]
    checked = {key: each[columns["checked"]] for key, each in columns.items()}
    if not len(checked["cluster"]):
        return TagStanding("unchecked")
    samples = [(columns, "earlier")] + [(checked, "earlier_checked")] * (not columns["checked"].all())
    found = [_standing(sample, counter, experiment.quality_margin, alpha) for sample, counter in samples]
    for state in ("withdrawn", "worse", "unproven"):
        if any(each.state == state for each in found):
            return TagStanding(state)
    counted = {key: each[found[0].first_pair :] for key, each in columns.items()}
    usd = _usd_per_accepted(counted, "candidate", priced=settings.endpoints[candidate].priced)
    baseline = settings.endpoints[experiment.baseline]
    baseline_usd = _usd_per_accepted(counted, "baseline", priced=baseline.priced or not baseline.deployment)
    if usd is None or baseline_usd is None:
        return TagStanding("unpriced")
    if usd >= baseline_usd:
        return TagStanding("dearer", usd)
    if experiment.slo and _is_slow(counted, experiment.slo.attainment, alpha):
        return TagStanding("slow", usd)
    lead = found[0].difference.value if found[0].difference else 0
    return TagStanding("proven", usd, lead, float(checked["started_s"][-1]))


def _standing(columns: Columns, counter: str, margin: float, alpha: float) -> Standing:
    pairs = Pairs(
        columns["cluster"],
        columns["baseline"],
        columns["candidate"],
        int(columns[counter][0]),
    )
    return standing(pairs, margin, alpha)


def _usd_per_accepted(columns: Columns, arm: str, *, priced: bool) -> float | None:
    """Cost an arm's accepted outputs. Tasks of unknown cost take the mean of the others, and a late answer
    is paid for but not counted."""
    if not priced:
        return 0
    usd = columns[f"{arm}_usd"]
    known = ~np.isnan(usd)
    if not known.any():
        return None
    accepted = np.mean(columns[arm] & ~columns[f"{arm}_late"])
    return float(np.mean(usd[known]) / accepted) if accepted else np.inf


def _is_slow(columns: Columns, attainment: float, alpha: float) -> bool:
    """Whether the candidate is proven to be in time less often than both the SLO and the baseline."""
    latest = {key: each[-TIMED_PAIRS:] for key, each in columns.items()}
    in_time = Pairs(latest["cluster"], ~latest["baseline_late"], ~latest["candidate_late"])
    sums: PairSums = in_time.sums(0, len(in_time))
    share = share_interval(sums, "candidate_accepted", alpha)
    return share is not None and share.high < min(attainment, sums.baseline_accepted / sums.tasks)
