"""What the ledger knows of one experiment. Sweeps, drills and excluded periods are in no count of quality."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from pydantic import Field

from models.economics.arrivals import Arrivals, Tokens
from models.economics.prices.price import Cost
from models.evidence.scope import Scope
from models.evidence.sweep import SweepResult
from models.fabric.acceptance.findings import DrillResult
from models.fabric.readers.gathered import Gathered
from models.frozen import Frozen
from models.interval import Interval
from models.statistics.intervals import acceptance_difference
from models.statistics.quality import Status, proven_quality
from models.statistics.sums import PairSums


class Percentiles(Frozen):
    p50_ms: float
    p90_ms: float
    p99_ms: float


class ArmCounts(Frozen):
    """One endpoint's part in the paired sample, unweighted."""

    tasks: int = 0
    """Paired tasks on which it was accepted or rejected."""
    accepted: int = 0
    ungraded: int = 0
    """Paired tasks that got no grade, not counting the shed ones."""
    shed: int = 0
    late: int = 0
    """Of `tasks`, those that finished outside the SLO."""
    errors: int = 0
    """Of `tasks`, those that ended in its own error or timeout."""
    retries: int = 0
    metered_usd: float | None = None
    """What `tasks` cost at today's configured price, retries and failures included. Null if self-hosted."""
    unpriced: int = 0
    """Of `tasks`, those of a managed endpoint whose cost is unknown."""
    estimated_usage: int = 0
    """Of `tasks`, those whose token counts are estimates."""
    accepted_output_tokens: int = 0
    conversations: int = 0
    """Clusters among `tasks`."""
    conversations_accepted: int = 0
    """Clusters with every step accepted."""
    ttft: Percentiles | None = None
    tpot: Percentiles | None = None
    latency: Percentiles | None = None
    """A shadow endpoint is nearly idle, so its latency says nothing of capacity."""
    rejections: dict[str, int] = Field(default_factory=dict)
    """Rejected tasks by the first check that failed, or by outcome. Never any text of an answer."""
    emulated: bool = False
    """The emulator gave some of these answers."""


class LabelCount(NamedTuple):
    """How many pairs, labelled by a person on both sides, had this combination of acceptances."""

    checks_baseline: bool
    checks_candidate: bool
    person_baseline: bool
    person_candidate: bool
    pairs: int


@dataclass(frozen=True, kw_only=True)
class PairedSample:
    """One candidate against the baseline, over all paired tasks or those of one tag."""

    sums: PairSums
    tasks: int
    """The number of pairs, unweighted."""
    ungraded: int = 0
    """Further pairs that lack a grade on either side. The ends of each interval allow for them."""
    shed: int = 0
    """Further pairs that the candidate was too sick or too busy to be sent. They count as ungraded do."""
    throttled: int = 0
    """Requests that a host turned away for its rate limit. They say nothing of the weights."""
    scope: Scope = field(default_factory=Scope)
    baseline_tokens: Tokens = field(default_factory=Tokens)
    """Weighted totals of the final attempts, over the pairs where both arms answered with known usage."""
    candidate_tokens: Tokens = field(default_factory=Tokens)
    content_checked: int = 0
    """Of `tasks`, those to which a check of content applied, on either arm."""
    judged: int = 0
    """Of `tasks`, those that a model judge graded."""

    def difference(self, alpha: float) -> Interval | None:
        return acceptance_difference(self.sums, alpha)

    def quality(self, margin: float, alpha: float) -> Status:
        return proven_quality(self.sums, margin, alpha)


class LatestWeek(NamedTuple):
    """The whole sample, split into the live pairs of the traffic's last seven days and all the others."""

    start_s: float
    sums: PairSums
    earlier: PairSums


@dataclass(frozen=True, kw_only=True)
class CandidateEvidence:
    overall: PairedSample
    by_tag: Mapping[str, PairedSample] = field(default_factory=dict)
    labels: tuple[LabelCount, ...] = ()
    latest_week: LatestWeek | None = None
    """None unless there are pairs both in that week and before it."""
    left_out: Mapping[str, int] = field(default_factory=dict)
    """Pairs that do not count, by cause, such as `outdated`, `budget`, `judge_budget` or `switched_off`."""
    latest_loss: str | None = None
    """That cause for the latest pair, if it was lost. While it lasts, waiting adds nothing to the sample."""


class Length(NamedTuple):
    input_tokens: int
    output_tokens: int
    cached_tokens: int = 0


@dataclass(frozen=True, kw_only=True)
class Traffic:
    """Demand that could move: live and observed tasks, sampled or not, or else `demand.file`."""

    arrivals: Arrivals | None = None
    """Arrivals of the latest five weeks. None if there was no live traffic, as after a replay alone."""
    tokens: Tokens = field(default_factory=Tokens)
    """Its token totals, as the baseline counts them. If they are empty, the paired sample's are used."""
    lengths: tuple[Length, ...] = ()
    """A repeatable sample of up to 500 of its requests, or of the baseline's paired ones if it has none."""
    tag_shares: Mapping[str, float] = field(default_factory=dict)
    """The share of a file's requests that carry each tag."""
    cost: Cost | None = None
    """What the baseline's own calls cost, with the bounds that a missing rate leaves."""
    cached_unknown: bool = False
    """Whether it came from a file that does not count cached tokens."""
    estimated_share: float = 0
    """The share of its answered requests whose token counts were estimated, or are missing."""
    file: str | None = None
    """The file that it came from, if any."""
    invoice_share: float = 1
    """The experiment's part of all that was metered, in the same days, for the provider of the invoice."""


class ModelSpend(Frozen):
    """The requests for one model, over the time that the ledger covers."""

    model: str | None
    endpoint: str
    requests: int
    usd: float | None
    """What they cost, or null if no price is known for the model."""


class Spend(Frozen):
    """Dollars metered, at today's configured prices."""

    tasks: int = 0
    """Live and observed tasks, mirrorable or not."""
    served_usd: float | None = None
    """What serving them cost on managed endpoints."""
    unmirrorable_tasks: int = 0
    unmirrorable_usd: float | None = None
    shadow_usd: float = 0
    """The experiment's own calls to managed endpoints: shadow, replay, sweep and drill."""
    judge_usd: float = 0
    unpriced_calls: int = 0
    """The experiment's own calls whose cost is unknown, and so is in neither sum."""
    invoice_period_usd: float | None = None
    """Every call to the baseline endpoint, by any experiment or none, on the days of `costs.invoice`."""
    invoice_days_metered: int = 0
    """The days of the invoice from the first to the last on which a call was metered."""
    unmatched: tuple[ModelSpend, ...] = ()
    """The requests that matched no experiment, for the 20 largest models. No other figure includes them."""

    @property
    def unmirrorable_share(self) -> float:
        return self.unmirrorable_tasks / self.tasks if self.tasks else 0


class FeedbackSums(NamedTuple):
    """One randomised arm of a canary. Per cluster, m tasks had feedback and y of them were accepted."""

    assigned: int
    """Tasks drawn for this arm, with feedback or not."""
    clusters: int
    m: float
    y: float
    mm: float
    my: float
    yy: float


@dataclass(frozen=True, kw_only=True)
class Routed:
    """Live tasks under a policy that lets candidates serve."""

    hours: float
    """For how long such a policy was in force."""
    served: Mapping[str, int]
    """Tasks by the endpoint whose reply the client got."""
    tokens: Mapping[str, Tokens]
    """Of those replies."""
    metered_usd: Mapping[str, float | None]
    """All served-role attempts by managed endpoint, failed ones included. None where it is unknown."""
    fallbacks: int = 0


@dataclass(frozen=True, kw_only=True)
class Evidence:
    arms: Mapping[str, ArmCounts] = field(default_factory=dict)
    """By endpoint, the baseline included. One that has answered nothing yet may be missing."""
    candidates: Mapping[str, CandidateEvidence] = field(default_factory=dict)
    traffic: Traffic = field(default_factory=Traffic)
    company: Mapping[str, "Evidence"] = field(default_factory=dict)
    """The evidence of the other experiments in `costs.shared_fleet`, by name."""
    replayed_tasks: int = 0
    """Paired tasks that came from a replay, and so were not drawn from the traffic."""
    paired_clusters_per_hour: float | None = None
    """The pace at which live traffic adds to the paired sample."""
    spend: Spend = field(default_factory=Spend)
    sweeps: tuple[SweepResult, ...] = ()
    drills: tuple[DrillResult, ...] = ()
    fabrics: Mapping[str, Gathered] = field(default_factory=dict)
    """What each deployment's `fabric_evidence` folder holds."""
    feedback: Mapping[str, FeedbackSums] = field(default_factory=dict)
    """By the endpoint that a canary's draw assigned."""
    routed: Routed | None = None
    first_task_at: float | None = None
    """Seconds since the Unix epoch."""
    last_task_at: float | None = None
    changed_settings: tuple[str, ...] = ()
    """Keys, such as `endpoints.trial.model`, that have changed since some pairs. Those do not count."""
    damaged: tuple[tuple[str, str], ...] = ()
    """The name and day of each damaged segment that may hold pairs which would count."""
    warnings: tuple[str, ...] = ()
    """Sentences from the ledger itself: a damaged segment, rows that were dropped."""
    ledger_hash: str = ""
