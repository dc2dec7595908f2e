"""Sort the demand and the paired sample into the same kinds of request: by tag, capability and length."""

import math
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

from models.economics.prices.price import Price
from models.evidence import tolerances
from models.evidence.experiment import Traffic
from models.evidence.kinds import KindCell
from models.evidence.scope import Kind
from models.statistics.intervals import MIN_CLUSTERS
from models.wording import about
from router.attempts.prices import resolve_price
from router.evidence.baseline_counts import BaselineCounts, Ratios
from router.ledger.schema.columns import literal
from router.rollup.calls import Calls
from router.rollup.fold import joined_tags_sql, split_tags, split_tags_sql
from router.rollup.summaries import summaries_sql
from router.settings.settings import Settings

Row = dict[str, Any]

MOST_TAGS = 50
"""Only the commonest tags are told apart."""
STEPS_PER_DOUBLING = 3
"""Lengths are counted in finer steps, so that the doublings can be centred on the usual length."""
FEWEST_LENGTHS = 20
"""A file with fewer distinct lengths holds totals, which say nothing of the spread."""

_RARE = "\x1e"
_HOUR_S = 3600
_DAY_S = 24 * _HOUR_S
_ASKS = {
    "json_schema": "with a JSON schema",
    "n": "for several choices",
    "completions": "to the completions API",
    "responses": "to the Responses API",
    "messages": "to the Messages API",
}
_DEMAND = "replied AND origin IN ('live', 'observed') AND mirrorable AND api != 'other'"
_BY_KIND = f"""
SELECT experiment, floor(started_s / {_DAY_S}) * {_DAY_S} AS day_s, tags, needs, {{step}} AS step,
    {{conversation}} AS conversation, endpoint, cost_usd IS NOT NULL AS priced, count(*) AS tasks,
    coalesce(sum(cost_usd), 0) AS usd,
    coalesce(sum(COLUMNS(['input_tokens', 'cached_input_tokens', 'output_tokens'])::DOUBLE), 0)
FROM calls WHERE {_DEMAND} GROUP BY ALL
"""
_REPLAYED_TAGS = (
    "SELECT tags, count(*) AS tasks FROM calls WHERE replied AND origin = 'replay' AND {} GROUP BY ALL"
)
_LONG_CONVERSATIONS = f"""
SELECT cluster, count(*) AS tasks FROM calls
WHERE {_DEMAND} AND {{}} AND NOT drawn_singly AND pair_probability > 0 AND pair_probability < 1
GROUP BY cluster HAVING tasks >= 20
"""


def step_sql(call: str) -> str:
    """Return SQL for the step of a call's length, which is null if it got no answer."""
    tokens = f"greatest(1, {call}.input_tokens + {call}.output_tokens)"
    known = f"{call}.outcome = 'ok' AND {call}.input_tokens + {call}.output_tokens IS NOT NULL"
    return f"if({known}, floor({STEPS_PER_DOUBLING} * log2({tokens}))::SMALLINT, NULL)"


def capability(name: str) -> Kind:
    return Kind("capability", _ASKS.get(name, f"with {name}"))


@dataclass(frozen=True)
class Kinds:
    """The kinds that one experiment's requests are sorted into, and how much of the demand each has."""

    tags: tuple[str, ...] = ()
    """The tags that are told apart, the commonest first."""
    conversations: tuple[int, ...] = ()
    demand_rows: tuple[Row, ...] = ()
    """Empty if too little is known of the demand, so that the sample must stand for it."""
    latest_week_s: float = 0
    """When the last seven days of the metered traffic began, or 0 if none was metered."""

    @classmethod
    def of(cls, calls: Calls, settings: Settings, name: str, traffic: Traffic) -> Self:
        mine, price = (
            f"experiment = {literal(name)}",
            resolve_price(settings, settings.experiments[name].baseline),
        )
        kinds = cls(conversations=_large_conversations(calls, mine, traffic))
        query = _BY_KIND.format(step=step_sql("calls"), conversation=kinds.conversation_sql("cluster"))
        steady = "false"
        if traffic.arrivals is not None and not traffic.file:
            starts_s = traffic.arrivals.starts_s
            steady = f"day_s > {starts_s.min() - _DAY_S} AND day_s <= {starts_s.max()}"
            kinds = replace(kinds, latest_week_s=float(starts_s.max() // _DAY_S - 6) * _DAY_S)
        metered = f"(FROM {summaries_sql(calls, query)} WHERE {mine} AND {steady})"
        replayed = summaries_sql(calls, _REPLAYED_TAGS.format(mine))
        kinds = replace(kinds, tags=_common_tags(calls, [metered, replayed], traffic))
        if traffic.file:
            return replace(kinds, demand_rows=tuple(_file_rows(traffic, kinds.tags, price)))
        rows = calls.rows(f"""
            SELECT {kinds.tags_sql("tags")} AS tags, needs, step, conversation, endpoint, priced,
                sum(COLUMNS('^tasks$|^usd$|_tokens$')::DOUBLE)
            FROM {metered} GROUP BY ALL ORDER BY ALL""")
        if sum(row["tasks"] for row in rows) < MIN_CLUSTERS:
            return kinds
        baseline = settings.experiments[name].baseline
        ratios = BaselineCounts.of(calls, name, baseline, {row["endpoint"] for row in rows}).ratios
        return replace(kinds, demand_rows=tuple(_as_baseline(row, baseline, ratios, price) for row in rows))

    def tags_sql(self, column: str) -> str:
        """Return SQL for a call's joined tags, with one mark in place of all its rare ones."""
        common = f"[{', '.join(map(literal, self.tags))}]::VARCHAR[]"
        marked = f"[if(list_contains({common}, tag), tag, '{_RARE}') FOR tag IN {split_tags_sql(column)}]"
        # Most calls have one common tag or none, and splitting their text would take most of a query's time.
        plain = ", ".join(map(literal, ("", *self.tags)))
        return f"CASE WHEN {column} IN ({plain}) THEN {column} ELSE {joined_tags_sql(marked)} END"

    def conversation_sql(self, column: str) -> str:
        large = ", ".join(map(str, self.conversations))
        return f"if({column} IN ({large}), {column}, 0)" if large else "0"

    def workload_of(self, row: Row) -> str | None:
        """Return the one tag that a request counts under, which is the rarest that it has."""
        return max(
            (tag for tag in split_tags(row["tags"]) if tag != _RARE), key=self.tags.index, default=None
        )

    def cell_of(self, row: Row) -> KindCell:
        kinds = {capability(each) for each in row["needs"].split(",") if each}
        for tag in split_tags(row["tags"]):
            kinds.add(Kind("tag", "with rare tags" if tag == _RARE else f"tagged {tag}"))
        if self._tagged and not row["tags"]:
            kinds.add(Kind("tag", "with no tag"))
        if row["conversation"]:
            number = self.conversations.index(row["conversation"]) + 1
            kinds.add(Kind("conversation", f"that share a common opening (number {number})"))
        if row["step"] is not None:
            kinds.add(self._length(row["step"]))
        return KindCell(
            kinds=frozenset(kinds),
            tasks=row["tasks"],
            usd=row["usd"],
            input_tokens=row["input_tokens"],
            cached_tokens=row["cached_input_tokens"],
            output_tokens=row["output_tokens"],
        )

    @cached_property
    def _tagged(self) -> bool:
        return any(row["tags"] for row in self.demand_rows)

    @cached_property
    def _usual_step(self) -> int:
        tasks: Counter[int] = Counter()
        for row in self.demand_rows:
            if row["step"] is not None:
                tasks[row["step"]] += row["tasks"]
        return max(sorted(tasks), key=tasks.__getitem__, default=1)

    def _length(self, step: int) -> Kind:
        first = step - (step - self._usual_step + STEPS_PER_DOUBLING // 2) % STEPS_PER_DOUBLING
        low = 2 ** (first / STEPS_PER_DOUBLING)
        return Kind("length", f"of {about(low)} to {about(2 * low)} tokens", (low, 2 * low))


def _large_conversations(calls: Calls, mine: str, traffic: Traffic) -> tuple[int, ...]:
    """Find the conversations that a draw of whole conversations could not afford to miss."""
    if traffic.arrivals is None or traffic.file:
        return ()
    fewest = tolerances.LARGE_CONVERSATION_SHARE * traffic.arrivals.requests.sum()
    rows = calls.rows(f"""
        SELECT cluster FROM {summaries_sql(calls, _LONG_CONVERSATIONS.format(mine))}
        GROUP BY cluster HAVING sum(tasks) >= {fewest} ORDER BY cluster""")
    return tuple(row["cluster"] for row in rows)


def _common_tags(calls: Calls, sources: list[str], traffic: Traffic) -> tuple[str, ...]:
    shares = Counter(traffic.tag_shares)
    for source in sources:
        for row in calls.rows(f"""
            WITH by_tags AS MATERIALIZED (SELECT tags, sum(tasks) AS tasks FROM {source} GROUP BY tags)
            SELECT tag, sum(tasks) / (SELECT sum(tasks) FROM by_tags) AS share
            FROM (SELECT tasks, unnest({split_tags_sql("tags")}) AS tag FROM by_tags WHERE tags != '')
            GROUP BY tag HAVING sum(tasks) > 1 OR share > 0.1 ORDER BY share DESC, tag LIMIT {MOST_TAGS}"""):
            shares.setdefault(row["tag"], row["share"])
    common = [tag for tag in shares if shares[tag] >= tolerances.RARE_TAG_SHARE]
    return tuple(sorted(common, key=lambda tag: (-shares[tag], tag))[:MOST_TAGS])


def _file_rows(traffic: Traffic, tags: tuple[str, ...], price: Price | None) -> list[Row]:
    """Build the demand from a file's sample of lengths and its tags, which are taken to be independent."""
    spread = traffic.tokens.requests and len(set(traffic.lengths)) >= FEWEST_LENGTHS
    shares = {tag: traffic.tag_shares[tag] for tag in tags if tag in traffic.tag_shares}
    if not (spread or shares):
        return []
    shares[""] = max(0, 1 - sum(shares.values()))
    by_step: dict[int | None, Counter[str]] = {} if spread else {None: Counter(tasks=MIN_CLUSTERS)}
    for length in traffic.lengths if spread else ():
        step = math.floor(STEPS_PER_DOUBLING * math.log2(max(1, length.input_tokens + length.output_tokens)))
        by_step.setdefault(step, Counter()).update(tasks=1, **length._asdict())
    columns = {"tasks": "tasks", "input_tokens": "input_tokens", "output_tokens": "output_tokens"}
    columns["cached_input_tokens"] = "cached_tokens"
    return [
        _listed(
            {"tags": tag, "needs": "", "step": step, "conversation": 0}
            | {column: totals[source] * share for column, source in columns.items()},
            price,
        )
        for step, totals in by_step.items()
        for tag, share in shares.items()
        if share > 1e-9
    ]


def _as_baseline(row: Row, baseline: str, ratios: dict[str, Ratios], price: Price | None) -> Row:
    """Give requests that a candidate served the length and the cost that they would have had on the API."""
    if row["endpoint"] != baseline and row["step"] is not None:
        ratio, reads, writes = (
            ratios.get(row["endpoint"], Ratios()),
            row["input_tokens"],
            row["output_tokens"],
        )
        growth = (reads * ratio.input + writes * ratio.output) / (reads + writes or 1) or 1
        row = row | {
            "input_tokens": reads * ratio.input,
            "cached_input_tokens": reads * ratio.cached,
            "output_tokens": writes * ratio.output,
            "step": row["step"] + round(STEPS_PER_DOUBLING * math.log2(growth)),
        }
    return row if row["endpoint"] == baseline and row["priced"] else _listed(row, price)


def _listed(row: Row, price: Price | None) -> Row:
    """Price requests that the baseline did not bill at what it would have charged."""
    means = (row[each] / row["tasks"] for each in ("input_tokens", "output_tokens", "cached_input_tokens"))
    return row | {"usd": price.cost_usd(*means) * row["tasks"] if price else 0}
