"""Verdicts in plain words."""

import math

from models.decision.options.costed import CostedOption
from models.decision.results.money import BreakEven
from models.decision.verdict.option_verdict import OptionVerdict
from models.economics.cash import cash_committed_usd
from models.wording import about, capitalised, clause, counted, dollars

DOING = {"owned": "owning", "reserved": "reserving", "on_demand": "renting"}
_IF_JUDGE = ", if the judge is right"


def figures(costed: CostedOption) -> str:
    """Say what an option costs or saves, as in "owning 2 nodes would save about $31,000 a month"."""
    costing, saving, ratio = costed.costing, costed.saving, costed.ratio
    subject = _subject(costed)
    if costing is None or costed.workload.requests_per_s is None:
        share = (
            f" would cost {ratio.value:.0%} as much per accepted output" if ratio else " cannot be costed yet"
        )
        return subject + share
    steady = all(
        math.isclose(sum(year.bill.values()), costing.usd) and math.isclose(year.api_usd, costing.api_usd)
        for year in costing.years
    )
    month = "a month" if steady else f"a month on average over {costing.case.costs.term_years:g} years"
    if saving is None:
        return f"{subject} would cost about {dollars(costing.usd)} {month}"
    amount = dollars(abs(saving.value))
    if costed.workload.scenario.rules.api_excluded:
        than = f"a premium of {amount} over" if saving.value < 0 else f"{amount} less than"
        return f"{subject} would cost about {dollars(costing.usd)} {month}, {than} the excluded API"
    if saving.value >= 0:
        but = ", but cost more per accepted output" if ratio and ratio.value > 1 else ""
        but = but if costed.pairs.sums.candidate_accepted else ", but give no accepted answer"
        return f"{subject} would save about {amount} {month}{but}"
    but = ", but less per accepted output" if ratio and ratio.value < 1 else ""
    return f"{subject} would cost about {amount} {month} more than the API{but}"


def option_sentence(option_verdict: OptionVerdict) -> str:
    said = capitalised(figures(option_verdict.costed))
    if option_verdict.verdict == "justified":
        return f"{said}."
    return f"{said}; {clause(option_verdict.reasons[0].text)}."


def headline_sentence(
    option_verdict: OptionVerdict, best: OptionVerdict | None, break_even: BreakEven | None, *, judged: bool
) -> str:
    costed, caveat = option_verdict.costed, _IF_JUDGE if judged else ""
    if option_verdict.verdict == "justified":
        return f"Justified{caveat}: {figures(costed)}, and is the best option that the evidence supports."
    if option_verdict.verdict == "not_justified":
        return f"Not justified{caveat}: {_refusal(option_verdict)}; {_best(costed, best)}."
    said = figures(costed)
    if costed.costing is None and break_even:
        said = _pays_from(break_even.requests_per_day)
    leads = best and best.costed is costed
    ranked = costed.costing and (best or costed.ratio)
    other = f", though so far {_best(costed, best)}" if ranked and not leads else ""
    return f"Undecided: {said}{caveat}{other}; {clause(next_step(option_verdict, break_even))}."


def _pays_from(requests_per_day: float | None) -> str:
    if requests_per_day is None:
        return "owning would not pay at any volume"
    start = f"about {about(requests_per_day)} requests a day" if requests_per_day else "the first request"
    return f"owning would pay from {start}"


def next_step(option_verdict: OptionVerdict, break_even: BreakEven | None = None) -> str:
    costing, rules = option_verdict.costed.costing, option_verdict.costed.workload.scenario.rules
    if option_verdict.verdict == "justified":
        if costing and cash_committed_usd(costing):
            return "Get a written quote, and make passing `breakeven fabric verify` a condition of it."
        return "Move a share of the traffic with a canary, and watch the application's feedback."
    first = next(reason for reason in option_verdict.reasons if reason.next_step)
    if first.topic == "cost" and first.status == "fail" and break_even and not rules.required_saving:
        today = break_even.today_requests_per_day or 0
        ahead = [
            each for each in break_even.crossings if each.cheaper_above and each.requests_per_day > today
        ]
        if ahead:
            return f"Do not buy yet: look again at about {about(ahead[0].requests_per_day)} requests a day."
    return first.next_step or ""


def _subject(costed: CostedOption) -> str:
    capacity, offer = costed.capacity, costed.offer
    if capacity is None or offer is None:
        return f"using {costed.arm}"
    unit = f"{offer.system} {'rack' if offer.is_rack else 'node'}"
    fleet = costed.costing.fleet if costed.costing else None
    most = "up to " if offer.tenure == "on_demand" and fleet and fleet.nodes > 1 else ""
    size = f"{most}{counted(fleet.nodes, unit)}" if fleet else f"{unit}s"
    quote = f", from {offer.quote}" if offer.quote else ""
    overflow = " with overflow to the API" if costed.overflow else ""
    last = costed.costing.years[-1].fleet if costed.costing else None
    growing = f", growing to {last.nodes:,}" if fleet and last and last.nodes > fleet.nodes else ""
    return f"{DOING[offer.tenure]} {size} ({capacity.name}{quote}{growing}){overflow}"


def _refusal(option_verdict: OptionVerdict) -> str:
    first, costed = option_verdict.reasons[0], option_verdict.costed
    if first.topic == "cost" and costed.ratio and costed.saving and costed.saving.value < 0:
        return figures(costed)
    if first.topic == "cost" and costed.ratio and costed.saving:
        required = costed.workload.scenario.rules.required_saving
        short = f", short of the required {required:.0%}" if costed.ratio.value <= 1 else ""
        return figures(costed) + short
    cheaper = first.topic == "quality" and option_verdict.status("cost") == "pass"
    if first.topic == "quality":
        return f"the quality of {costed.arm} is too low{', although it is cheaper' if cheaper else ''}"
    if first.topic == "rival":
        return "owning is not the cheapest way to run this"
    return clause(first.text.partition(": ")[0])


def _best(costed: CostedOption, best: OptionVerdict | None) -> str:
    if best is not None:
        return f"the best option {'is' if best.verdict == 'justified' else 'may be'} to {best.costed.label}"
    if costed.workload.scenario.rules.api_excluded:
        return "no option that is allowed will do"
    return "the best option is to stay on the API"
