import numpy as np
import pytest

from models.economics.arrivals import DAY_S, Arrivals
from models.economics.load import plan_load

MONDAY_S = 4 * DAY_S + 2900 * 7 * DAY_S
ON, OFF = [2400], [0]
WORK_WEEK = ON * 5 + OFF * 2


def load_of(days, hours=range(24), usd=None):
    """Each day's requests are spread over its working hours. Like a meter, this leaves empty bins out."""
    bins = [(day, hour) for day, count in enumerate(days) if count for hour in hours]
    starts_s = np.array([MONDAY_S + day * DAY_S + hour * 3600.0 for day, hour in bins])
    requests = np.array([days[day] / len(hours) for day, _ in bins])
    dollars = None if usd is None else requests * [usd[day] for day, _ in bins]
    return plan_load(None, Arrivals(3600, starts_s, requests, usd=dollars))


@pytest.mark.parametrize(
    ("days", "per_day"),
    [
        pytest.param(ON * 4 + OFF * 5 + ON * 6, 2400, id="an outage"),
        pytest.param(ON * 2 + OFF * 2 + ON * 6, 2400, id="an outage on weekdays that were seen once"),
        pytest.param(ON * 10 + OFF * 20 + ON * 3, 2400, id="weeks of silence"),
        pytest.param([1] + OFF * 15 + ON * 14 + OFF * 60 + [2], 2400, id="strays on both sides"),
        pytest.param(WORK_WEEK * 2 + ON, 2400 * 5 / 7, id="silent weekends"),
        pytest.param(WORK_WEEK + ON * 3, 2400 * 5 / 7, id="one silent weekend"),
        pytest.param(WORK_WEEK + ON + OFF * 2 + ON * 2 + OFF * 2 + WORK_WEEK, 2400 * 5 / 7, id="both"),
        pytest.param((ON + OFF * 6) * 4, 2400 / 7, id="a weekly job"),
        pytest.param((ON + OFF * 2) * 11, 2400 / 3, id="a job every third day"),
    ],
)
@pytest.mark.parametrize("hours", [range(24), range(9, 17)])
def test_only_the_traffics_own_silences_count(days, per_day, hours):
    assert load_of(days, hours).requests_per_s * DAY_S == pytest.approx(per_day, rel=0.08)


def test_a_lasting_fall_in_office_traffic_is_not_taken_for_strays():
    assert load_of(ON * 30 + [20] * 35, range(9, 17)).requests_per_s * DAY_S == pytest.approx(20, rel=0.03)


def test_days_beyond_whole_weeks_move_neither_the_mean_nor_the_peak():
    week = ON * 5 + [240] * 2
    whole, longer = load_of(week * 2), load_of(week * 2 + ON * 5)
    assert (longer.requests_per_s, longer.shape.peak) == pytest.approx(
        (whole.requests_per_s, whole.shape.peak)
    )


def test_the_range_is_that_of_the_dollars_from_week_to_week():
    assert load_of(ON * 14, usd=[1] * 14).spread == pytest.approx(0)
    assert load_of(ON * 14, usd=[1] * 7 + [3] * 7).spread == pytest.approx(0.5)


def test_a_single_week_is_in_doubt_by_its_busiest_days_excess():
    assert (load_of(ON * 7).spread, load_of(ON * 7).spread_basis) == (0.1, "assumed")
    assert load_of(ON * 6 + [2400 * 8]).spread == pytest.approx(0.5)


def test_a_backfill_raises_the_top_of_the_range_and_leaves_its_low_end_at_the_usual_week():
    load = load_of(ON * 10 + [2400 * 22] + ON * 10)
    assert load.volumes[0] * load.requests_per_s * DAY_S == pytest.approx(2400)
    assert load.volumes[2] == pytest.approx(1.9)


def test_a_slump_in_the_last_days_is_the_low_end():
    load = load_of(ON * 18 + [480] * 3)
    assert load.volumes[0] * load.requests_per_s * DAY_S == pytest.approx(480)


def test_the_range_holds_the_true_mean_when_a_few_hours_carry_the_dollars():
    random, starts_s = np.random.default_rng(0), MONDAY_S + 3600.0 * np.arange(7 * 24)
    too_high = 0
    for _ in range(200):
        usd = random.gamma(0.3, 1 / 0.3, len(starts_s))
        load = plan_load(None, Arrivals(3600, starts_s, np.full(len(usd), 100.0), usd=usd))
        too_high += load.volumes[0] * usd.mean() > 1
    assert too_high <= 2
