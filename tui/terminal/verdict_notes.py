"""A Decision's figures and findings as labelled lines, for the terminal and the dashboard."""

from collections.abc import Iterable, Iterator

from models.decision.results.decision import Decision
from models.decision.results.money import BreakEven
from models.decision.results.options import Option
from models.wording import about, capitalised, clause, listed, points
from models.wording import percent as whole_percent
from tui.terminal.figures import compact, percent, usd
from tui.terminal.summary import Note, break_even_volume

MOST_TAGS = 5
_VERIFIED = {
    "pass": "passed verification",
    "fail": "FAILED verification",
    "inconclusive": "is not verified yet",
}


def money(decision: Decision) -> Iterator[Note]:
    """Describe the break-even point and what has been saved and spent so far."""
    if even := decision.shown_break_even:
        yield "Break-even", " ".join(filter(None, (_even_volume(even), _even_fleet(even, decision.headline))))
    if done := decision.realised:
        predicted = f"against {usd(done.predicted_saving_usd)} predicted ({done.basis}), with {done.fleet}"
        text = f"Routing has saved {usd(done.saving_usd)} in {compact(done.hours)} hours, {predicted}."
        if done.fixed_usd is None:
            text = f"The saving is unknown: traffic was routed to {done.fleet}."
        yield "So far", text
    spend = decision.spend
    unknown = f", and {spend.unpriced_calls:,} calls of unknown cost" if spend.unpriced_calls else ""
    if spend.shadow_usd or spend.judge_usd or unknown:
        yield (
            "Trial cost",
            f"{usd(spend.shadow_usd)} in calls, {usd(spend.judge_usd)} for the judge{unknown}.",
        )


def findings(decision: Decision, *, everything: bool) -> Iterator[Note]:
    """Describe how more could move, which tags to move and what the fabric is worth."""
    yield from _labelled("Could move", _staying_requests(decision))
    yield from _labelled("By tag", [tag.sentence for tag in decision.tags] if everything else _tags(decision))
    worth = sorted(decision.fabric_worth, key=lambda each: each.kind != "scale_up")
    if not everything:
        # A fabric's worth matters only for the deployment in question, and only if its answers will do.
        own = decision.headline
        good = own and all(each.status != "fail" for each in own.reasons if each.topic == "quality")
        worth = [each for each in worth if own and good and each.deployment == own.deployment][:1]
    yield from _labelled("Fabric", [each.sentence for each in worth])
    yield from _labelled("Invoice", [decision.reconciliation.sentence] if decision.reconciliation else [])
    if everything:
        yield from _labelled("Scenarios", [f"{each.name}. {each.sentence}" for each in decision.scenarios])


def _staying_requests(decision: Decision) -> list[str]:
    return [
        f"{capitalised(each.requests)} stay on the API, at {usd(each.monthly_usd)} a month. {each.next_step}"
        for each in (decision.coverage.staying if decision.coverage else ())
    ]


def quality_notes(decision: Decision) -> Iterator[Note]:
    yield from _labelled("Agents", _conversations(decision))
    yield from _labelled("Labels", _labels(decision))
    yield from _labelled("Canary", _canary(decision))


def lateness(decision: Decision) -> Iterator[Note]:
    """Say how often the APIs were late. A trial node is nearly idle, so its lateness enters no cost."""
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


def _even_volume(even: BreakEven) -> str:
    volume, today = break_even_volume(even), even.today_requests_per_day
    if volume is None:
        return f"The API is cheaper at {'every' if even.requests_per_day is None else 'any higher'} volume."
    start = f"about {about(volume)} requests a day" if volume else "the first request"
    yours = f", and you have {about(today)}" if today else ""
    return f"For each accepted output, owning is cheaper than the API from {start}{yours}."


def _even_fleet(even: BreakEven, own: Option | None) -> str | None:
    if even.gpu_hour_usd is None or even.utilisation is None or not (own and own.fleet):
        return None
    if even.gpu_hour_usd <= 0:
        return "At today's volume it would lose even if the GPUs were free."
    price = f"{usd(even.gpu_hour_usd)} a GPU-hour (it costs {usd(even.paid_gpu_hour_usd)})"
    if even.utilisation > 1:
        return f"This fleet would lose even at full utilisation, and breaks even at {price}."
    used = f"{whole_percent(even.utilisation)} utilisation (it has {whole_percent(own.fleet.utilisation)})"
    return f"This fleet breaks even at {price}, or at {used}."


def _labelled(label: str, lines: Iterable[str]) -> Iterator[Note]:
    return ((label if not index else "", line) for index, line in enumerate(lines))


def _tags(decision: Decision) -> list[str]:
    """Say what to do with each tag, unless the verdict says the same of them all."""
    whole = {"justified": "move", "not_justified": "keep", "undecided": "undecided"}[decision.verdict]
    if all(each.action == whole for each in decision.tags):
        return []
    sentences = []
    for action in ("move", "keep", "undecided"):
        if not (tags := [each for each in decision.tags if each.action == action]):
            continue
        more = [f"{len(tags) - MOST_TAGS} more"] * (len(tags) > MOST_TAGS)
        named = f"requests tagged {listed([*(each.tag for each in tags[:MOST_TAGS]), *more])}"
        if action == "move":
            # A move may be to another option than the one that the verdict is about.
            options = (decision.option(each.option) for each in tags)
            ways = " or ".join(dict.fromkeys(clause(each.label) for each in options if each))
            sentences.append(f"For {named}, {ways}.")
        else:
            sentences.append(
                f"Keep {named} on the API." if action == "keep" else f"The {named} are undecided."
            )
    return [" ".join(sentences)]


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
            yield f"The application's feedback on {arm.endpoint} is {points(arm.difference)} against the API."
