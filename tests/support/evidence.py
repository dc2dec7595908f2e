"""Evidence and scenarios built without a ledger: a justified, a not justified and an undecided case.

decide(*justified()); or vary one: decide(evidence(candidate_accuracy=0.7), scenario(demand=...)).
"""

import datetime
from dataclasses import replace
from functools import cache

import numpy as np

from models.decision.decide import decide
from models.economics.arrivals import Arrivals, Tokens
from models.economics.costs import Costs
from models.economics.demand import Demand
from models.economics.outlook import assumed_falls
from models.economics.prices.price import Price
from models.evidence.experiment import (
    ArmCounts,
    CandidateEvidence,
    Evidence,
    FeedbackSums,
    Length,
    PairedSample,
    Percentiles,
    Routed,
    Spend,
    Traffic,
)
from models.evidence.scenario import EndpointTerms, Scenario
from models.evidence.scope import Scope
from models.evidence.sweep import LengthSpread, SweepResult, SweptPoint
from models.fabric.acceptance.findings import DrillResult
from models.serving.deployment import Deployment
from models.serving.slo import Slo
from models.statistics.sums import PairSums

TODAY = datetime.date(2026, 3, 16)
NOW = datetime.datetime(2026, 3, 16, tzinfo=datetime.UTC).timestamp()
LLAMA = "meta-llama/Llama-3.3-70B-Instruct"
API_PRICE = Price(input=1.25, cached_input=0.125, output=5, date=datetime.date(2026, 3, 1))
SLO = Slo(ttft_ms=1500, tpot_ms=50)
NVSWITCH = Deployment(model=LLAMA, system="hgx-h100", dtype="fp8", tp=4)
PCIE = Deployment(model=LLAMA, system="pcie-8x-h100", dtype="fp8", tp=4, quality_from="trial")
TAGS = ("billing", "search", "triage")
INPUT_TOKENS, OUTPUT_TOKENS = 1000, 250


def _lognormal(random, mean, size):
    values = random.lognormal(0, 0.5, size)
    return values * mean / values.mean()


LENGTHS = tuple(
    Length(round(reads), round(writes))
    for reads, writes in zip(
        _lognormal(np.random.default_rng(1), INPUT_TOKENS, 200),
        _lognormal(np.random.default_rng(2), OUTPUT_TOKENS, 200),
        strict=True,
    )
)


def scenario(**changes):
    """An API against Llama 70B on NVSwitch, and the same weights on PCIe, at 3 million requests a day.

    Prices are stated to stay flat, unless `costs` says otherwise.
    """
    fields = {
        "experiment": "support",
        "baseline": "api",
        "candidates": ("trial",),
        "endpoints": {
            "api": EndpointTerms(model="frontier-1", price=API_PRICE),
            "trial": EndpointTerms(model=LLAMA, deployment="nvswitch"),
        },
        "deployments": {"nvswitch": NVSWITCH, "pcie": PCIE},
        "slo": SLO,
        "demand": Demand(requests_per_day=3_000_000, peak_to_mean=1.5),
        "today": TODAY,
        "config_hash": "c0ffee0123456789",
    }
    costs = changes.pop("costs", Costs())
    flat = costs.model_copy(update=dict.fromkeys(assumed_falls(costs), 0))
    return Scenario(**fields | changes, costs=flat)


def sweep(requests_per_s=10.0, **changes):
    curve = [
        SweptPoint(
            requests_per_s=requests_per_s * share,
            attainment=met,
            ttft_p50_ms=ttft / 4,
            ttft_p99_ms=ttft,
            tpot_p50_ms=tpot * 0.7,
            tpot_p99_ms=tpot,
            output_tokens_per_s=requests_per_s * share * OUTPUT_TOKENS,
        )
        for share, met, ttft, tpot in (
            (0.4, 1, 420, 21),
            (0.7, 1, 610, 32),
            (1, 0.99, 980, 49),
            (1.2, 0.8, 2600, 71),
        )
    ]
    fields = {
        "endpoint": "trial",
        "deployment_name": "nvswitch",
        "deployment": NVSWITCH,
        "slo": SLO,
        "measured_at": NOW - 86_400,
        "requests_per_s": requests_per_s,
        "low_requests_per_s": requests_per_s * 0.96,
        "high_requests_per_s": requests_per_s * 1.04,
        "input_tokens": INPUT_TOKENS,
        "output_tokens": OUTPUT_TOKENS,
        "input_spread": LengthSpread.of([each.input_tokens for each in LENGTHS]),
        "output_spread": LengthSpread.of([each.output_tokens for each in LENGTHS]),
        "curve": curve,
        "requests": 6000,
    }
    return SweepResult(**fields | changes)


def arrivals(requests_per_10_s):
    counts = np.asarray(requests_per_10_s, dtype=float)
    return Arrivals(10, NOW - 10.0 * np.arange(len(counts), 0, -1), counts)


def traffic(seen=None, **changes):
    tokens = Tokens(1000, 1000 * INPUT_TOKENS, 0, 1000 * OUTPUT_TOKENS)
    return Traffic(**{"arrivals": seen, "tokens": tokens, "lengths": LENGTHS} | changes)


def pairs(
    clusters=6000,
    *,
    candidate_accuracy=0.9,
    accuracy_by_tag=None,
    api_late=0.0,
    wordiness=1.0,
    hosted_price=None,
    content=True,
    judged=False,
    seed=0,
):
    """One task a cluster. The API is right on 90%, and the arms mostly find the same tasks hard."""
    random = np.random.default_rng(seed)
    reads, writes = _lognormal(random, INPUT_TOKENS, clusters), _lognormal(random, OUTPUT_TOKENS, clusters)
    tag = np.arange(clusters) % len(TAGS)
    accuracy = np.array([(accuracy_by_tag or {}).get(name, candidate_accuracy) for name in TAGS])[tag]
    hardness = random.random(clusters)
    own_hardness = np.where(random.random(clusters) < 0.1, random.random(clusters), hardness)
    columns = {
        "tasks": np.ones(clusters),
        "baseline_accepted": hardness < 0.9,
        "candidate_accepted": own_hardness < accuracy,
        "baseline_in_time": (hardness < 0.9) & (random.random(clusters) >= api_late),
        "baseline_usd": (reads * API_PRICE.input + writes * API_PRICE.output) / 1e6,
    }
    if hosted_price:
        columns["candidate_usd"] = (
            reads * hosted_price.input + writes * wordiness * hosted_price.output
        ) / 1e6

    amounts = columns["tasks"], columns["baseline_usd"], reads, reads, writes

    def comparison(kept):
        count = int(kept.sum())
        return PairedSample(
            sums=PairSums.from_clusters(**{name: values[kept] for name, values in columns.items()}),
            tasks=count,
            baseline_tokens=Tokens(count, reads[kept].sum(), 0, writes[kept].sum()),
            candidate_tokens=Tokens(count, reads[kept].sum(), 0, writes[kept].sum() * wordiness),
            content_checked=count * content,
            judged=count * judged,
            scope=Scope().within([each[kept].sum() / each.sum() for each in amounts]),
        )

    by_tag = {name: comparison(tag == index) for index, name in enumerate(TAGS)}
    return CandidateEvidence(overall=comparison(tag >= 0), by_tag=by_tag)


def counts(candidate, column, *, emulated=False):
    """One arm of `candidate`: `column` is the one that counts its accepted answers."""
    overall = candidate.overall
    tasks, accepted = overall.tasks, round(overall.sums[column])
    tokens = overall.baseline_tokens if column == "baseline_accepted" else overall.candidate_tokens
    ttft_ms = 520 if column == "baseline_accepted" else 140
    return ArmCounts(
        tasks=tasks,
        accepted=accepted,
        ungraded=tasks // 200,
        late=accepted
        - round(overall.sums["baseline_in_time" if column == "baseline_accepted" else "candidate_in_time"]),
        metered_usd=overall.sums["baseline_usd" if column == "baseline_accepted" else "candidate_usd"]
        or None,
        accepted_output_tokens=round(tokens.per_request().output * accepted),
        conversations=tasks,
        conversations_accepted=accepted,
        ttft=Percentiles(p50_ms=ttft_ms, p90_ms=ttft_ms * 1.7, p99_ms=ttft_ms * 2.6),
        tpot=Percentiles(p50_ms=14, p90_ms=19, p99_ms=27),
        latency=Percentiles(p50_ms=3600, p90_ms=6900, p99_ms=12_400),
        rejections={
            "final_number": (tasks - accepted) - (tasks - accepted) // 5,
            "json_schema": (tasks - accepted) // 5,
        },
        emulated=emulated,
    )


def evidence(*, sweeps=None, emulated=False, **pairing):
    """With a measured sweep, unless `sweeps=()`. Other keywords go to `pairs`; `replace` changes the rest."""
    trial = pairs(**pairing)
    tasks = trial.overall.tasks * 20
    return Evidence(
        arms={
            "api": counts(trial, "baseline_accepted", emulated=emulated),
            "trial": counts(trial, "candidate_accepted", emulated=emulated),
        },
        candidates={"trial": trial},
        traffic=traffic(),
        paired_clusters_per_hour=120,
        spend=Spend(tasks=tasks, served_usd=trial.overall.sums.baseline_usd * 20, judge_usd=1.8),
        sweeps=(sweep(),) if sweeps is None else tuple(sweeps),
        first_task_at=NOW - 2 * 86_400,
        last_task_at=NOW,
        ledger_hash="1ed9e40123456789",
    )


DRILL = DrillResult(
    endpoint="trial",
    fault="systemctl stop vllm",
    started_at=NOW - 3600,
    requests_per_s=5,
    duration_s=300,
    fault_at_s=60,
    restored_at_s=90,
    requests=1500,
    errors=410,
    late=22,
    disturbed=True,
    recovered=True,
    recovery_s=84,
    overflow_endpoint="api",
    overflowed=410,
    lost=0,
    overflow_cost_usd=1.03,
    basis="measured",
)


def justified():
    """Steady high volume with a measured sweep. It also has a drill, a canary and a realised saving."""
    routed = Routed(
        hours=24,
        served={"api": 2_180_000, "trial": 820_000},
        tokens={"trial": Tokens(820_000, 820_000 * INPUT_TOKENS, 0, 820_000 * OUTPUT_TOKENS)},
        metered_usd={"api": 5450.0},
        fallbacks=310,
    )
    feedback = {
        "api": FeedbackSums(9000, 4000, 4000, 3560, 4000, 3560, 3560),
        "trial": FeedbackSums(1000, 450, 450, 403, 450, 403, 403),
    }
    return replace(evidence(), drills=(DRILL,), routed=routed, feedback=feedback), scenario(
        costs=Costs(running={"nvswitch": {}})
    )


def not_justified():
    """Cheaper, but much worse on two of three workloads."""
    return evidence(accuracy_by_tag={"billing": 0.6, "search": 0.75, "triage": 0.92}), scenario()


def undecided():
    """Capacity is only modelled, the sample is small, and nobody has checked the judge."""
    return evidence(sweeps=(), clusters=600, judged=True), scenario()


@cache
def decision(case):
    """The Decision of "justified", "not_justified" or "undecided"."""
    return decide(*{"justified": justified, "not_justified": not_justified, "undecided": undecided}[case]())
