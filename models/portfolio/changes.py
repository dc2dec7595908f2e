"""What differs between an earlier decision and today's, and why."""

import datetime
from collections.abc import Iterator, Mapping

from models.decision.results.decision import Decision
from models.decision.results.options import Reason, Verdict
from models.frozen import Frozen
from models.portfolio.results import PortfolioDecision
from models.wording import about, dollars, points

AnyDecision = Decision | PortfolioDecision
_NOTHING = "none"
_OUTCOMES = {"pass": "settled a condition", "unsure": "raised a doubt", "fail": "made a condition fail"}


class Change(Frozen):
    what: str
    before: str
    after: str


class Changes(Frozen):
    since: datetime.datetime
    verdict_then: Verdict
    sentence: str
    figures: tuple[Change, ...]
    """The figures that differ, as they are shown."""
    settings: tuple[Change, ...]
    """The config's keys that differ from those of the last run before `since`."""
    causes: tuple[str, ...]


def changes_between(
    since: datetime.datetime,
    then: AnyDecision,
    reconfigured: AnyDecision,
    now: AnyDecision,
    settings: tuple[Change, ...],
) -> Changes:
    """Compare two decisions. `reconfigured` has the old evidence and today's config, to tell their effects
    apart."""
    figures = differences(dict(_facts(then)), dict(_facts(now)))
    before, after = (each.verdict.replace("_", " ") for each in (then, now))
    moved = f"is still {after}" if before == after else f"has gone from {before} to {after}"
    quiet = "" if figures else ", and none of its figures has changed"
    return Changes(
        since=since,
        verdict_then=then.verdict,
        sentence=f"Since {since:%Y-%m-%d %H:%M} UTC, the verdict {moved}{quiet}.",
        figures=figures,
        settings=settings,
        causes=(
            *_effects(then, reconfigured, "The changes to the config"),
            *_effects(reconfigured, now, "New evidence"),
        ),
    )


def differences(before: Mapping[str, str], after: Mapping[str, str]) -> tuple[Change, ...]:
    return tuple(
        Change(what=key, before=before.get(key, _NOTHING), after=after.get(key, _NOTHING))
        for key in {**after, **before}
        if before.get(key) != after.get(key)
    )


def _effects(before: AnyDecision, after: AnyDecision, cause: str) -> Iterator[str]:
    if before.verdict != after.verdict:
        yield f"{cause} made the verdict {after.verdict.replace('_', ' ')}."
    old_usd, new_usd = _saving_usd(before), _saving_usd(after)
    if old_usd is not None and new_usd is not None and dollars(old_usd, 3) != dollars(new_usd, 3):
        yield f"{cause} took the net saving a month from {dollars(old_usd, 3)} to {dollars(new_usd, 3)}."
    was, now = _by_topic(before.reasons), _by_topic(after.reasons)
    for topic, reason in now.items():
        if reason.status != (was[topic].status if topic in was else "pass"):
            yield f"{cause} {_OUTCOMES[reason.status]}. {reason.text}"
    for topic in (topic for topic, reason in was.items() if reason.status != "pass" and topic not in now):
        yield f"{cause} removed a doubt. It was: {was[topic].text}"
    if isinstance(before, PortfolioDecision) and isinstance(after, PortfolioDecision):
        for name, each in after.workloads.items():
            if each.action == "stay" and name in before.workloads and before.workloads[name].action != "stay":
                yield f"{cause} put {name} back on its API. {each.reason}"


def _by_topic(reasons: tuple[Reason, ...]) -> dict[str, Reason]:
    return {each.topic: each for each in reversed(reasons)}


def _saving_usd(decision: AnyDecision) -> float | None:
    plan = decision.leading if isinstance(decision, PortfolioDecision) else decision.headline
    return plan.monthly_saving_usd.value if plan and plan.monthly_saving_usd else None


def _facts(decision: AnyDecision) -> Iterator[tuple[str, str]]:
    yield "Verdict", decision.verdict.replace("_", " ")
    yield "Net saving a month", _usd(_saving_usd(decision))
    yield from (
        _bill_facts(decision) if isinstance(decision, PortfolioDecision) else _experiment_facts(decision)
    )


def _bill_facts(decision: PortfolioDecision) -> Iterator[tuple[str, str]]:
    yield "When", decision.timing.replace("_", " ")
    yield "API bill a month", _usd(decision.monthly_api_usd)
    plan = decision.leading
    yield "New bill a month", _usd(plan.monthly_usd)
    yield "Cash up front", _usd(plan.cash_committed_usd)
    fleets = {each.id: f"{each.tenure.replace('_', '-')} {each.system}" for each in plan.fleets}
    for name, each in plan.workloads.items():
        yield (
            f"{name}: action",
            f"move to {fleets.get(each.fleet or '', each.server)}" if each.server else "stay",
        )
        yield f"{name}: API bill", _usd(each.monthly_api_usd)
        for trial in each.candidates:
            yield f"{name}: samples of {trial.endpoint}", f"{trial.samples:,}"
            if trial.difference:
                yield f"{name}: quality of {trial.endpoint}", points(trial.difference)


def _experiment_facts(decision: Decision) -> Iterator[tuple[str, str]]:
    api, best, own = decision.option("api"), decision.option(decision.best_option), decision.headline
    volume = decision.demand.all_requests_per_day
    yield "Best option", best.label if best else "unknown"
    yield "API bill a month", _usd(api.monthly_api_usd if api else None)
    yield "Cash up front", _usd(own.cash_committed_usd if own else None)
    yield "Requests a day", "unknown" if volume is None else about(volume, 3)
    for name, arm in decision.arms.items():
        if arm.difference:
            yield f"Samples of {name}", f"{arm.clusters:,}"
            yield f"Quality of {name}", points(arm.difference)
    for each in decision.deployments:
        if each.requests_per_s:
            yield f"Requests a second on {each.name}", f"{about(each.requests_per_s.value, 3)} ({each.basis})"


def _usd(amount: float | None) -> str:
    return "unknown" if amount is None else dollars(amount, 3)
