"""Everything that the config says about one experiment. A what-if changes this, and not the evidence."""

import datetime
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from models.catalogue.catalogue import Catalogue, load_catalogue
from models.economics.costs import Costs
from models.economics.demand import Demand, sizing_slo
from models.economics.prices.price import Price
from models.economics.prices.price_list import same_weights
from models.evidence.population import ServedModel
from models.evidence.rules import Rules
from models.serving.capacity.search import Capacity, capacity
from models.serving.deployment import Deployment
from models.serving.engine.replica import Replica
from models.serving.lengths import RequestLengths
from models.serving.slo import Slo


@dataclass(frozen=True, kw_only=True)
class EndpointTerms:
    model: str
    price: Price | None = None
    """The price of a managed endpoint, from the config or the price list."""
    provider: str | None = None
    deployment: str | None = None


@dataclass(frozen=True, kw_only=True)
class Scenario:
    experiment: str
    baseline: str
    candidates: tuple[str, ...]
    endpoints: Mapping[str, EndpointTerms]
    today: datetime.date
    deployments: Mapping[str, Deployment] = field(default_factory=dict)
    """All the config's deployments. One with no arm to take its quality from is not costed."""
    catalogue: Catalogue = field(default_factory=load_catalogue)
    costs: Costs = field(default_factory=Costs)
    rules: Rules = field(default_factory=Rules)
    slo: Slo | None = None
    demand: Demand | None = None
    policy: str = "shadow"
    listed_hosts: Mapping[str, Mapping[str, Price]] = field(default_factory=dict)
    """`hosted_prices` of each deployment's model, by that model's name."""
    simulate: Callable[[Replica, RequestLengths, Slo | None], Capacity] = capacity
    """The function that simulates capacity, which may be cached."""
    invoice_key: str | None = None
    """The key of its invoice in `costs.invoices`, where there is one for each provider."""
    claimable_invoice_share: float = 1
    """The part of the invoice that a declared demand or a file may claim, beside the other experiments."""
    invoice_is_shared: bool = False
    """Whether `costs.invoice` also bills another experiment."""
    sizes_at_saturation: bool = False
    """Whether a missing SLO means no limits, as it does for routing, instead of the usual ones."""
    company: tuple["Scenario", ...] = ()
    """The scenarios of the other experiments in `costs.shared_fleet`."""
    config_hash: str = ""
    overrides: tuple[str, ...] = ()
    """The KEY=VALUE changes of a what-if."""

    @property
    def sizing_slo(self) -> Slo | None:
        """The SLO that fleets are sized for."""
        return self.slo if self.sizes_at_saturation else sizing_slo(self.slo, self.demand)

    def model_of(self, endpoint: str) -> ServedModel:
        """Name what an endpoint runs. Its `model` may be an alias, unless the catalogue knows that name."""
        terms = self.endpoints[endpoint]
        if not terms.deployment:
            return ServedModel(terms.model)
        deployed = ServedModel.of(self.deployments[terms.deployment])
        if same_weights(terms.model, deployed.weights):
            return deployed
        known = (name for name in self.catalogue.models if same_weights(name, terms.model))
        return replace(deployed, weights=next(known, deployed.weights))

    def weights_of(self, endpoint: str) -> str:
        return self.model_of(endpoint).weights

    def rules_out(self, endpoint: str) -> bool:
        """Say whether `ruled_out_hosts` names this endpoint or its provider."""
        names = {endpoint.lower(), (self.endpoints[endpoint].provider or endpoint).lower()}
        return any(host.lower() in names for host in self.rules.ruled_out_hosts)

    def quality_source(self, deployment: str) -> str | None:
        """Name the arm whose answers stand for a deployment's.

        That is the arm that runs it, or else its `quality_from`, or else an arm with the same weights.
        """
        arms, wanted = (*self.candidates, self.baseline), self.deployments[deployment]
        for arm in self.candidates:
            if self.endpoints[arm].deployment == deployment:
                return arm
        if wanted.quality_from:
            return wanted.quality_from if wanted.quality_from in arms else None
        return next((arm for arm in arms if same_weights(self.weights_of(arm), wanted.model)), None)

    @property
    def compared(self) -> tuple[str, ...]:
        """The arms to pair with the baseline. That includes itself if a deployment takes its quality."""
        lends = any(self.quality_source(name) == self.baseline for name in self.deployments)
        return (*self.candidates, self.baseline) if lends else self.candidates
