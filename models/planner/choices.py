"""Build the rows of a plan: staying on the API, a managed host, and each fleet."""

from dataclasses import replace

from models.decision.options.api_bill import usd_per_request
from models.decision.options.costed import LEAST_CAPACITY_SHARE, TENURE_VERBS
from models.economics.case import FleetCase, HostedCase
from models.economics.cash import (
    cash_committed_usd,
    cash_flows,
    payback_month,
    purchase_of,
)
from models.economics.costing import Costing, cost_case
from models.economics.price_over_time import listed_changes
from models.economics.prices.price import Price
from models.interval import Interval
from models.planner.finalists import Finalist
from models.planner.plan import Choice, FirstYearFleet, Host
from models.planner.question import PlanQuestion
from models.serving.studies.engine_commands import engine_commands


def api_choice(question: PlanQuestion) -> Choice:
    usd = cost_case(HostedCase(workload=question.costed_demand, usd_per_task=0, costs=question.costs)).api_usd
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
    """Cost managed hosting at the cheapest host, with a range that runs up to the costliest."""
    usd = Interval(value=hosts[0].monthly_usd, low=hosts[0].monthly_usd, high=hosts[-1].monthly_usd)
    return Choice(
        kind="hosted",
        label=f"hosted by {hosts[0].provider}",
        basis="assumed",
        monthly_usd=usd,
        monthly_saving_usd=_saving(api_usd, usd),
    )


def fleet_choice(finalist: Finalist, costing: Costing) -> Choice:
    case, fleet, found = costing.case, costing.fleet, finalist.capacity
    assert isinstance(case, FleetCase) and fleet
    offer, low = case.offer, max(found.low_requests_per_s, LEAST_CAPACITY_SHARE * found.requests_per_s)
    ends = (replace(case.supply, requests_per_s=rate) for rate in (low, found.high_requests_per_s))
    bills = [costing.usd, *(cost_case(replace(case, supply=supply)).usd for supply in ends)]
    usd = Interval(value=costing.usd, low=min(bills), high=max(bills))
    quote = f" from {offer.quote}" if offer.quote else ""
    cash_usd, owned = cash_committed_usd(costing), offer.tenure == "owned"
    return Choice(
        kind=offer.tenure,
        label=f"{TENURE_VERBS[offer.tenure]} {offer.system}{quote}{' + overflow' if case.overflow else ''}",
        basis="modelled",
        monthly_usd=usd,
        monthly_saving_usd=_saving(costing.api_usd, usd),
        breakdown_usd=costing.bill,
        doubts=finalist.screened.doubts,
        fleet=FirstYearFleet(
            deployment=finalist.screened.replica.deployment,
            nodes=fleet.nodes,
            last_year_nodes=(costing.years[-1].fleet or fleet).nodes,
            spare_nodes=fleet.spare_nodes,
            gpus=fleet.nodes * offer.gpus_per_node,
            replicas=fleet.replicas,
            overflow=case.overflow,
            overflow_share=fleet.overflow_share,
            replica_requests_per_s=Interval(
                value=found.requests_per_s, low=found.low_requests_per_s, high=found.high_requests_per_s
            ),
            saturation_requests_per_s=found.saturation_requests_per_s,
            price_usd=offer.price_usd,
            quote=offer.quote,
            price_source=offer.source,
            price_date=offer.date,
            cash_committed_usd=cash_usd,
            payback_months=payback_month(cash_flows(costing)) if owned else None,
            purchase=purchase_of([costing]) if owned else None,
            vllm_commands=engine_commands(finalist.screened.replica),
        ),
    )


def _saving(api_usd: float, usd: Interval) -> Interval:
    return Interval(value=api_usd - usd.value, low=api_usd - usd.high, high=api_usd - usd.low)


def _managed(question: PlanQuestion, price: Price) -> Costing:
    usd = usd_per_request(price, question.traffic)
    changes = listed_changes(price, question.traffic.tokens, question.today)
    return cost_case(
        HostedCase(
            workload=question.costed_demand, usd_per_task=usd, price_changes=changes, costs=question.costs
        )
    )
