from collections import Counter

import pytest

from router.evidence.gather import gather_evidence
from router.ledger.schema.rows import FeedbackRow, RunRow
from router.rollup.calls import open_calls
from tests.support.configs import settings_from
from tests.support.experiments import config, paired, served
from tests.support.ledgers import NOON, attempt, task, write_rows


def evidence_of(folder, rows):
    settings = settings_from(folder, config(policy="overflow"))
    write_rows(settings, rows)
    with open_calls(settings) as calls:
        return gather_evidence(calls, settings, "support", ("trial",))


def test_demand_is_not_just_the_requests_that_a_policy_left_to_the_baseline(tmp_path):
    """The candidate counts 1.1 times the input and writes twice as much. It took the short requests."""
    rows = [*paired("pair"), *served("long")]
    for name in ("short-1", "short-2"):
        rows.append(task(name, experiment="support", served_by="trial", policy="overflow"))
        rows.append(attempt(name, "trial", experiment="support", input_tokens=110, output_tokens=100))
    traffic = evidence_of(tmp_path, rows).traffic
    assert Counter(traffic.lengths) == {(1000, 250, 0): 2, (100, 50, 0): 2}
    assert (traffic.tokens.requests, traffic.tokens.input, traffic.tokens.output) == pytest.approx(
        (4, 2200, 600)
    )
    assert traffic.arrivals.input_tokens.sum() == pytest.approx(2200)


def test_the_fleet_is_charged_for_quiet_hours_but_not_for_those_under_shadow(tmp_path):
    policies = {0: "canary", 2: "canary", 3: "shadow", 50: "overflow", 51: "overflow", 60: "shadow"}
    rows = [
        row
        for hour, each in policies.items()
        for row in served(str(hour), at=NOON + hour * 3600, policy=each)
    ]
    assert evidence_of(tmp_path, rows).routed.hours == pytest.approx(3)


def test_the_sample_of_lengths_changes_only_when_traffic_has_grown_by_a_quarter(tmp_path):
    def lengths(first, last):
        rows = (served(str(n), at=NOON + n, api={"input_tokens": n + 1}) for n in range(first, last))
        return evidence_of(tmp_path, [row for each in rows for row in each]).traffic.lengths

    assert lengths(0, 660) == lengths(660, 800) != lengths(800, 830)


def test_widening_a_canary_on_a_bad_day_does_not_count_against_the_candidate(tmp_path):
    """The arms are alike: every reply is accepted on the first day, and none on the second."""
    rows = []
    for day, share in enumerate((0.1, 0.5, 1.0)):
        at, settings = (
            NOON + day * 86_400,
            settings_from(tmp_path, config(policy="canary", canary_share=share)),
        )
        run = {
            "command": "serve",
            "version": "0",
            "settings_hash": "",
            "settings_json": settings.public_json(),
        }
        rows.append(RunRow(run_id="run", started_at=at, **run))
        for number in range(20):
            arm, name = "trial" if number < 20 * share else "api", f"{day}-{number}"
            rows += served(name, at=at + 1, policy="canary", canary_arm=arm)
            rows.append(FeedbackRow(task_id=name, written_at=at + 2, accepted=day == 0))
    feedback = evidence_of(tmp_path, rows).feedback
    assert {arm: (each.assigned, each.m, each.y / each.m) for arm, each in feedback.items()} == {
        "api": pytest.approx((28, 28, 0.5)),
        "trial": pytest.approx((12, 12, 0.5)),
    }
