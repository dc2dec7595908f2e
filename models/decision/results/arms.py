"""What each endpoint did."""

from typing import Literal

from models.evidence.experiment import ArmCounts
from models.evidence.judge import JudgeAudit
from models.frozen import Frozen
from models.interval import Interval
from models.provenance import Basis
from models.statistics.quality import Status


class TagQuality(Frozen):
    tasks: int
    acceptance: Interval | None
    difference: Interval | None
    """Its acceptance less the baseline's. Null for the baseline itself."""
    quality: Status | None


class Arm(ArmCounts):
    role: Literal["baseline", "candidate"]
    model: str
    deployment: str | None
    basis: Basis
    """Whether its answers were measured or emulated."""
    clusters: int
    acceptance: Interval | None
    """The share of its answers that were accepted, late or not, weighted by the sampling rate."""
    difference: Interval | None
    """Its acceptance less the baseline's."""
    quality: Status | None
    """Whether that difference is within the margin."""
    judge: JudgeAudit | None
    cost_per_accepted_usd: float | None
    """The metered cost for a managed endpoint, or that of a fleet sized for the demand."""
    cost_per_accepted_range_usd: Interval | None
    cost_per_million_accepted_tokens_usd: float | None
    """Output tokens are counted by this endpoint's own tokenizer, and tokenizers differ."""
    costed_as: str | None
    """The id of the option that gives a self-hosted arm's cost."""
    input_token_ratio: float | None
    """Its tokens over the baseline's, on the same tasks."""
    output_token_ratio: float | None
    by_tag: dict[str, TagQuality]


class CanaryArm(Frozen):
    """The application's own feedback on one randomised arm."""

    endpoint: str
    assigned: int
    with_feedback: int
    acceptance: Interval | None
    difference: Interval | None
    """Its acceptance less that of the baseline's arm."""
    status: Status | None


class Realised(Frozen):
    """What routing has saved so far. Amounts are totals over `hours`, without the trial's own calls."""

    hours: float
    tasks: int
    self_hosted_share: float
    fallbacks: int
    api_only_usd: float | None
    """What the baseline would have charged for every task."""
    api_usd: float | None
    """What managed endpoints did charge."""
    fixed_usd: float | None
    """What the running fleet cost, people included."""
    cost_usd: float | None
    saving_usd: float | None
    predicted_self_hosted_share: float | None
    """The share that should fit the fleet. Null under `canary` and `cheapest`, which choose it themselves."""
    predicted_cost_usd: float | None
    """What this fleet and the API should have cost, at the predicted share or else the actual one."""
    predicted_saving_usd: float | None
    fleet: str
    """The running fleet, in words."""
    basis: Basis
