"""A real ledger with several experiments, and a portfolio that is made up without one."""

from dataclasses import replace

import numpy as np

from models.catalogue.catalogue import load_catalogue
from models.decision.verdict.support import Support
from models.economics.case import MONTH_S, CostedDemand, FleetCase, HostedCase, Job, Supply
from models.economics.costs import Commitment, Costs
from models.economics.offers import Offer
from models.economics.shape import bursty_shape, daily_curve
from models.portfolio.workloads import (
    Destination,
    FleetChoice,
    Portfolio,
    PortfolioWorkload,
    WorkloadPlacement,
)
from models.serving.engine.replica import resolve
from models.serving.lengths import RequestLengths
from tests.support.cli import run_json
from tests.support.evidence import NVSWITCH, SLO, TODAY
from tests.support.worlds import Stream, World


class Company(World):
    """Experiments at real prices, each with two days of pairs and a declared monthly bill."""

    def __init__(self, folder, seed=0):
        super().__init__(folder, seed)
        self._usual = self.document["experiments"].pop("support")
        endpoints = self.document["endpoints"]
        endpoints["api"]["price"] = {"input": 2.5, "cached_input": 0.25, "output": 10}
        endpoints["azure"] = endpoints["api"] | {"model": "big-on-azure"}

    def workload(self, name, monthly_usd, *streams, requests_per_s=10.0, baseline="api", **experiment):
        """Add an experiment with its traffic and, unless `requests_per_s` is None, a sweep."""
        self.experiment, self.baseline = name, baseline
        demand = {"monthly_spend_usd": monthly_usd, "peak_to_mean": 1.5} | experiment.pop("demand", {})
        usual = self._usual | {"baseline": baseline, "demand": demand, "quality_margin": 0.05}
        self.document["experiments"][name] = usual | experiment
        streams = [replace(each, days=min(each.days, 2)) for each in streams or [Stream(500)]]
        self.add(*streams)
        if requests_per_s:
            self.swept(
                requests_per_s, input_tokens=streams[0].input_tokens, output_tokens=streams[0].output_tokens
            )
        return self

    def json(self, *arguments):
        return run_json("verdict", "--config", self.settings.path, *arguments)


_REPLICA = resolve(NVSWITCH, load_catalogue())
_LENGTHS = RequestLengths.of([(1000, 250)])
_SHAPES = [bursty_shape(daily_curve(peak), 1.1) for peak in (1, 1.5, 3)]
_SHAPES.append(replace(_SHAPES[0], deadline_hours=24))


def random_portfolio(seed, workloads=4):
    """Workloads of all sizes, with two models, a host, three ways to pay, and sometimes a commitment."""
    random = np.random.default_rng(seed)
    costs = Costs(api_price_change_per_year=0, rent_change_per_year=0)
    prices = {"owned": random.uniform(1.5e5, 4e5), "reserved": random.uniform(1.5, 3), "on_demand": 3.5}
    offers = [
        Offer(system="hgx-h100", tenure=tenure, price_usd=usd, gpus_per_node=8, costs=costs, power_kw=10)
        for tenure, usd in prices.items()
    ]
    owed = {"api": Commitment(usd_per_month=40_000, until=TODAY.replace(year=2028))} if seed % 3 == 0 else {}
    made = {f"w{number}": _random_workload(random, offers) for number in range(workloads)}
    return Portfolio(workloads=made, costs=costs, today=TODAY, commitments=owed)


def _random_workload(random, offers):
    usd = float(np.exp(random.uniform(np.log(0.0005), np.log(0.01))))
    demand = CostedDemand(
        requests_per_s=float(np.exp(random.uniform(np.log(3e3), np.log(9e4)))) / usd / MONTH_S,
        shape=_SHAPES[random.integers(len(_SHAPES))],
        api_usd_per_task=usd,
        growth_per_year=float(random.choice([0, 0, 0, 0.3])),
    )
    cases = {}
    for model, per_node in (("large", 2), ("small", 8)):
        if random.random() < 0.65:
            replica = replace(
                _REPLICA,
                deployment=NVSWITCH.model_copy(update={"engine": "sglang" if per_node > 2 else "vllm"}),
            )
            supply = Supply(requests_per_s=random.uniform(3, 15), block_replicas=per_node)
            job = Job(replica, _LENGTHS, SLO)
            for offer in offers:
                fleet = FleetChoice(offer.system, offer.tenure, overflow=offer.tenure != "reserved")
                cases[WorkloadPlacement(model, fleet)] = FleetCase(
                    workload=demand, supply=supply, offer=offer, overflow=fleet.overflow, job=job
                )
    if random.random() < 0.4:
        host_usd = usd * random.uniform(0.3, 1.1)
        cases[WorkloadPlacement("host")] = HostedCase(
            workload=demand, usd_per_task=host_usd, costs=offers[0].costs
        )
    destinations = {
        at: Destination(model=at.server, support=Support.PROVEN, case_at=lambda _, case=case: case)
        for at, case in cases.items()
    }
    return PortfolioWorkload(
        experiment="any",
        provider="api",
        api_model="big",
        bill=demand,
        destinations=destinations,
        tested_share=1,
        commitment="api" if random.random() < 0.6 else None,
    )
