"""How far the luck of the paired sample may have moved an option's cost, as factors of its estimate."""

from typing import NamedTuple

from models.economics.costing import Costing
from models.statistics.intervals import (
    api_cost_range,
    blend,
    normal_factor,
    relative,
    share_interval,
    yield_range,
)
from models.statistics.sums import PairSums

Range = tuple[float, float]


class SamplingError(NamedTuple):
    """The parts of one option's error. Each is a low factor and a high one."""

    acceptance: Range
    """On the ratio to the API, from how many answers each side has accepted."""
    price: Range
    """On the ratio to the API, from the sampled cost of a task."""
    unit_cost: Range
    """On the option's own cost per accepted output."""
    api_cost: Range
    """On the API's bill. It is 1 where the bill was counted."""
    host_cost: Range

    @property
    def ratio(self) -> Range:
        return self.acceptance[0] * self.price[0], self.acceptance[1] * self.price[1]

    def saving_usd(self, costing: Costing) -> Range:
        avoided, hosted = costing.api_usd - costing.bill.get("overflow", 0), costing.bill.get("hosted_api", 0)
        low, high = (
            costing.saving_usd + avoided * (api - 1) - hosted * (host - 1)
            for api, host in zip(self.api_cost, reversed(self.host_cost), strict=True)
        )
        return low, high


def sampling_error(sums: PairSums, costing: Costing, alpha: float, *, bill_is_counted: bool) -> SamplingError:
    hosted = costing.fleet is None
    column = "candidate_in_time" if hosted else "candidate_timely"
    own = costing.own_accepted / costing.accepted if costing.accepted else 1
    overflow = costing.bill.get("overflow", 0) / costing.usd if costing.usd else 0
    api_cost = (1.0, 1.0) if bill_is_counted else api_cost_range(sums, alpha)
    host = 1.0
    if hosted:
        # Both are paid by the token for the same tasks, so only the error of their ratio matters.
        usd = relative(sums, "candidate_usd", "candidate_priced")
        host = normal_factor(
            sums, blend((1, usd), (-1, relative(sums, "baseline_usd", "baseline_priced"))), alpha
        )
    host_cost = api_cost[0] / host, api_cost[1] * host
    fewest, most = yield_range(sums, column, alpha)
    share = share_interval(sums, column, alpha)
    assert share is not None
    least_share, most_share = (
        max(end / share.value, 1e-6) if share.value else 1 for end in (share.low, share.high)
    )
    paid = host_cost if hosted else (1 + overflow * (api_cost[0] - 1), 1 + overflow * (api_cost[1] - 1))
    against_api = [overflow + (1 - overflow) / each for each in api_cost]
    return SamplingError(
        acceptance=(1 / (1 + own * (most - 1)), 1 / (1 + own * (fewest - 1))),
        price=(1 / host, host) if hosted else (against_api[1], against_api[0]),
        unit_cost=(paid[0] / (1 + own * (most_share - 1)), paid[1] / (1 + own * (least_share - 1))),
        api_cost=api_cost,
        host_cost=host_cost,
    )
