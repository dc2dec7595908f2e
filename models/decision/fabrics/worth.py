"""What a fabric buys: the same GPUs with and without it, in capacity and in dollars."""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from models.decision.options.capacities import DeploymentCapacity
from models.decision.options.costed import CostedOption, standalone_option
from models.decision.options.workload import Workload
from models.decision.results.engineering import FabricSide, FabricWorth
from models.economics.bisection import boundary
from models.economics.case import FleetCase
from models.economics.costing import Costing, cost_case
from models.economics.offers import offers_for
from models.provenance import weakest
from models.serving.capacity.estimate import estimate_rate
from models.serving.capacity.uncertainty import spread
from models.serving.engine.replica import Replica, lay_out
from models.serving.slo import Slo
from models.serving.studies.layout_search import USUAL_MAX_POOLED_GPUS, limits_of, rated_layouts
from models.wording import about, dollars

NO_GAIN = 1.02
# Another layout must serve this many times as much before it is put in the place of the configured one.
BETTER_LAYOUT = 1.15
INFINIBAND, INFINIBAND_NAME = "ib-ndr", "InfiniBand"
ETHERNETS = ("ethernet-100g", "roce-400g")
_LINKS = {"switched": "NVSwitch", "mesh": "the mesh", "bridged": "the bridge"}

# Layouts are screened by formula. It errs high near a limit, so the chosen ones are simulated.
_estimate = lru_cache(maxsize=2048)(estimate_rate)


class _CostedWiring(NamedTuple):
    wiring: str
    replica: Replica
    rate: float
    costing: Costing | None

    @property
    def node_rate(self) -> float:
        return self.replica.per_node(self.rate)

    def figures(self) -> FabricSide:
        return FabricSide(
            wiring=self.wiring,
            layout=self.replica.deployment.layout,
            requests_per_s_per_node=self.node_rate,
            nodes=self.costing.fleet.nodes if self.costing and self.costing.fleet else None,
            monthly_usd=self.costing.usd if self.costing else None,
        )


def fabric_worth(
    workload: Workload, deployments: list[DeploymentCapacity], costed_options: list[CostedOption]
) -> Iterator[FabricWorth]:
    """Yield what each deployment's links and network are worth against plainer ones."""
    for capacity in deployments:
        if not (
            capacity.rate and capacity.rate.value and capacity.modelled and capacity.modelled.requests_per_s
        ):
            continue
        sides = _Sides(workload, capacity, standalone_option(costed_options, capacity.name))
        if not sides.formula_rate(capacity.replica):
            continue
        # A deployment across nodes would only repeat what its twin inside one node says of the links.
        twin = any(
            each.replica.nodes == 1 and _on_same(each.replica, capacity.replica) for each in deployments
        )
        if capacity.replica.wiring.fabric.kind != "pcie" and not (twin and capacity.replica.nodes > 1):
            yield _scale_up(sides)
        if capacity.replica.nodes > 1:
            yield from _scale_out(sides)


def _on_same(one: Replica, other: Replica) -> bool:
    return (one.model, one.gpu, one.wiring.fabric) == (other.model, other.gpu, other.wiring.fabric)


class _Sides(NamedTuple):
    workload: Workload
    capacity: DeploymentCapacity
    costed_like: CostedOption | None

    def formula_rate(self, replica: Replica) -> float:
        assert self.capacity.mix is not None
        return _estimate(replica, self.capacity.mix, self.workload.scenario.sizing_slo)

    def node_rate(self, replica: Replica) -> float:
        return replica.per_node(self.formula_rate(replica))

    def best_like(self, replica: Replica) -> Replica:
        """The layout that serves most on this wiring. Pools and wide experts may take all of the fleet."""
        assert self.capacity.mix is not None
        if replica.gpus == 1:
            return replica
        node, costing = replica.system.gpus_per_node, self.costed_like and self.costed_like.costing
        fleet_gpus = node * (
            costing.fleet.nodes - costing.fleet.spare_nodes if costing and costing.fleet else 1
        )
        most_gpus = min(fleet_gpus, USUAL_MAX_POOLED_GPUS) if replica.model.experts else min(8, node)
        limits = limits_of(replica.deployment, max(replica.gpus, most_gpus))
        others = rated_layouts(replica, limits, self.capacity.mix, self.workload.scenario.slo or Slo())
        best = max(others, key=lambda each: each.per_node, default=None)
        return best.replica if best and best.per_node > self.node_rate(replica) else replica

    def side(self, wiring: str, replica: Replica) -> _CostedWiring:
        """Simulate and cost a wiring. If the deployment was swept, the rate is scaled by the sweep's
        correction."""
        like, scenario, capacity = self.costed_like, self.workload.scenario, self.capacity
        assert capacity.rate and capacity.mix and capacity.modelled
        rate = (
            scenario.simulate(replica, capacity.mix, scenario.sizing_slo).requests_per_s
            if self.formula_rate(replica)
            else 0
        )
        rate *= capacity.rate.value / capacity.modelled.requests_per_s
        if not rate or like is None or like.costing is None or not isinstance(like.case, FleetCase):
            return _CostedWiring(wiring, replica, rate, None)
        wanted = like.case.offer.tenure, like.case.offer.quote
        offers = offers_for(replica, scenario.catalogue, scenario.costs)[0]
        offer = next((each for each in offers if (each.tenure, each.quote) == wanted), None)
        supply = replace(self.capacity, replica=replica).supply(rate)
        return _CostedWiring(
            wiring,
            replica,
            rate,
            cost_case(replace(like.case, supply=supply, offer=offer)) if offer else None,
        )


def _scale_up(sides: _Sides) -> FabricWorth:
    replica = sides.capacity.replica
    best, plain = sides.best_like(replica), sides.best_like(replica.without_links())
    better = own = sides.side(replica.system.fabric, replica)
    if sides.node_rate(best) > BETTER_LAYOUT * sides.node_rate(replica):
        other = sides.side(replica.system.fabric, best)
        better = other if other.node_rate > BETTER_LAYOUT * own.node_rate else own
    switched = replica.wiring.fabric.kind == "switched" and not replica.system.fabric.startswith("nv")
    name = "the switch" if switched else _LINKS[replica.wiring.fabric.kind]
    plainer = unlinked = own._replace(wiring=replica.system.pcie)
    if replica.gpus > 1:
        unlinked = sides.side(replica.system.pcie, replica.without_links())
        plainer = max(unlinked, sides.side(replica.system.pcie, plain), key=lambda side: side.node_rate)
    return _worth(sides.capacity, name, better, plainer, own.rate / unlinked.rate if unlinked.rate else None)


def _scale_out(sides: _Sides) -> Iterator[FabricWorth]:
    replica = sides.capacity.replica
    own = replica.system.network

    def over(network: str) -> _CostedWiring:
        deployment = replica.deployment.model_copy(update={"network": network})
        rewired = replica if network == own else lay_out(deployment, sides.workload.scenario.catalogue)
        return sides.side(network, rewired)

    pairs = [(own, plain) for plain in ETHERNETS] if own.startswith("ib-") else [(INFINIBAND, own)]
    for better, plainer in pairs:
        fast, slow = over(better), over(plainer)
        yield _worth(
            sides.capacity, INFINIBAND_NAME, fast, slow, fast.rate / slow.rate if slow.rate else None
        )


def _worth(
    capacity: DeploymentCapacity,
    name: str,
    better: _CostedWiring,
    plainer: _CostedWiring,
    same_layout: float | None,
) -> FabricWorth:
    slow, fast = spread(better.replica, "throughput").low, spread(plainer.replica, "throughput").high
    worth = FabricWorth(
        deployment=capacity.name,
        kind="scale_out" if name == INFINIBAND_NAME else "scale_up",
        same_layout_ratio=same_layout,
        better=better.figures(),
        plainer=plainer.figures(),
        capacity_ratio=better.node_rate / plainer.node_rate if plainer.node_rate else None,
        monthly_usd=plainer.costing.usd - better.costing.usd if plainer.costing and better.costing else None,
        tie_price_share=_tie_price_share(better.costing, plainer.costing),
        clear=plainer.node_rate * fast < better.node_rate * slow or capacity.replica.gpus == 1,
        basis=weakest(capacity.basis, "modelled"),
        sentence=f"For the deployment {capacity.name}, {name} buys nothing: the model fits one GPU.",
    )
    if capacity.replica.gpus == 1:
        return worth
    return worth.model_copy(update={"sentence": _sentence(name, worth, capacity.replica.deployment.layout)})


def _sentence(name: str, worth: FabricWorth, layout: str) -> str:
    better, plainer, ratio = worth.better, worth.plainer, worth.capacity_ratio
    if ratio is None:
        missed = f"on {plainer.wiring} the same GPUs miss the SLO at any load"
        return f"For the deployment {worth.deployment}, {name} is needed: {missed}."
    layouts = ""
    if not better.layout == plainer.layout == layout:
        layouts = f", with each at its best layout ({better.layout} against {plainer.layout})"
    gain = "buys nothing over" if ratio < NO_GAIN else f"serves {about(ratio)} times as much as"
    doubt = "" if worth.clear or ratio < NO_GAIN else ", which is within the model's error"
    found = f"{name} {gain} the same GPUs on {plainer.wiring}{layouts}{doubt}"
    text = f"For the deployment {worth.deployment}, {found}."
    if ratio < NO_GAIN or better.monthly_usd is None or plainer.monthly_usd is None:
        return text
    if plainer.monthly_usd <= better.monthly_usd:
        return f"{text} That saves no money at this volume."
    costs = f"{dollars(better.monthly_usd)} a month with {name} and {dollars(plainer.monthly_usd)} without"
    return f"{text} A fleet for all the traffic, with no overflow, would cost {costs}."


def _tie_price_share(better: Costing | None, plainer: Costing | None) -> float | None:
    """The share of its price at which the plainer hardware would cost the same as the better."""
    if better is None or plainer is None or not isinstance(case := plainer.case, FleetCase):
        return None

    def cheaper(share: float) -> bool:
        return (
            cost_case(replace(case, offer=replace(case.offer, price_usd=case.offer.price_usd * share))).usd
            < better.usd
        )

    return boundary(cheaper, 0, 10) if cheaper(0) and not cheaper(10) else None
