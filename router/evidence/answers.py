"""The view `answers`: each arm's final try at each task of an experiment's paired sample."""

from models.serving.slo import Slo
from router.evidence.drift import outdated_sql
from router.ledger.schema.columns import literal
from router.rollup.calls import Calls
from router.settings.settings import Settings

REJECTION_REASON = "if(outcome = 'ok', coalesce(failed_check, 'rejected'), outcome)"


def define_answers(calls: Calls, settings: Settings, name: str) -> None:
    """Define the view.

    It adds `late`, `late_from_reasoning`, `retries`, `paid_usd`, which is the cost of all tries, and
    `outdated`, which names the settings that have changed since.
    """
    experiment = settings.experiments[name]
    kept = "".join(
        f" AND NOT (started_s >= {period.start.timestamp()} AND started_s < {period.end.timestamp()})"
        for period in experiment.excluded_periods
    )
    tries = (
        f"calls WHERE in_pair AND experiment = {literal(name)} AND origin NOT IN ('sweep', 'drill') "
        f"AND pair_probability > 0{kept}"
    )
    earlier_tries = f"""(
        SELECT task, endpoint, count(*) AS tries, if(count(cost_usd) = count(*), sum(cost_usd), NULL) AS usd
        FROM {tries} AND NOT final GROUP BY task, endpoint)"""
    calls.define(
        "answers",
        f"""SELECT last.*, {outdated_sql(calls, settings, name)} AS outdated,
            {late_sql(experiment.slo)} AS late,
            {_late_from_reasoning_sql(experiment.slo)} AS late_from_reasoning,
            coalesce(tries, 0) AS retries, if(tries IS NULL, cost_usd, cost_usd + usd) AS paid_usd
        FROM (FROM {tries} AND final) AS last LEFT JOIN {earlier_tries} USING (task, endpoint)""",
    )


def late_sql(slo: Slo | None) -> str:
    """Return SQL for whether a finished call missed the SLO. An unstreamed call is judged on latency."""
    if slo is None:
        return "false"
    # Some endpoints stream their reasoning and others hide it, so both are timed to the answer's first token.
    limits = {
        "coalesce(first_answer_ms, ttft_ms)": slo.ttft_ms,
        "tpot_ms": slo.tpot_ms,
        "latency_ms": slo.latency_ms,
    }
    misses = [f"{column} > {limit}" for column, limit in limits.items() if limit]
    if slo.ttft_ms and slo.tpot_ms:
        allowed_ms = f"{slo.ttft_ms} + {slo.tpot_ms} * (output_tokens - 1)"
        misses.append(f"(ttft_ms IS NULL AND output_tokens > 0 AND latency_ms > {allowed_ms})")
    return f"coalesce(outcome = 'ok' AND ({' OR '.join(misses) or 'false'}), false)"


def _late_from_reasoning_sql(slo: Slo | None) -> str:
    if slo is None or not slo.ttft_ms:
        return "false"
    # A trial that is slow to start at all may be far away or overloaded, which is no fault of the model.
    start_ms = f"if(ttft_ms > {slo.ttft_ms}, ttft_ms, 0)"
    return f"coalesce(first_answer_ms - {start_ms} > {slo.ttft_ms}, false)"
