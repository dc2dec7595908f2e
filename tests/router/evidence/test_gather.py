import time
from datetime import UTC, datetime

import numpy as np
import pytest

from models.statistics.sums import COLUMNS, PairSums
from router.evidence.gather import gather_evidence
from router.ledger.schema.rows import FeedbackRow, LabelRow, RunRow
from router.rollup.calls import ALL_TIME, Window, open_calls
from tests.support.configs import settings_from
from tests.support.experiments import config, paired, served
from tests.support.ledgers import NOON, attempt, grading, write_rows

SHED = {"outcome": "shed", "input_tokens": None, "output_tokens": None}


def gathered(folder, tasks, document=None, window=ALL_TIME):
    settings = settings_from(folder, document or config())
    write_rows(settings, [row for rows in tasks for row in rows])
    with open_calls(settings, window) as calls:
        return gather_evidence(calls, settings, "support", ("trial",))


def test_the_sums_are_those_of_the_methods_worked_example(tmp_path):
    m, a, s, c = [1, 2, 1, 4], [1, 2, 0, 3], [1, 1, 1, 2], [0.002, 0.006, 0.001, 0.011]
    tasks = [
        paired(
            f"{i}-{step}",
            (step < a[i % 4], step < s[i % 4]),
            cluster_id=str(i),
            api={"input_tokens": round(c[i % 4] / m[i % 4] * 1e6), "output_tokens": 0},
        )
        for i in range(400)
        for step in range(m[i % 4])
    ]
    sums = gathered(tmp_path, tasks).candidates["trial"].overall.sums
    expected = PairSums.from_clusters(
        tasks=m * 100, baseline_accepted=a * 100, candidate_accepted=s * 100, baseline_usd=c * 100
    )
    assert sums.clusters == 400
    np.testing.assert_allclose(sums.totals, expected.totals)
    for residual in ({"baseline_usd": 1}, {"candidate_accepted": 1, "baseline_accepted": -1}):
        assert sums.standard_error(residual) == pytest.approx(expected.standard_error(residual))


def test_an_error_is_a_rejection_and_a_missing_grade_is_bounded(tmp_path):
    evidence = gathered(
        tmp_path,
        [
            paired("good"),
            paired("wrong", (True, False)),
            paired("timeout", (True, None), trial={"outcome": "timeout"}),
            paired("off", (True, None), trial={"outcome": "error", "excuse": "switched_off"}),
            paired("waiting", (True, None)),
            paired("breaker", (True, None), trial=SHED | {"excuse": "breaker"}),
            paired("budget", (True, None), trial=SHED | {"excuse": "budget"}),
        ],
    )
    arm, overall = evidence.arms["trial"], evidence.candidates["trial"].overall
    assert (arm.tasks, arm.accepted, arm.errors, arm.ungraded, arm.shed) == (3, 1, 1, 2, 2)
    assert arm.rejections == {"final_number": 1, "timeout": 1}
    assert arm.metered_usd is None
    assert [overall.sums[column] for column in COLUMNS[:3]] == [3, 3, 1]
    assert [overall.sums.worst[column] for column in COLUMNS[:3]] == [5, 5, 1]
    assert [overall.sums.best[column] for column in COLUMNS[:3]] == [5, 5, 3]


def test_a_task_weighs_one_over_its_chance_once_the_chances_disagree(tmp_path):
    tasks = [paired(f"rare{i}", (True, False), pair_probability=0.01) for i in range(10)]
    tasks += [paired(f"common{i}", pair_probability=0.5) for i in range(10)]
    overall = gathered(tmp_path, tasks).candidates["trial"].overall
    assert (overall.tasks, overall.sums.mean("candidate_accepted")) == (20, pytest.approx(2 / 102))
    assert overall.candidate_tokens.output / overall.baseline_tokens.output == pytest.approx(2)


def test_retries_add_cost_and_no_task_and_unknown_usage_is_no_cost_of_zero(tmp_path):
    first_try = attempt(
        "retried",
        attempt_id="first",
        outcome="truncated",
        final=False,
        in_pair=True,
        input_tokens=500,
        output_tokens=0,
    )
    tasks = [
        paired("retried"),
        [first_try],
        paired("unknown", api={"input_tokens": None, "output_tokens": None}),
    ]
    evidence = gathered(tmp_path, tasks)
    sums = evidence.candidates["trial"].overall.sums
    assert (sums.tasks, sums.baseline_priced, sums.baseline_usd) == (2, 1, pytest.approx(0.0025))
    assert (evidence.arms["api"].retries, evidence.arms["api"].unpriced, evidence.spend.tasks) == (1, 1, 2)


def test_demand_is_all_mirrorable_client_traffic_and_quality_is_never_a_sweep(tmp_path):
    evidence = gathered(
        tmp_path,
        [
            paired("live", tags=["a", "b"]),
            served("unsampled", at=NOON + 25, tags=["a"]),
            served("observed", at=NOON + 26, origin="observed"),
            served("stateful", unmirrorable="previous_response_id"),
            served("unmatched", experiment=None),
            paired("replayed", origin="replay"),
            paired("swept", origin="sweep"),
        ],
    )
    assert evidence.traffic.arrivals.requests.tolist() == [1, 2]
    assert (evidence.arms["trial"].tasks, evidence.replayed_tasks) == (2, 1)
    assert {tag: each.tasks for tag, each in evidence.candidates["trial"].by_tag.items()} == {"b": 1}
    spend = evidence.spend
    assert (spend.tasks, spend.unmirrorable_tasks) == (4, 1)
    assert (spend.served_usd, spend.unmirrorable_usd, spend.shadow_usd) == pytest.approx(
        (0.008, 0.002, 0.004)
    )


def test_lateness_is_counted_apart_from_acceptance(tmp_path):
    timings = [{"ttft_ms": 90, "tpot_ms": 9}, {"ttft_ms": 101}, {"latency_ms": 2500}, {"latency_ms": 2600}]
    tasks = [paired(str(number), api=timing) for number, timing in enumerate(timings)]
    evidence = gathered(tmp_path, tasks, config(slo={"ttft_ms": 100, "tpot_ms": 10}))
    sums = evidence.candidates["trial"].overall.sums
    assert (sums.baseline_accepted, sums.baseline_in_time, evidence.arms["api"].late) == (4, 2, 2)
    assert evidence.arms["api"].latency.p50_ms == 2550
    assert evidence.arms["trial"].ttft is None


def test_windows_and_excluded_periods_leave_tasks_out(tmp_path):
    def at(hour):
        return datetime(2026, 1, 1, hour, tzinfo=UTC)

    tasks = [paired(str(hour), at=at(hour).timestamp()) for hour in range(6)]
    document = config(excluded_periods=[{"start": at(2), "end": at(3)}])
    evidence = gathered(tmp_path, tasks, document, Window(at(1), at(5)))
    assert (evidence.arms["trial"].tasks, evidence.spend.tasks) == (3, 4)


def test_the_latest_grading_and_label_win(tmp_path):
    later = [
        grading("one", "trial", False, graded_at=NOON + 9),
        LabelRow(task_id="one", endpoint="api", written_at=NOON, accepted=True),
        LabelRow(task_id="one", endpoint="trial", written_at=NOON, accepted=False),
        LabelRow(task_id="one", endpoint="trial", written_at=NOON + 1, accepted=True),
    ]
    evidence = gathered(tmp_path, [paired("one"), later])
    assert evidence.candidates["trial"].labels == ((True, False, True, True, 1),)


def test_feedback_belongs_to_the_arm_that_was_drawn_even_after_a_fallback(tmp_path):
    tasks = [
        served("fell back", policy="canary", canary_arm="trial"),
        [attempt("fell back", "trial", outcome="error")],
        [FeedbackRow(task_id="fell back", written_at=NOON, accepted=False)],
        served("silent", policy="canary", canary_arm="api", at=NOON + 1800),
    ]
    evidence = gathered(tmp_path, tasks)
    assert evidence.feedback == {"api": (1, 0, 0, 0, 0, 0, 0), "trial": (1, 1, 1, 0, 1, 0, 0)}
    assert (evidence.routed.fallbacks, evidence.routed.served["api"], evidence.routed.hours) == (1, 2, 0.5)
    assert evidence.candidates == {}


def test_a_change_of_precision_since_the_sample_is_named_and_its_pairs_are_left_out(tmp_path):
    then = settings_from(tmp_path, config()).public_json()
    run = RunRow(
        run_id="run", started_at=NOON, command="serve", version="", settings_hash="", settings_json=then
    )
    document = config()
    document["deployments"]["nvswitch"] |= {"dtype": "int4", "tp": 2}
    evidence = gathered(tmp_path, [[run], paired("one")], document)
    assert evidence.changed_settings == ("deployments.nvswitch.dtype",)
    assert (evidence.candidates["trial"].overall.tasks, evidence.candidates["trial"].left_out) == (
        0,
        {"outdated": 1},
    )


def test_a_replays_burst_is_no_part_of_the_sampling_pace(tmp_path):
    earlier = time.time() // 1 - 9000
    live = [paired(f"live-{i}", at=earlier + 1800 * i, cluster_id=f"live-{i}") for i in range(2)]
    burst = [paired(f"old-{i}", at=earlier + 7200, cluster_id=f"old-{i}", origin="replay") for i in range(20)]
    assert gathered(tmp_path, live + burst).paired_clusters_per_hour == 4
