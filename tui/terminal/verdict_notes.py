"""A Decision's figures and findings as labelled lines, for the terminal and the dashboard."""

from collections.abc import Iterable, Iterator, Sequence

from models.decision.results.decision import Decision
from models.decision.results.money import BreakEven
from models.decision.results.options import Option, Reason
from models.economics.cash import Purchase
from models.interval import Interval
from models.wording import capitalised, clause, counted, dollars, points
from tui.terminal.figures import UNKNOWN, compact, months, percent, usd

Note = tuple[str, str]

_WARNING_OF = {"emulated": "emulated", "samples": "few_samples", "demand": "short_demand", "fault": "fault"}
_VERIFIED = {
    "pass": "passed verification",
    "fail": "FAILED verification",
    "inconclusive": "is not verified yet",
}


def says_next_step(decision: Decision) -> bool:
    return clause(decision.next_step).lower() in decision.sentence.lower()


def money(decision: Decision) -> Iterator[Note]:
    """Describe the saving, the break-even point and what has been spent so far."""
    own = decision.headline
    if own and (saving := own.monthly_saving_usd):
        yield (
            "Owning",
            _owning(
                own,
                saving,
                decision.finance.purchase if decision.finance else None,
                api_excluded=decision.rules.api_excluded,
            ),
        )
    if even := decision.break_even:
        parts = (_even_volume(even), _even_price(even), _even_utilisation(even, own))
        yield "Break-even", f"{'; '.join(filter(None, parts))}."
    if done := decision.realised:
        predicted = f"against {usd(done.predicted_saving_usd)} predicted ({done.basis}), with {done.fleet}"
        text = f"Saved {usd(done.saving_usd)} in {compact(done.hours)} hours, {predicted}."
        if done.fixed_usd is None:
            text = f"The saving is unknown: traffic was routed to {done.fleet}."
        yield "Realised", text
    spend = decision.spend
    unknown = f", and {spend.unpriced_calls:,} calls of unknown cost" if spend.unpriced_calls else ""
    if spend.shadow_usd or spend.judge_usd or unknown:
        yield (
            "Trial cost",
            f"{usd(spend.shadow_usd)} in calls, {usd(spend.judge_usd)} for the judge{unknown}.",
        )


def findings(decision: Decision, *, everything: bool) -> Iterator[Note]:
    """Describe what would reverse the verdict, which workloads to move and what the fabric is worth."""
    worth = sorted(decision.fabric_worth, key=lambda each: each.kind != "scale_up")
    yield from _labelled("Left behind", staying_requests(decision)[: None if everything else 1])
    yield from _labelled("Reversed by", decision.reversals[: None if everything else 1])
    yield from _labelled("By tag", [tag.sentence for tag in decision.tags] if everything else _tags(decision))
    yield from _labelled("Fabric", [each.sentence for each in worth[: None if everything else 1]])
    if everything:
        yield from _labelled("Scenarios", [f"{each.name}. {each.sentence}" for each in decision.scenarios])
        yield from _labelled("Invoice", [decision.reconciliation.sentence] if decision.reconciliation else [])


def staying_requests(decision: Decision) -> list[str]:
    """Say what share of the bill the verdict covers, and then which requests it leaves on the API."""
    if not (decision.coverage and decision.coverage.staying):
        return []
    kinds = (
        f"{capitalised(each.requests)} stay on the API, at {usd(each.monthly_usd)} a month. {each.next_step}"
        for each in decision.coverage.staying
    )
    share = percent(decision.coverage.bill_share, 0)
    return [f"The verdict covers {share} of the bill, and the rest stays on the API.", *kinds]


def quality_notes(decision: Decision) -> Iterator[Note]:
    yield from _labelled("Agents", _conversations(decision))
    yield from _labelled("Labels", _labels(decision))
    yield from _labelled("Canary", _canary(decision))


def warnings(decision: Decision) -> Iterator[Note]:
    yield from _labelled("Warnings", [warning.text for warning in decision.warnings])


def first_warning(decision: Decision, shown: Sequence[Reason]) -> Iterator[Note]:
    """Give the first doubt or warning that the screen does not yet show, and count the rest."""
    # Once owning is refused, what is open no longer matters.
    status = "fail" if decision.verdict == "not_justified" else "unsure"
    doubts = [each for each in decision.reasons if each.status == status]
    said = {_WARNING_OF.get(each.topic) for each in doubts}
    texts = [each.text for each in doubts[1:] if each not in shown]
    texts += [each.text for each in decision.warnings if each.code not in said]
    if texts:
        yield (
            "Warning",
            texts[0] + f" Add --all to see {counted(len(texts) - 1, 'more warning')}." * (len(texts) > 1),
        )


def lateness(decision: Decision) -> Iterator[Note]:
    """Say how often managed arms were late. A trial node is nearly idle, so its lateness enters no cost."""
    late = (
        f"{name} {percent(arm.late / arm.tasks)}"
        for name, arm in decision.arms.items()
        if arm.late and not arm.deployment
    )
    if shares := ", ".join(late):
        yield "Late", f"Paid for, but outside the SLO: {shares}."


def verifications(decision: Decision) -> Iterator[Note]:
    yield from _labelled("Hardware", _verifications(decision))


def _verifications(decision: Decision) -> Iterator[str]:
    for proof in decision.fabrics:
        if found := proof.verification:
            yield f"The fabric of {proof.deployment} {_VERIFIED[found.status]}."
            for line in found.lines:
                if line.status == "fail":
                    yield f"{line.check}: {line.found}, against {line.reference}. {line.cause}".strip()
            if found.shortfall:
                yield found.shortfall.summary


def _owning(own: Option, saving: Interval, purchase: Purchase | None, *, api_excluded: bool) -> str:
    committed = f"{usd(own.cash_committed_usd)} committed" if own.cash_committed_usd else "nothing to buy"
    if api_excluded and saving.high < 0:
        return f"A premium of {_between(-saving.high, -saving.low)} a month over the API; {committed}."
    if saving.high < 0:
        monthly = f"Loses {_between(-saving.high, -saving.low)} a month"
    elif saving.low < 0:
        monthly = f"From losing {dollars(-saving.low, 3)} to saving {dollars(saving.high, 3)} a month"
    else:
        monthly = f"Saves {_between(saving.low, saving.high)} a month"
    if saving.high > 0 and any(each.topic == "quality" and each.status == "fail" for each in own.reasons):
        monthly += ", at too low a quality"
    parts = [monthly, committed, f"NPV {UNKNOWN if own.npv_usd is None else dollars(own.npv_usd, 3)}"]
    if purchase and purchase.cash_usd and purchase.payback_months is None:
        parts.append("never pays back")
    elif purchase and purchase.cash_usd:
        cash = dollars(purchase.monthly_cash_saving_usd, 3)
        parts.append(f"at {cash} a month in cash, pays back {months(purchase.payback_months)} after delivery")
    return f"{'; '.join(parts)}."


def _between(low_usd: float, high_usd: float) -> str:
    return " to ".join(dict.fromkeys((dollars(low_usd, 3), dollars(high_usd, 3))))


def _even_volume(even: BreakEven) -> str:
    if even.requests_per_day is None:
        volume = "The API is cheaper at every volume"
    else:
        first = even.requests_per_day
        volume = f"{compact(first)} requests a day" if first else "From the first request"
    if len(even.crossings) > 1 and even.always_above_requests_per_day:
        volume += f", and for good from {compact(even.always_above_requests_per_day)}"
    return volume + (f" (now {compact(even.today_requests_per_day)})" if even.today_requests_per_day else "")


def _even_price(even: BreakEven) -> str | None:
    if even.gpu_hour_usd is None:
        return None
    if even.gpu_hour_usd <= 0:
        return "at today's volume it loses even if the GPUs are free"
    return f"{usd(even.gpu_hour_usd)} per GPU-hour (now {usd(even.paid_gpu_hour_usd)})"


def _even_utilisation(even: BreakEven, own: Option | None) -> str | None:
    if even.utilisation is None or not (own and own.fleet):
        return None
    if even.utilisation > 1:
        return "it loses even at full utilisation"
    even_at, now = (
        percent(share, 0) if share >= 0.01 else "under 1%"
        for share in (even.utilisation, own.fleet.utilisation)
    )
    return f"{even_at} utilisation (now {now})"


def _labelled(label: str, lines: Iterable[str]) -> Iterator[Note]:
    return ((label if not index else "", line) for index, line in enumerate(lines))


def _tags(decision: Decision) -> list[str]:
    groups = []
    for action, lead in (("move", "Move"), ("keep", "Keep"), ("undecided", "Undecided on")):
        if tags := [each for each in decision.tags if each.action == action]:
            more = f" and {len(tags) - 5} more" if len(tags) > 5 else ""
            # A move may be to another option than the one that the verdict is about.
            options = (decision.option(each.option) for each in tags if action == "move")
            ways = " or ".join(dict.fromkeys(clause(each.label) for each in options if each))
            where = f": {ways}" if ways else " on the API" * (action == "keep")
            groups.append(f"{lead} {', '.join(each.tag for each in tags[:5])}{more}{where}.")
    return [" ".join(groups)] if groups else []


def _conversations(decision: Decision) -> list[str]:
    shares = [
        f"{name} {percent(arm.conversations_accepted / arm.conversations)}"
        for name, arm in decision.arms.items()
        if 0 < arm.conversations < arm.tasks
    ]
    return [f"Conversations with every step accepted: {', '.join(shares)}."] if shares else []


def _labels(decision: Decision) -> Iterator[str]:
    for name, arm in decision.arms.items():
        if arm.judge and arm.judge.corrected and arm.difference:
            yield f"{name}: {points(arm.judge.corrected)} by people, {points(arm.difference)} by the checks."


def _canary(decision: Decision) -> Iterator[str]:
    for arm in decision.canary:
        if arm.difference:
            yield f"Feedback on {arm.endpoint} is {points(arm.difference)} against the API's."
