import pytest

from models.serving.slo import Slo
from router.experiments.drill.timeline import DrillOptions, DrillTimeline, Probe

STATES = {".": "good", "x": "error", "l": "late", "?": "pending"}
OPTIONS = DrillOptions(
    endpoint="trial",
    experiment=None,
    overflow="api",
    slo=Slo(),
    requests_per_s=1,
    before_s=2,
    hold_s=3,
    settle_s=3,
    max_wait_s=60,
    timeout_s=60,
    budget_usd=1,
)


def timeline(marks, overflow_usd=0.25):
    """A request a second. The fault comes at 2 s and the repair at 5 s."""
    probes = [
        Probe(second, "error", None, True, False, overflow_usd)
        if mark == "x"
        else Probe(second, STATES[mark], 10)
        for second, mark in enumerate(marks)
    ]
    return DrillTimeline(OPTIONS, "stop", 0, probes, fault_at_s=2, held_until_s=5, repaired=True)


@pytest.mark.parametrize(
    ("marks", "recovery_s", "after_repair_s"),
    [
        ("..xxxxx....", 5, 2),
        ("..xxxxx..x....", 8, 5),
        ("..xxxxxll....", 7, 4),
        ("..x......", 1, 0),
        (".........", 0, 0),
        ("..x.....", None, None),
        ("..xxxxx...", None, None),
        ("..xxxxx..?..", None, None),
    ],
)
def test_recovery_is_the_start_of_a_lasting_run_of_good_requests(marks, recovery_s, after_repair_s):
    result = timeline(marks).result(len(marks))
    assert (result.recovery_s, result.after_repair_s) == (recovery_s, after_repair_s)
    assert (result.recovered, result.disturbed) == (recovery_s is not None, "x" in marks)


def test_totals():
    result = timeline("..xxxxl....").result(11)
    assert (result.errors, result.late, result.overflowed, result.overflow_cost_usd) == (4, 1, 4, 1)
    assert timeline("..xxxxl....", overflow_usd=None).result(11).overflow_cost_usd is None


@pytest.mark.parametrize(
    ("marks", "warning"),
    [("l.xxx....", "even before"), ("..xxx....x", "failed again"), (".........", "take effect")],
)
def test_doubts(marks, warning):
    (only,) = timeline(marks).result(len(marks)).warnings
    assert warning in only
