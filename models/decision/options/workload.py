"""Join the evidence and the scenario into the demand that each option is costed for."""

from dataclasses import dataclass, replace
from functools import cached_property

from models.decision.options.api_bill import DAYS_PER_MONTH, ApiBill, count_bill, list_cost_usd
from models.economics.arrivals import Tokens
from models.economics.case import CostedDemand, Job
from models.economics.demand import Demand
from models.economics.load import Load, plan_load
from models.economics.price_over_time import PriceChanges, listed_changes
from models.evidence.experiment import Evidence, Length, PairedSample
from models.evidence.scenario import Scenario
from models.evidence.scope import Scope
from models.provenance import Basis
from models.serving.engine.replica import Replica
from models.serving.lengths import RequestLengths
from models.serving.slo import Slo
from models.statistics.sums import PairSums

NO_PAIRS = PairedSample(
    sums=PairSums.from_clusters(tasks=[], baseline_accepted=[], candidate_accepted=[]), tasks=0
)


@dataclass(frozen=True, eq=False)
class Workload:
    """One experiment's evidence and settings, with the figures that follow from both."""

    evidence: Evidence
    scenario: Scenario

    @property
    def alpha(self) -> float:
        """The error rate allowed for each candidate, so that all their intervals hold together."""
        return self.scenario.rules.alpha / max(1, len(self.scenario.candidates))

    @cached_property
    def tags(self) -> list[str]:
        return sorted({tag for candidate in self.evidence.candidates.values() for tag in candidate.by_tag})

    @property
    def tag_alpha(self) -> float:
        return self.alpha / max(1, len(self.tags))

    @cached_property
    def api_bill(self) -> ApiBill:
        return count_bill(self.evidence, self.scenario, self.fullest_comparison, self.tokens)

    @property
    def demand(self) -> Demand:
        """The config's demand, with the volume that is in force."""
        return self.api_bill.demand

    @property
    def slo(self) -> Slo | None:
        return self.scenario.sizing_slo

    def comparison(self, arm: str) -> PairedSample:
        """Return an arm's whole sample, whose scope is the part of the demand that may move to it."""
        return self._comparisons.get(arm, NO_PAIRS)

    @cached_property
    def failing_tags(self) -> dict[str, set[str]]:
        """The tags whose quality test fails, by arm."""
        margin, alpha = self.scenario.rules.quality_margin, self.tag_alpha
        return {
            arm: {tag for tag, part in each.by_tag.items() if part.quality(margin, alpha) == "fail"}
            for arm, each in self.evidence.candidates.items()
        }

    @cached_property
    def tags_left_behind(self) -> dict[str, set[str]]:
        """The failing tags of each arm that has not failed as a whole. They pay for no fleet."""
        margin, found = self.scenario.rules.quality_margin, {}
        for arm, failing in self.failing_tags.items():
            whole = self.evidence.candidates[arm].overall
            may_move = failing and not whole.scope.is_empty and whole.quality(margin, self.alpha) != "fail"
            found[arm] = failing if may_move else set()
        return found

    @cached_property
    def _comparisons(self) -> dict[str, PairedSample]:
        found = {}
        for arm, each in self.evidence.candidates.items():
            found[arm] = each.overall
            for tag in sorted(self.tags_left_behind[arm]):
                if not (part := each.by_tag[tag].scope).is_empty:
                    found[arm] = replace(found[arm], scope=found[arm].scope.without(tag, part))
        return found

    @property
    def fullest_comparison(self) -> PairedSample:
        """The paired sample with the most tasks, which says the most about the baseline."""
        return max(
            map(self.comparison, self.scenario.compared), key=lambda each: each.tasks, default=NO_PAIRS
        )

    def arm_of(self, pairs: PairedSample) -> str:
        return next(name for name in self.scenario.compared if self.comparison(name) is pairs)

    def answers_basis(self, *arms: str) -> Basis:
        counts = (self.evidence.arms.get(arm) for arm in arms)
        return "emulated" if any(each and each.emulated for each in counts) else "measured"

    @cached_property
    def load(self) -> Load:
        return plan_load(
            self.demand, self.evidence.traffic.arrivals, from_file=bool(self.evidence.traffic.file)
        )

    @property
    def unmirrorable_share(self) -> float:
        return self.evidence.spend.unmirrorable_share

    @cached_property
    def requests_per_s(self) -> float | None:
        """The rate of the requests that can move.

        Metered arrivals hold only those. A declared volume or a file also holds the ones that cannot.
        """
        whole = self.demand.requests_per_day or self.evidence.traffic.file
        return (self.load.requests_per_s or 0) * (1 - self.unmirrorable_share if whole else 1) or None

    @cached_property
    def whole_bill(self) -> CostedDemand | None:
        """All the traffic at the API's prices, including what cannot move. None if that is unknown."""
        if not (self.requests_per_s and self.mean_api_usd):
            return None
        return CostedDemand(
            requests_per_s=self.requests_per_s,
            shape=self.load.shape,
            api_usd_per_task=self.mean_api_usd + self._unmirrorable_usd_per_task,
            api_price_changes=self.price_changes(self.scenario.baseline),
            growth_per_year=self.demand.growth_per_year,
        )

    def job(self, replica: Replica, lengths: RequestLengths | None) -> Job | None:
        """Describe this traffic on a replica. The Job is reused, since packings are cached by it."""
        if lengths and id(replica) not in self._jobs:
            self._jobs[id(replica)] = Job(replica, lengths, self.slo, self.load.start_s)
        return self._jobs.get(id(replica))

    @cached_property
    def _jobs(self) -> dict[int, Job]:
        return {}

    @property
    def _unmirrorable_usd_per_task(self) -> float:
        """What the requests that cannot be copied cost, for each one that can."""
        spend = self.evidence.spend
        movable = spend.tasks - spend.unmirrorable_tasks
        return (spend.unmirrorable_usd or 0) / movable if movable else 0

    @cached_property
    def tokens(self) -> Tokens | None:
        """The mean request of the demand, as the baseline counts it."""
        known = (self.evidence.traffic.tokens, self.fullest_comparison.baseline_tokens)
        return next((each.per_request() for each in known if each.requests and each.input), None)

    def token_ratios(self, arm: str) -> tuple[float | None, float | None]:
        """Return the arm's input and output tokens over the baseline's, on the same tasks."""
        pairs = self.comparison(arm)
        own, baseline = pairs.candidate_tokens, pairs.baseline_tokens
        return (
            own.input / baseline.input if baseline.input and own.input else None,
            own.output / baseline.output if baseline.output and own.output else None,
        )

    def tokens_of(self, arm: str) -> Tokens | None:
        """Return the mean request of those that may move, as this arm would read and write it."""
        if (tokens := self.moving_tokens(arm)) is None:
            return None
        reads, writes = (ratio or 1 for ratio in self.token_ratios(arm))
        return Tokens(1, tokens.input * reads, tokens.cached * reads, tokens.output * writes)

    def moving_tokens(self, arm: str) -> Tokens | None:
        """Return the mean request of those that may move to this arm, as the baseline counts it."""
        if self.tokens is None:
            return None
        tokens, scope = self.tokens, self.comparison(arm).scope
        reads, cached, writes = (
            self._over_mean(scope, share) for share in ("input_share", "cached_share", "output_share")
        )
        return Tokens(1, tokens.input * reads, tokens.cached * cached, tokens.output * writes)

    def lengths_of(self, arm: str) -> list[Length]:
        """Return the sampled lengths of the requests that may move to this arm."""
        lengths, scope = self.evidence.traffic.lengths, self.comparison(arm).scope
        moving = [each for each in lengths if scope.takes_length(each.input_tokens + each.output_tokens)]
        return moving or list(lengths)

    @property
    def mean_api_usd(self) -> float | None:
        """What the API charges for the mean request, of those that may move and those that may not."""
        usd = self.api_bill.usd_per_task
        return usd and usd * self._over_mean(Scope(), "usd_share")

    @property
    def mirrorable_bill_share(self) -> float:
        spend = self.evidence.spend
        return 1 - (spend.unmirrorable_usd or 0) / spend.served_usd if spend.served_usd else 1

    @cached_property
    def with_everything_moving(self) -> "Workload":
        """This workload as it would be if every kind of request had been tested."""
        candidates = {
            arm: replace(each, overall=replace(each.overall, scope=Scope()))
            for arm, each in self.evidence.candidates.items()
        }
        return replace(self, evidence=replace(self.evidence, candidates=candidates))

    def _over_mean(self, scope: Scope, share: str) -> float:
        """Return an amount per request in a scope, over the mean that `tokens` and `api_bill` hold.

        That mean is of all the demand if any was counted, and otherwise of the fullest sample's own scope.
        """
        counted = self.evidence.traffic.tokens.requests or self.api_bill.source != "sample"
        own, mean = (
            getattr(each, share) / each.task_share
            for each in (scope, Scope() if counted else self.fullest_comparison.scope)
        )
        return float(own / mean) if mean else 1

    def length_factor(self, arm: str, priced: str) -> float:
        """Return the list cost of the demand's mean request over that of the sample's."""
        pairs, price = self.comparison(arm), self.scenario.endpoints[priced].price
        if price is None or not self.evidence.traffic.tokens.requests:
            return 1
        on_baseline = priced == self.scenario.baseline
        sampled = list_cost_usd(price, pairs.baseline_tokens if on_baseline else pairs.candidate_tokens)
        wanted = self.moving_tokens(arm) if on_baseline else self.tokens_of(arm)
        return list_cost_usd(price, wanted) / sampled if sampled and wanted else 1

    def price_changes(self, endpoint: str) -> PriceChanges:
        """The changes that a managed endpoint's price announces, for the mean request."""
        return listed_changes(self.scenario.endpoints[endpoint].price, self.tokens, self.scenario.today)

    def costed_demand(self, arm: str, pairs: PairedSample) -> CostedDemand:
        """Build the demand that may move to an arm, with the cost and acceptance of these pairs of it.

        They must hold a task. If no demand is known the rate is a placeholder, and an unknown API cost is 0.
        """
        sums, moving = pairs.sums, self.comparison(arm).scope
        api_usd = (self.api_bill.usd_per_task or 0) * self._over_mean(pairs.scope, "usd_share")
        tokens, commitment = self.tokens_of(arm), self.scenario.costs.api_commitment
        days_left = (commitment.until - self.scenario.today).days if commitment else 0
        staying_usd = self._unmirrorable_usd_per_task + (self.mean_api_usd or 0) * (1 - moving.usd_share)
        return CostedDemand(
            requests_per_s=(self.requests_per_s or 1) * moving.task_share,
            shape=self.load.shape,
            api_usd_per_task=api_usd,
            api_price_changes=self.price_changes(self.scenario.baseline),
            growth_per_year=self.demand.growth_per_year,
            output_tokens=tokens.output if tokens else 0,
            api_accepted=sums.baseline_in_time / sums.tasks,
            own_accepted=sums.candidate_timely / sums.tasks,
            unmovable_usd_per_task=staying_usd / moving.task_share,
            commitment_months=max(0, days_left / DAYS_PER_MONTH),
        )
