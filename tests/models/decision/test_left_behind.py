"""Figures that stand together count the same requests, although some of them stay on the API."""

import pytest

from tests.support.companies import Company
from tests.support.worlds import Stream


@pytest.fixture(scope="module")
def decision(tmp_path_factory):
    """Beside 1,200 ordinary requests are 600 that cannot be copied, and 300 long ones that were not tried."""
    stateful = Stream(600, paired=0, task={"unmirrorable": "stateful"})
    company = Company(tmp_path_factory.mktemp("site"))
    return company.workload(
        "a", 14_000, Stream(1200), stateful, Stream(300, paired=0, input_tokens=9000)
    ).verdict()


def test_one_unit_cost_over_the_other_is_the_ratio(decision):
    own, api = decision.headline, decision.option("api").cost_per_accepted_usd.value
    assert api == pytest.approx(0.005 / 0.9)
    assert own.cost_per_accepted_usd.value / api == pytest.approx(own.ratio.value)


def test_the_volume_shown_is_all_the_traffic(decision):
    assert decision.break_even.moving_share == pytest.approx(1200 / 2100)
    shown = decision.shown_break_even
    assert shown.today_requests_per_day == pytest.approx(decision.demand.all_requests_per_day)
    volume = next(each for each in decision.sensitivity if each.name == "Volume")
    assert (volume.value, volume.flips_at) == pytest.approx(
        (shown.today_requests_per_day, shown.requests_per_day), rel=0.01
    )
    assert decision.command.requests_per_day == pytest.approx(shown.requests_per_day, rel=0.03)


def test_a_share_of_the_bill_is_of_the_whole_bill(decision):
    # The ordinary requests cost $9 in all, and the long ones $7.50.
    [warning] = [each.text for each in decision.warnings if each.code == "other_lengths"]
    assert "with 45% of the bill" in warning and "(64% of today's bill)" in decision.sentence
