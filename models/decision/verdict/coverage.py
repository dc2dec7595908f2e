"""The rule that the evidence must cover what would be bought, applied to each input in turn."""

from models.decision.options.costed import CostedOption
from models.decision.verdict.cost_gaps import cost_gaps
from models.decision.verdict.gap import Gap
from models.decision.verdict.host_gaps import host_gaps, unpriced_host_gaps
from models.decision.verdict.quality_gaps import quality_gaps
from models.evidence.judge import JudgeAudit


def coverage(costed: CostedOption, judge: JudgeAudit | None) -> list[Gap]:
    """List the gaps in an option's evidence, in the order in which to close them."""
    return [*quality_gaps(costed, judge), *cost_gaps(costed), *host_gaps(costed), *unpriced_host_gaps(costed)]
