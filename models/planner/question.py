"""What a plan is asked, and the same question in the form that the verdict costs."""

import datetime
import math
import random
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from statistics import NormalDist, fmean

from models.catalogue.catalogue import Catalogue, load_catalogue
from models.decision.options.api_bill import usd_per_request
from models.decision.options.workload import Workload
from models.economics.arrivals import Tokens
from models.economics.case import CostedDemand
from models.economics.costs import Costs
from models.economics.demand import Demand
from models.economics.price import Price
from models.errors import InputError
from models.evidence.experiment import CandidateEvidence, Evidence, Length, PairedSample, Traffic
from models.evidence.scenario import EndpointTerms, Scenario
from models.serving.capacity.search import capacity
from models.serving.deployment import Deployment, Dtype, KvDtype
from models.serving.lengths import RequestLengths
from models.serving.slo import Slo
from models.serving.studies.layout_search import SearchLimits
from models.statistics.sums import PairSums

API, TRIAL = "api", "trial"
LENGTH_SIGMA = 0.5
"""Sigma of the lognormal assumed when only mean lengths are known. The 99th percentile is 2.8 times the
mean."""
_DRAWN = 200


@dataclass(frozen=True, kw_only=True)
class PlanQuestion:
    model: str
    """The open model's name, as the catalogue spells it."""
    api_model: str
    api_price: Price
    traffic: Traffic
    """The traffic, which must have token totals and a sample of lengths."""
    demand: Demand
    """The demand, which must have a volume unless the traffic has arrival times."""
    slo: Slo
    today: datetime.date
    hosts: Mapping[str, Price] = field(default_factory=dict)
    """List prices of the open model, by provider."""
    catalogue: Catalogue = field(default_factory=load_catalogue)
    costs: Costs = field(default_factory=Costs)
    dtypes: tuple[Dtype, ...] = ()
    """The precisions to try. Empty means the usual ones for each GPU."""
    kv_dtype: KvDtype = "bf16"
    systems: tuple[str, ...] = ()
    """The systems to try. Empty means the whole catalogue."""
    limits: SearchLimits = field(default_factory=SearchLimits)

    @property
    def released_dtype(self) -> Dtype:
        released = self.catalogue.models[self.model].released_dtype
        if released != "unknown":
            return released
        if not self.dtypes:
            raise InputError(f"The precision of {self.model} is not known. Give it with --dtype.")
        return self.dtypes[0]

    @cached_property
    def mix(self) -> RequestLengths:
        mean = self.traffic.tokens.per_request()
        return RequestLengths.of(
            (each[:2] for each in self.traffic.lengths), round(mean.cached / mean.input, 2)
        )

    @cached_property
    def costed_demand(self) -> CostedDemand:
        return self.workload.costed_demand(TRIAL, self.workload.comparison(TRIAL))

    @cached_property
    def workload(self) -> Workload:
        """Build the workload to cost, assuming that both models are always right and the API is never
        late."""
        ones, usd = [1.0, 1.0], usd_per_request(self.api_price, self.traffic)
        sums = PairSums.from_clusters(
            tasks=ones,
            baseline_accepted=ones,
            candidate_accepted=ones,
            baseline_in_time=ones,
            baseline_usd=[usd, usd],
        )
        equal = CandidateEvidence(overall=PairedSample(sums=sums, tasks=len(ones)))
        scenario = Scenario(
            experiment="plan",
            baseline=API,
            candidates=(TRIAL,),
            endpoints={
                API: EndpointTerms(model=self.api_model, price=self.api_price),
                TRIAL: EndpointTerms(model=self.model),
            },
            today=self.today,
            catalogue=self.catalogue,
            costs=self.costs,
            slo=self.slo,
            demand=self.demand,
            simulate=partial(capacity, drawn=False),
        )
        return Workload(Evidence(candidates={TRIAL: equal}, traffic=self.traffic), scenario)

    def study_of(self, deployment: Deployment) -> Workload:
        deployments = {deployment.system: deployment.model_copy(update={"quality_from": TRIAL})}
        return Workload(self.workload.evidence, replace(self.workload.scenario, deployments=deployments))


def spread_lengths(mean: Tokens) -> tuple[Length, ...]:
    """Make a sample of lognormal lengths with these means, pairing inputs and outputs at random."""
    normal = NormalDist(sigma=LENGTH_SIGMA)
    factors = [math.exp(normal.inv_cdf((index + 0.5) / _DRAWN)) for index in range(_DRAWN)]
    scale = fmean(factors)
    reads = [factor / scale for factor in factors]
    return tuple(
        Length(max(1, round(mean.input * read)), max(1, round(mean.output * wrote)), int(mean.cached * read))
        for read, wrote in zip(reads, random.Random(0).sample(reads, _DRAWN), strict=True)
    )
