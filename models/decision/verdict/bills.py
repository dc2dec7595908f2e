"""The whole bill, with the requests that cannot move. Each figure comes from `Workload.whole_bill`."""

from models.decision.options.costed import CostedOption
from models.decision.options.workload import Workload
from models.economics.costing import cost_on_api
from models.economics.costs import Costs

WORTH_NAMING = 0.01
"""The share of the bill from which the requests that stay on the API are mentioned."""


def bill_today_usd(workload: Workload) -> float | None:
    return workload.whole_bill.usd_per_month if workload.whole_bill else None


def bill_if_unchanged_usd(workload: Workload, costs: Costs) -> float | None:
    """Give the monthly mean over the term of `costs`, as volume and prices change."""
    return cost_on_api(workload.whole_bill, costs).api_usd if workload.whole_bill else None


def movable_bill_share(workload: Workload) -> float:
    """Give the share of the bill that is for requests which can be copied to a candidate."""
    if workload.whole_bill and workload.mean_api_usd:
        return workload.mean_api_usd / workload.whole_bill.api_usd_per_task
    return workload.mirrorable_bill_share


def moving_share(costed: CostedOption) -> float:
    """Give the share of all requests that an option is costed for."""
    return (1 - costed.workload.unmirrorable_share) * costed.pairs.scope.task_share or 1


def leaves_requests_behind(costed: CostedOption) -> bool:
    scope = costed.pairs.scope
    return not scope.is_empty and movable_bill_share(costed.workload) * scope.usd_share < 1 - WORTH_NAMING


def left_on_api_usd(costed: CostedOption) -> float:
    """Give the monthly cost of the requests that an option does not take. Its overflow is in its own cost."""
    if (costing := costed.costing) is None:
        return 0
    whole_usd = bill_if_unchanged_usd(costed.workload, costing.case.costs)
    return max(0, whole_usd - costing.api_usd) if whole_usd else 0
