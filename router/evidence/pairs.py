"""One candidate against the baseline: the sample of the demand from which every interval follows."""

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from models.economics.arrivals import Tokens
from models.evidence.experiment import CandidateEvidence, LabelCount, LatestWeek, PairedSample
from models.evidence.kinds import KindCell, SampledCell, fit_sample
from models.evidence.scope import Kind, Scope
from models.statistics.sums import COLUMNS, PairSums
from router.evidence.kinds import Kinds, Row, capability
from router.evidence.pair_rows import (
    COUNTED,
    FLAGS,
    OUTCOMES,
    REPLAY_WEIGHT,
    TOKENS,
    cost_step_sql,
    pairs_sql,
    units_sql,
)
from router.rollup.calls import Calls
from router.rollup.summaries import summaries_sql
from router.settings.settings import Settings

Columns = dict[str, NDArray[Any]]

_CELL = "candidate, tags, needs, step, conversation, stands_for, checkable, latest"
_CELLS = f"""
SELECT cell, {_CELL}, fate, {COUNTED} AS counted, max(last_s) AS last_s,
    sum(COLUMNS(* EXCLUDE (cell, {_CELL}, fate, single, unit, last_s))::DOUBLE)
FROM {{}} GROUP BY ALL ORDER BY ALL
"""
_HISTOGRAM = f"""
SELECT part, {{alike}}, {cost_step_sql("baseline_usd")} AS baseline_step,
    {cost_step_sql("candidate_usd")} AS candidate_step, sum(copies)::DOUBLE AS counts,
    fsum(baseline_usd * copies) / sum(copies) AS baseline_usd,
    fsum(candidate_usd * copies) / sum(copies) AS candidate_usd
FROM (
    SELECT part, if(single, sum(pairs), 1) AS copies, {{per_unit}}
    FROM {{units}} JOIN (
        SELECT unnest($1::UBIGINT[]) AS cell, unnest($2::INTEGER[]) AS part, unnest($3::DOUBLE[]) AS weight
    ) USING (cell)
    WHERE {COUNTED} GROUP BY part, single, unit
) GROUP BY ALL ORDER BY ALL
"""
# On every pair, each of these counts is either never above or never below the one that it is listed with.
# If their totals are equal too, they are the same column, and only one needs adding up.
_USUALLY_EQUAL = {
    "tasks": "pairs",
    "baseline_priced": "tasks",
    "candidate_priced": "tasks",
    "baseline_in_time": "baseline_accepted",
    "candidate_timely": "candidate_accepted",
    "candidate_in_time": "candidate_timely",
    **{f"{end}_{name}": name for end in ("worst", "best") for name in OUTCOMES},
}


def compare(
    calls: Calls, settings: Settings, name: str, candidates: Collection[str], kinds: Kinds
) -> dict[str, CandidateEvidence]:
    """Compare candidates with the baseline, overall and on each tag. One that has no pair is left out.

    They share each query, because planning it takes longer than running it on a small sample.
    """
    if not candidates:
        return {}
    baseline, endpoints = (
        settings.experiments[name].baseline,
        {arm: settings.endpoints[arm] for arm in candidates},
    )
    pairs = pairs_sql(baseline, endpoints, kinds)
    units = summaries_sql(calls, units_sql(pairs), "answers")
    latest_week = f"stands_for > {REPLAY_WEIGHT} AND last_s >= {kinds.latest_week_s}"
    latest_week = latest_week if kinds.latest_week_s else "false"
    units = f"(SELECT * REPLACE ({kinds.tags_sql('tags')} AS tags), {latest_week} AS latest FROM {units})"
    units = f"(SELECT *, hash({_CELL}) AS cell FROM {units})"
    rows = calls.rows(_CELLS.format(units))
    by_arm = {arm: own for arm in endpoints if (own := [row for row in rows if row["candidate"] == arm])}
    fitted = {
        arm: _parts(
            [row for row in own if row["counted"]], kinds, list(map(capability, endpoints[arm].lacks))
        )
        for arm, own in by_arm.items()
    }
    wanted = [
        weighted
        for parts in fitted.values()
        for weighted in (*(each.weighted for each in parts.values()), *parts[None].periods)
    ]
    histograms, found = iter(_histograms(calls, units, rows, wanted) if rows else ()), {}
    for arm, parts in fitted.items():
        samples = {tag: part.sample(next(histograms)) for tag, part in parts.items()}
        periods = [_sums(next(histograms)) for _ in parts[None].periods]
        found[arm] = replace(
            _with_losses(samples, by_arm[arm], kinds),
            labels=_labels(calls, pairs, baseline, arm),
            latest_week=LatestWeek(kinds.latest_week_s, *periods) if periods else None,
        )
    return found


def _with_losses(samples: dict[str | None, PairedSample], rows: list[Row], kinds: Kinds) -> CandidateEvidence:
    """Add to one candidate's samples the pairs that were throttled, or that do not count."""
    lost, throttled = Counter[str](), Counter[str | None]()
    for row in rows:
        lost[row["fate"]] += 0 if row["counted"] else int(row["pairs"])
        for tag in {None, kinds.workload_of(row)} if row["fate"] == "throttled" else ():
            throttled[tag] += int(row["pairs"])
    samples = {tag: replace(each, throttled=throttled[tag]) for tag, each in samples.items()}
    latest = max(rows, key=lambda row: (row["last_s"], not row["counted"]))
    return CandidateEvidence(
        overall=samples.pop(None),
        by_tag={tag: each for tag, each in samples.items() if tag and each.tasks},
        left_out=dict(+lost),
        latest_loss=None if latest["counted"] else latest["fate"],
    )


class _FittedPairs:
    """The pairs of the whole experiment or of one tag, fitted to the same part of the demand."""

    def __init__(
        self, rows: list[Row], cells: list[SampledCell], demand: list[KindCell], lacking: Collection[Kind]
    ) -> None:
        weights, self.scope = fit_sample(cells, demand, lacking) if rows else (np.ones(0), Scope())
        self.weighted = [(row, weight) for row, weight in zip(rows, weights.tolist(), strict=True) if weight]

    @property
    def periods(self) -> list[list[tuple[Row, float]]]:
        """The weighted pairs of the latest week, and then the earlier ones. Empty unless there are both."""
        split = [[each for each in self.weighted if each[0]["latest"] == latest] for latest in (True, False)]
        return split if all(split) else []

    def sample(self, histogram: Columns) -> PairedSample:
        def count(column: str, fate: str | None = None) -> int:
            return int(sum(row[column] for row, _ in self.weighted if fate in (None, row["fate"])))

        requests, *tokens = (sum(row[each] * w for row, w in self.weighted) for each in ("requests", *TOKENS))
        return PairedSample(
            sums=_sums(histogram),
            tasks=count("tasks"),
            ungraded=count("pairs", "ungraded"),
            shed=count("pairs", "shed"),
            baseline_tokens=Tokens(requests, *tokens[:3]),
            candidate_tokens=Tokens(requests, *tokens[3:]),
            content_checked=count("content_checked", "graded"),
            judged=count("judged"),
            scope=self.scope,
        )


def _parts(rows: list[Row], kinds: Kinds, lacking: Collection[Kind]) -> dict[str | None, _FittedPairs]:
    """Fit the whole sample, under None, and each tag's. No task counts under two tags."""
    cells, demand = [_cell(kinds, row) for row in rows], [kinds.cell_of(row) for row in kinds.demand_rows]
    parts: dict[str | None, _FittedPairs] = {None: _FittedPairs(rows, cells, demand, lacking)}
    sampled, demanded = (
        defaultdict[str | None, list[int]](list),
        defaultdict[str | None, list[KindCell]](list),
    )
    for index, row in enumerate(rows):
        sampled[kinds.workload_of(row)].append(index)
    for row, cell in zip(kinds.demand_rows, demand, strict=True):
        demanded[kinds.workload_of(row)].append(cell)
    metered = any(demanded)
    for tag in sorted(tag for tag in sampled if tag and (tag in demanded or not metered)):
        own = [cells[index] for index in sampled[tag]]
        parts[tag] = part = _FittedPairs([rows[index] for index in sampled[tag]], own, demanded[tag], lacking)
        part.scope = part.scope.within(_shares(demanded[tag], demand) if metered else _shares(own, cells))
    return parts


def _shares(part: Collection[KindCell], whole: Collection[KindCell]) -> list[float]:
    totals = [np.array([cell.amounts for cell in cells]).sum(axis=0) for cells in (part, whole)]
    return [
        some / total if total else totals[0][0] / totals[1][0] for some, total in zip(*totals, strict=True)
    ]


def _cell(kinds: Kinds, row: Row) -> SampledCell:
    return SampledCell(
        **vars(kinds.cell_of(row | {"tasks": row["pairs"]})),
        stands_for=row["stands_for"],
        checkable=row["checkable"],
        checked=row["content_checked"] * row["checkable"],
        refused=row["refused"],
        lead=row["candidate_accepted"] - row["baseline_accepted"],
        disagreements=row["disagreements"],
    )


def _histograms(
    calls: Calls, units: str, rows: list[Row], parts: list[list[tuple[Row, float]]]
) -> list[Columns]:
    """Add up each part's weighted pairs by unit, and count the units that are alike."""
    weights = {(row["cell"], index): w for index, part in enumerate(parts) for row, w in part}
    # DuckDB reads a long list much faster from text than from Python objects.
    lists = [[cell for cell, _ in weights], [index for _, index in weights], list(weights.values())]
    totals = {name: sum(row[name] for row in rows if row["counted"]) for name in ("pairs", *FLAGS)}
    twins = {name: other for name, other in _USUALLY_EQUAL.items() if totals[name] == totals[other]}
    distinct = [name for name in totals if name not in twins]
    sql = _HISTOGRAM.format(
        units=units,
        alike=", ".join(f"round({name}, 9) AS {name}" for name in distinct),
        per_unit=", ".join(
            f"sum(weight * {name}) / if(single, sum(pairs), 1) AS {name}"
            for name in (*distinct, "baseline_usd", "candidate_usd")
        ),
    )
    found = calls.ledger.connection.execute(sql, list(map(str, lists))).fetchnumpy()
    columns = {name: np.asarray(values, dtype=float) for name, values in found.items()}
    for name, other in twins.items():
        columns[name] = columns[other]
    for name in ("baseline_usd", "candidate_usd"):
        # Threads add in no fixed order, and one ledger must always give the same figures.
        fraction, exponent = np.frexp(columns[name])
        columns[name] = np.ldexp(np.round(fraction * 2**36) / 2**36, exponent)
    return [
        {name: each[columns["part"] == index] for name, each in columns.items()}
        for index in range(len(parts))
    ]


def _sums(histogram: Columns) -> PairSums:
    def filled(end: str) -> PairSums:
        outcomes = {name: histogram[f"{end}_{name}"] for name in OUTCOMES}
        return PairSums.from_clusters(
            counts=histogram["counts"], bounds=None, tasks=histogram["pairs"], **outcomes
        )

    whole = (histogram["pairs"] == histogram["tasks"]).all()
    certain = whole and (histogram["worst_baseline_accepted"] == histogram["baseline_accepted"]).all()
    return PairSums.from_clusters(
        counts=histogram["counts"],
        bounds=None if certain else (filled("worst"), filled("best")),
        **{name: histogram[name] for name in COLUMNS},
    )


def _labels(calls: Calls, pairs: str, baseline: str, candidate: str) -> tuple[LabelCount, ...]:
    if not calls.ledger.files("labels"):
        return ()
    rows = calls.rows(
        f"""WITH labelled AS (
            SELECT hash(task_id) AS task,
                arg_max(accepted, written_at) FILTER (endpoint = ?) AS person_baseline,
                arg_max(accepted, written_at) FILTER (endpoint = ?) AS person_candidate
            FROM {calls.ledger.relation("labels")} GROUP BY task_id
        )
        SELECT baseline_accepted > 0 AS checks_baseline, candidate_accepted > 0 AS checks_candidate,
            person_baseline, person_candidate, count(*) AS pairs
        FROM {pairs} JOIN labelled USING (task)
        WHERE candidate = ? AND graded AND person_baseline IS NOT NULL AND person_candidate IS NOT NULL
        GROUP BY ALL ORDER BY ALL""",
        [baseline, candidate, candidate],
    )
    return tuple(LabelCount(**row) for row in rows)
