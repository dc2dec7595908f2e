"""The table of quotes in a Decision."""

from models.decision.options.costed import CostedOption
from models.decision.verdict.option_verdict import OptionVerdict
from models.economics.quotes import QuotedFleet, QuoteRow, rank_quotes


def quote_rows(option_verdicts: list[OptionVerdict], own: CostedOption | None) -> tuple[QuoteRow, ...]:
    """Rank the quotes on the model that the verdict is about, against the options that are not refused."""
    fleets, rivals = [], {}
    for each in option_verdicts:
        costed, costing = each.costed, each.costed.costing
        if costing is None or costed.saving is None:
            continue
        if costed.capacity and costed.offer and costed.offer.quote:
            if own is None or costed.arm == own.arm:
                fleets.append(QuotedFleet(costed.capacity.replica, costing.of_whole_fleet))
        elif costed.kind != "owned" and each.verdict != "not_justified":
            rivals[f"the option to {costed.label}"] = costing.of_whole_fleet.saving_usd
    return rank_quotes(fleets, rivals)
