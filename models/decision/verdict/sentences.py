"""Verdicts in plain words."""

import math

from models.decision.options.costed import CostedOption
from models.decision.results.money import BreakEven
from models.decision.results.options import Leaning
from models.decision.results.steps import NextStep, StepCommand, running
from models.decision.verdict.bills import (
    leaves_requests_behind,
    left_on_api_usd,
    movable_bill_share,
)
from models.decision.verdict.host_gaps import cheaper_hosts
from models.decision.verdict.leaning import FEWEST_CLUSTERS, leaning_of
from models.decision.verdict.option_verdict import OptionVerdict
from models.decision.verdict.ordering import FIGURES_ARE_FOR_TODAY, signing_step, wait_until
from models.decision.verdict.scope_gaps import requests_named
from models.economics.cash import cash_committed_usd
from models.provenance import is_guess, quote_advice
from models.wording import about, capitalised, clause, counted, dollars, percent, rounded, short_model

DOING = {"owned": "owning", "reserved": "reserving", "on_demand": "renting"}
_IF_JUDGE = ", if the judge is right"
_TOWARDS_A_HOST = "Undecided, but leaning towards a host"
UNDECIDED: dict[Leaning, str] = {
    "yes": "Undecided, but leaning yes",
    "no": "Undecided, but leaning no",
    "almost_surely_no": "Undecided, but almost surely no",
}


def figures(costed: CostedOption, left_usd: float = 0) -> str:
    """Say what an option would cost beside the API, with `left_usd` that stays there added to both."""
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
    costs, api_model = (
        f"{subject} would cost about {dollars(costing.usd + left_usd, 3)} {month}",
        _api_model(costed),
    )
    if costed.workload.scenario.rules.api_excluded:
        amount = dollars(abs(saving.value))
        than = f"a premium of {amount} over" if saving.value < 0 else f"{amount} less than"
        return f"{costs}, {than} the excluded {api_model}"
    spent = f"the {dollars(costing.api_usd + left_usd, 3)} " + (
        f"spent on {api_model}" if steady else f"that {api_model} would cost"
    )
    if saving.value >= 0:
        but = ", but more per accepted output" if ratio and ratio.value > 1 else ""
        but = but if costed.pairs.sums.candidate_accepted else ", but give no accepted answer"
        return f"{costs} in place of {spent}{but}"
    but = ", but less per accepted output" if ratio and ratio.value < 1 else ""
    return f"{costs}, which is more than {spent}{but}"


def whole_bills(costed: CostedOption) -> str:
    """Give the figures of a headline, which are the whole bills that stand below it."""
    return figures(costed, left_on_api_usd(costed))


def option_sentence(option_verdict: OptionVerdict) -> str:
    said = capitalised(figures(option_verdict.costed))
    if option_verdict.verdict == "justified":
        return f"{said}."
    return f"{said}. {option_verdict.reasons[0].text}"


def headline_sentence(
    option_verdict: OptionVerdict, best: OptionVerdict | None, break_even: BreakEven | None, *, judged: bool
) -> str:
    costed, caveat = option_verdict.costed, _IF_JUDGE if judged else ""
    if option_verdict.verdict == "justified":
        wait = f", but wait until {day} to order" if (day := wait_until(costed)) else ""
        today = f" {FIGURES_ARE_FOR_TODAY}" if day else ""
        return f"Justified{caveat}{wait}: {whole_bills(costed)}.{_limits(costed)}{today}"
    if option_verdict.verdict == "not_justified":
        limits = _limits(costed) if option_verdict.reasons[0].topic == "cost" else ""
        return (
            f"Not justified{caveat}: {_refusal(option_verdict)}.{limits} {capitalised(_best(costed, best))}."
        )
    said, leaning = whole_bills(costed), leaning_of(option_verdict)
    if costed.costing is None and break_even:
        said = _pays_from(break_even.of_all_requests.requests_per_day)
    if costed.pairs.scope.is_empty:
        said += " if its quality held"
    leads = best and best.costed is costed
    ranked = costed.costing and (best or costed.ratio)
    other = f" So far, {_best(costed, best)}." if ranked and not leads else ""
    worse = costed.pairs.difference(costed.alpha)
    if leaning and worse and worse.value < -costed.workload.scenario.rules.quality_margin:
        said += f", and so far its answers are accepted {-worse.value * 100:.1f} points less often"
    lead = UNDECIDED[leaning] if leaning else _without_a_leaning(option_verdict)
    if lead == _TOWARDS_A_HOST and (hosts := cheaper_hosts(costed)):
        host, less_usd = next(iter(hosts.items()))
        other = f" The host {host}, which is untried, would cost about {dollars(less_usd)} a month less."
    return f"{lead}: {said}{caveat}.{_limits(costed)}{other}"


def _without_a_leaning(option_verdict: OptionVerdict) -> str:
    """Say why the evidence points neither to buying nor away from it."""
    topics = {each.topic for each in option_verdict.reasons if each.status != "pass"}
    if "emulated" in topics:
        return "Undecided, since emulated figures count neither way"
    if option_verdict.costed.pairs.sums.clusters < FEWEST_CLUSTERS:
        return "Undecided, and too early to lean either way"
    if topics & {"hosted", "rival"} and option_verdict.status("cost") == "pass":
        return _TOWARDS_A_HOST if "hosted" in topics else "Undecided, but leaning towards leaving the API"
    return "Undecided, and it could go either way"


def _limits(costed: CostedOption) -> str:
    """Say what part of the bill the figures cover, and whether they rest on a replay or a guessed price."""
    workload, scope, said = costed.workload, costed.pairs.scope, ""
    if leaves_requests_behind(costed):
        movable = movable_bill_share(workload)
        costliest = next((each for each in scope.left_behind if each.usd_share > 1 - movable), None)
        rest = requests_named(costliest) if costliest else "requests that only the API can answer"
        part = f"{percent(1 - movable * scope.usd_share)} of today's bill"
        said = f" {capitalised(part)} stays on the API, mainly for {rest}."
        if left_usd := left_on_api_usd(costed):
            said = f" Both include {dollars(left_usd, 3)} that stays on the API ({part}), mainly for {rest}."
    if scope.from_sample and workload.evidence.replayed_tasks and costed.saving:
        said += " It assumes that your traffic is like the replayed file."
    if costed.offer and costed.costing and is_guess(costed.offer.source):
        said += f" {quote_advice(costed.offer.system)}"
    return said


def _pays_from(requests_per_day: float | None) -> str:
    if requests_per_day is None:
        return "owning would not pay at any volume"
    start = f"about {about(requests_per_day)} requests a day" if requests_per_day else "the first request"
    return f"owning would pay from {start}"


def next_step(option_verdict: OptionVerdict, break_even: BreakEven | None = None) -> NextStep:
    costed, rules = option_verdict.costed, option_verdict.costed.workload.scenario.rules
    if option_verdict.verdict == "justified":
        if costed.offer and costed.costing and cash_committed_usd(costed.costing):
            return signing_step(costed.offer.system, costed.offer.quote, wait_until(costed))
        text = "Move a share of the traffic with a canary, and watch the application's feedback."
        return running("serve", text)
    first = next(reason for reason in option_verdict.reasons if reason.next_step)
    if first.topic == "cost" and first.status == "fail" and break_even and not rules.required_saving:
        even = break_even.of_all_requests
        today = even.today_requests_per_day or 0
        ahead = [each for each in even.crossings if each.cheaper_above and each.requests_per_day > today]
        if ahead:
            volume = rounded(ahead[0].requests_per_day, 2)
            text = f"Do not buy yet: look again at about {about(volume)} requests a day."
            return NextStep(text, StepCommand(run="try_volume", requests_per_day=volume))
    return first.step


def _subject(costed: CostedOption) -> str:
    capacity, offer, scenario = costed.capacity, costed.offer, costed.workload.scenario
    if capacity is None or offer is None:
        return f"using {_open_model(costed)} on {costed.arm}"
    unit = f"{offer.system} {'rack' if offer.is_rack else 'node'}"
    fleet = costed.costing.fleet if costed.costing else None
    most = "up to " if offer.tenure == "on_demand" and fleet and fleet.nodes > 1 else ""
    size = f"{most}{counted(fleet.nodes, unit)}" if fleet else f"{unit}s"
    last = costed.costing.years[-1].fleet if costed.costing else None
    growing = f" (growing to {last.nodes:,})" if fleet and last and last.nodes > fleet.nodes else ""
    quote = f" from {offer.quote}" if offer.quote else ""
    alike = sum(
        (each.system, each.model) == (offer.system, capacity.replica.deployment.model)
        for each in scenario.deployments.values()
    )
    which = f" (the deployment {capacity.name})" if alike > 1 else ""
    overflow = ""
    if costed.overflow and fleet and fleet.overflow_share >= 0.005:
        overflow = f", with {percent(fleet.overflow_share)} of requests overflowing to the API,"
    return f"{DOING[offer.tenure]} {size}{growing}{quote} to run {_open_model(costed)}{which}{overflow}"


def _open_model(costed: CostedOption) -> str:
    model = costed.capacity.replica.deployment.model if costed.capacity else None
    return short_model(model or costed.workload.scenario.weights_of(costed.arm))


def _api_model(costed: CostedOption) -> str:
    scenario = costed.workload.scenario
    return scenario.endpoints[scenario.baseline].model


def _refusal(option_verdict: OptionVerdict) -> str:
    first, costed = option_verdict.reasons[0], option_verdict.costed
    if first.topic == "cost" and costed.ratio and costed.saving and costed.saving.value < 0:
        return whole_bills(costed)
    if first.topic == "cost" and costed.ratio and costed.saving:
        required = costed.workload.scenario.rules.required_saving
        short = f", short of the required {required:.0%}" if costed.ratio.value <= 1 else ""
        return whole_bills(costed) + short
    if first.topic == "quality" and (difference := costed.pairs.difference(costed.alpha)):
        cheaper = ", although it is cheaper" if option_verdict.status("cost") == "pass" else ""
        worse = f"{-difference.value * 100:.1f} points less often than those of {_api_model(costed)}"
        return f"the answers of {_open_model(costed)} are accepted {worse}{cheaper}"
    if first.topic == "rival":
        return f"owning is not the cheapest way to run {_open_model(costed)}"
    return clause(first.text.partition(": ")[0])


def _best(costed: CostedOption, best: OptionVerdict | None) -> str:
    if best is not None:
        return f"the best option {'is' if best.verdict == 'justified' else 'may be'} to {best.costed.label}"
    if costed.workload.scenario.rules.api_excluded:
        return "no option that is allowed will do"
    return "the best option is to stay on the API"
