"""What a plan is asked, and the demand that follows from it."""

import datetime
import math
import random
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from statistics import NormalDist, fmean

from models.catalogue.catalogue import Catalogue, load_catalogue
from models.decision.options.api_bill import BATCH_DEADLINE_HOURS, DAYS_PER_MONTH, usd_per_request
from models.decision.options.capacities import mix_like
from models.economics.arrivals import Tokens
from models.economics.case import CostedDemand
from models.economics.costs import Costs
from models.economics.demand import Demand
from models.economics.load import Load, plan_load
from models.economics.price_over_time import listed_changes
from models.economics.prices.price import Price
from models.errors import InputError
from models.evidence.experiment import Length, Traffic
from models.planner.api_price import ApiLine
from models.serving.deployment import Dtype, KvDtype
from models.serving.lengths import RequestLengths
from models.serving.slo import Slo
from models.serving.studies.layout_search import SearchLimits

LENGTH_SIGMA = 0.5
"""Sigma of the lognormal assumed when only mean lengths are known. The 99th percentile is 2.8 times the
mean."""
_DRAWN = 200


@dataclass(frozen=True, kw_only=True)
class PlanQuestion:
    model: str
    """The open model's name, as the catalogue spells it."""
    api_model: str
    api_price: Price | None
    """None if the traffic is a bill with several prices."""
    billed_usd_per_request: float | None = None
    """What the mean request cost on a bill. It takes the place of the price."""
    api_lines: tuple[ApiLine, ...] = ()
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
        return mix_like(self.traffic.lengths, self.traffic.tokens.per_request())

    @cached_property
    def load(self) -> Load:
        return plan_load(self.demand, self.traffic.arrivals, from_file=bool(self.traffic.file))

    @cached_property
    def batch_price(self) -> Price | None:
        """The API's batch price, if the work can wait for it and it is less than is paid today."""
        waits = (self.demand.deadline_hours or 0) >= BATCH_DEADLINE_HOURS
        batched = self.api_price.in_tier("batch", self.today) if waits and self.api_price else None
        return (
            batched
            if batched and usd_per_request(batched, self.traffic) < self.usd_per_request_today
            else None
        )

    @cached_property
    def usd_per_request_today(self) -> float:
        if self.billed_usd_per_request is None and self.api_price:
            return usd_per_request(self.api_price, self.traffic)
        return self.billed_usd_per_request or 0

    @cached_property
    def costed_demand(self) -> CostedDemand:
        """The demand to cost. Quality is unmeasured, so every answer of either model counts as accepted."""
        commitment, mean = self.costs.api_commitment, self.traffic.tokens.per_request()
        batched = self.batch_price and usd_per_request(self.batch_price, self.traffic)
        return CostedDemand(
            requests_per_s=self.load.requests_per_s or 0,
            shape=self.load.shape,
            api_usd_per_task=batched or self.usd_per_request_today,
            api_price_changes=listed_changes(self.api_price, mean, self.today),
            growth_per_year=self.demand.growth_per_year,
            output_tokens=mean.output,
            commitment_months=max(0, (commitment.until - self.today).days / DAYS_PER_MONTH)
            if commitment
            else 0,
        )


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
