"""Build the rows of a plan: staying on the API, a managed host, and each fleet."""

from statistics import median

from models.decision.options.api_bill import usd_per_request
from models.decision.options.costed import Corner, CostedOption
from models.economics.case import HostedCase
from models.economics.cash import cash_committed_usd, cash_flows, payback_month
from models.economics.costing import Costing, cost_case
from models.economics.price import Price
from models.interval import Interval
from models.planner.finalists import Finalist
from models.planner.plan import Choice, Host, PlannedFleet
from models.planner.question import PlanQuestion
from models.serving.studies.engine_commands import engine_commands


def api_choice(question: PlanQuestion) -> Choice:
    usd = _managed(question, question.api_price).api_usd
    bill = Interval(value=usd, low=usd, high=usd)
    return Choice(kind="api", label=f"stay on {question.api_model}", basis="assumed", monthly_usd=bill)


def hosts_of(question: PlanQuestion) -> tuple[Host, ...]:
    """List the open model's hosts, cheapest first. One also listed through Hugging Face counts once."""
    hosts = (
        Host(provider=provider, price=price, monthly_usd=_managed(question, price).usd)
        for provider, price in question.hosts.items()
        if provider.partition("huggingface_")[2] not in question.hosts
    )
    return tuple(sorted(hosts, key=lambda host: host.monthly_usd))


def hosted_choice(hosts: tuple[Host, ...], api_usd: float) -> Choice:
    """Cost managed hosting at the median price, since the lowest often buys quantised weights or less
    context."""
    bills = [host.monthly_usd for host in hosts]
    usd = Interval(value=median(bills), low=min(bills), high=max(bills))
    return Choice(
        kind="hosted",
        label=f"hosted, median of {len(hosts)}" if len(hosts) > 1 else f"hosted by {hosts[0].provider}",
        basis="assumed",
        monthly_usd=usd,
        monthly_saving_usd=_saving(api_usd, usd),
    )


def fleet_choice(question: PlanQuestion, finalist: Finalist, costed: CostedOption) -> Choice:
    costing, offer, capacity = costed.costing, costed.offer, finalist.capacity
    assert costing and costing.fleet and offer and capacity.rate and capacity.modelled
    fleet, bills = costing.fleet, [costed.at(Corner(capacity=end)).usd for end in (-1, 0, 1)]
    usd = Interval(value=costing.usd, low=min(bills), high=max(bills))
    return Choice(
        kind=costed.kind,
        label=costed.label,
        basis="modelled",
        monthly_usd=usd,
        monthly_saving_usd=_saving(costing.api_usd, usd),
        breakdown_usd=costing.bill,
        doubts=finalist.screened.doubts,
        fleet=PlannedFleet(
            deployment=finalist.screened.replica.deployment,
            nodes=fleet.nodes,
            last_year_nodes=(costing.years[-1].fleet or fleet).nodes,
            spare_nodes=fleet.spare_nodes,
            gpus=fleet.nodes * offer.gpus_per_node,
            replicas=fleet.replicas,
            overflow=costed.overflow,
            overflow_share=fleet.overflow_share,
            replica_requests_per_s=capacity.rate,
            saturation_requests_per_s=capacity.modelled.saturation_requests_per_s,
            price_usd=offer.price_usd,
            price_source=offer.source,
            price_date=offer.date,
            cash_committed_usd=cash_committed_usd(costing),
            payback_months=payback_month(cash_flows(costing)) if offer.tenure == "owned" else None,
            vllm_commands=engine_commands(capacity.replica),
        ),
    )


def _saving(api_usd: float, usd: Interval) -> Interval:
    return Interval(value=api_usd - usd.value, low=api_usd - usd.high, high=api_usd - usd.low)


def _managed(question: PlanQuestion, price: Price) -> Costing:
    usd = usd_per_request(price, question.traffic)
    return cost_case(HostedCase(workload=question.costed_demand, usd_per_task=usd, costs=question.costs))
