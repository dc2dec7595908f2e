"""Turn a sweep's steps into the capacity that the verdict uses, with warnings about it."""

import math
import statistics
import time
from collections.abc import Iterator

from models.evidence.sweep import LengthSpread, SweepResult, SweptPoint
from router.experiments.sweep.feed import Feed
from router.experiments.sweep.load import SweepLoad
from router.experiments.sweep.options import SweepOptions
from router.experiments.sweep.search import PRECISION, Findings
from router.experiments.sweep.step import SweepStep, allowed_misses, cached_share
from router.settings.settings import Settings

WIDE_SPREAD = 1.25
WIDE_ALLOWANCE = 1.2
LENGTH_TOLERANCE = 0.15


def sweep_result(
    settings: Settings, options: SweepOptions, findings: Findings, load: SweepLoad, feed: Feed
) -> SweepResult:
    endpoint, rows = settings.endpoints[options.endpoint], [each.row for each in findings.answered]
    passed = [step.requests_per_s for step in findings.steps if step.missed is None]
    rates = [knee.passed for knee in findings.knees] or [max(passed, default=0)]
    rate = statistics.median_low(rates)
    bounding = _bounding_steps(findings, rate)
    sped_up = endpoint.emulate is not None and endpoint.emulate.speed != 1
    limited = any(step.generator_limited for step in bounding)
    # If no rate passed because of the generator or bad requests, capacity is unknown and not zero.
    unknown = not rate and (limited or any(step.missed == "errors" for step in bounding))
    conclusive = len(findings.knees) == options.repeats and not sped_up and not unknown
    shortest = min((step.requests for step in _holding_steps(findings)), default=0)
    bursts = options.slo.burst_factor(shortest) if conclusive and shortest else 1
    if not allowed_misses(shortest, options.slo):
        # A step with no room for one miss is also too short to have met the rare long request.
        bursts **= 2
    return SweepResult(
        endpoint=options.endpoint,
        deployment_name=endpoint.deployment,
        deployment=settings.deployments.get(endpoint.deployment or ""),
        slo=options.slo if options.slo.has_limits else None,
        measured_at=time.time(),
        # Take the midpoint between allowing for bursts in full and not at all.
        requests_per_s=rate / math.sqrt(bursts),
        low_requests_per_s=min(rates) / bursts,
        # A knee lies somewhere between the rate that passed and the next one tried.
        high_requests_per_s=max(rates) * (PRECISION if findings.knees and bounding else 1),
        input_tokens=statistics.fmean(row.input_tokens or 0 for row in rows),
        output_tokens=statistics.fmean(row.output_tokens or 0 for row in rows),
        input_spread=LengthSpread.of([row.input_tokens or 0 for row in rows]),
        output_spread=LengthSpread.of([row.output_tokens or 0 for row in rows]),
        free_answers=not any(each.wanted_output_tokens for each in findings.answered),
        cached_share=cached_share(findings.answered, findings.steps),
        curve=_curve(findings.steps),
        requests=load.sent,
        conclusive=conclusive,
        lower_bound=not bounding or limited,
        emulated=load.emulated,
        warnings=(
            *_about_short_steps(options, shortest, bursts),
            *_about_the_search(options, findings, rates, bounding),
            *_about_the_load(findings, load, feed),
            *["emulate.speed is not 1, so these times mean nothing."] * sped_up,
        ),
    )


def _holding_steps(findings: Findings) -> list[SweepStep]:
    """The step at which each repeat last met the SLO."""
    ends = {(repeat, knee.passed) for repeat, knee in enumerate(findings.knees, 1)}
    return [step for step in findings.steps if not step.missed and (step.repeat, step.requests_per_s) in ends]


def _bounding_steps(findings: Findings, rate: float) -> list[SweepStep]:
    """The failed steps that put an upper bound on the result."""
    failed = [step for step in findings.steps if step.missed]
    if findings.knees:
        ends = {(repeat, knee.failed) for repeat, knee in enumerate(findings.knees, 1)}
        return [step for step in failed if (step.repeat, step.requests_per_s) in ends]
    return sorted((s for s in failed if s.requests_per_s > rate), key=lambda step: step.requests_per_s)[:1]


def _curve(steps: list[SweepStep]) -> tuple[SweptPoint, ...]:
    """One point for each rate. The latest step at a rate is used, since full steps follow short ones."""
    latest = {round(step.requests_per_s, 6): step for step in steps}
    fields = set(SweptPoint.model_fields)
    return tuple(SweptPoint(**latest[rate].model_dump(include=fields)) for rate in sorted(latest))


def _about_short_steps(options: SweepOptions, requests: int, bursts: float) -> Iterator[str]:
    if bursts > WIDE_ALLOWANCE:
        yield (
            f"Steps of {requests:,} requests are too short to meet the bursts that decide an attainment of "
            f"{options.slo.attainment * 100:g}%, so the range reaches {1 - 1 / bursts:.0%} under the rates "
            "that held. Raise --duration to narrow it."
        )


def _about_the_search(
    options: SweepOptions, findings: Findings, rates: list[float], bounding: list[SweepStep]
) -> Iterator[str]:
    if findings.cut_short_by:
        yield f"{findings.cut_short_by} ended the search early, so the result sizes no fleet."
    if not options.slo.has_limits:
        yield "The work has a deadline and no SLO, so this is the rate above which the queue grows."
    if findings.steps and not bounding:
        yield "It held at the highest rate tried, so capacity is at least this."
    if findings.knees and not max(rates):
        yield "It misses the SLO even when nearly idle, so more replicas would not help."
    if any(step.generator_limited for step in bounding):
        yield (
            "The load generator was the limit: it sent late or used its whole core, so capacity is at least "
            "this. Sweep from a faster or quieter machine."
        )
    if error := next((step.error for step in bounding if step.missed == "errors"), None):
        yield f"Errors set the limit, not latency. One of them: {error}"
    if max(rates) > WIDE_SPREAD * min(rates):
        yield "The repeats disagree by over a quarter. Raise --duration, and keep other traffic away."


def _about_the_load(findings: Findings, load: SweepLoad, feed: Feed) -> Iterator[str]:
    if load.idle_reading.get("running") or load.idle_reading.get("waiting"):
        yield "The server was busy before the sweep began. Other traffic makes its capacity read low."
    if not feed.whole:
        yield f"Only the workload's first {len(feed.rows):,} rows were used."
    if feed.copies > 1 and len(feed.rows) < 100 and feed.rows[0][0].request:
        yield f"The workload has only {len(feed.rows):,} rows, which may not stand for real traffic."
    set_lengths = [each for each in findings.answered if each.wanted_output_tokens]
    wanted = sum(each.wanted_output_tokens or 0 for each in set_lengths)
    written = sum(each.row.output_tokens or 0 for each in set_lengths)
    if abs(written - wanted) > LENGTH_TOLERANCE * wanted:
        yield f"Answers were {written / wanted:.0%} of the length asked for. Sweep with real prompts instead."
    if not load.emulated and any(each.row.usage_source != "reported" for each in findings.answered):
        yield "The endpoint did not report usage, so token counts and times per token are estimates."
