"""What one experiment's purchase would change, in the lines that every view of it leads with."""

from collections.abc import Iterator
from itertools import pairwise

from models.catalogue.hardware import node_noun
from models.decision.figures.weighty import is_weighty, unsaid_cautions
from models.decision.results.decision import Decision
from models.decision.results.money import BreakEven, Sensitivity
from models.decision.results.options import Option
from models.decision.sensitivity.what_ifs import NODE_DOWN
from models.economics.bill import CAPITAL_LINES
from models.economics.cash import Purchase
from models.provenance import is_guess
from models.wording import clause, counted, dollars, listed, percent, rounded, short_model
from tui.terminal.figures import months, whole_usd

Note = tuple[str, str]

_STEADY = 0.005
_WORTH_SAYING = 0.1


def api_bill_usd(decision: Decision, option: Option | None = None) -> float | None:
    """Return the whole monthly bill if nothing moves, as a mean over an option's term or the headline's."""
    known = (each.monthly_api_usd for each in (option, decision.headline, decision.option("api")) if each)
    return next((usd for usd in known if usd is not None), None)


def new_bill_usd(decision: Decision, option: Option) -> float | None:
    """Return the whole monthly bill with an option, including the requests that it leaves on the API."""
    today_usd, saving = api_bill_usd(decision, option), option.monthly_saving_usd
    if option.kind == "api":
        return today_usd
    return today_usd - saving.value if today_usd is not None and saving else option.monthly_usd


def staying_usd(decision: Decision, option: Option) -> float:
    """Return what the requests that an option cannot take cost on the API."""
    if option.monthly_usd is None:
        return 0
    usd = (new_bill_usd(decision, option) or 0) - option.monthly_usd
    return usd if usd >= max(0.5, 1e-4 * (api_bill_usd(decision) or 0)) else 0


def break_even_volume(even: BreakEven) -> float | None:
    """Pick the one volume to show: that to which today's could fall, or to which it would have to rise.

    Each added node can make the costs cross again, so the first crossing may say little about today.
    """
    today = even.today_requests_per_day
    passed = [each for each in even.crossings if today and each.requests_per_day <= today]
    if not passed:
        return even.requests_per_day
    if passed[-1].cheaper_above:
        return passed[-1].requests_per_day
    return next((each.requests_per_day for each in even.crossings[len(passed) :]), None)


def flip_point(row: Sensitivity) -> float | None:
    """Round a volume as the break-even volume is rounded, so that the two read alike."""
    return row.flips_at and rounded(row.flips_at, 2 if row.unit == "requests a day" else 3)


def plan_facts(decision: Decision) -> Iterator[Note]:
    yield "Today", _today(decision)
    own, best = decision.headline, decision.option(decision.best_option)
    if own and own.fleet:
        verb = "buy" if own.fleet.nodes > own.fleet.owned_nodes else "use"
        yield verb.title() if decision.verdict == "justified" else f"If you {verb}", _hardware(decision, own)
        yield "New bill", _new_bill(decision, own)
        if decision.finance:
            yield "Cash", _cash(decision, own, decision.finance.purchase)
        yield "Left behind", _left_behind(decision, own)
    if best and best.kind != "api" and best is not own and (usd := new_bill_usd(decision, best)):
        proof = "" if best.verdict == "justified" else f" It is not proven: {clause(best.reasons[0].text)}."
        yield "Cheapest", f"{best.label}, for a bill of {whole_usd(usd)} a month.{proof}"


def saves_evenly(purchase: Purchase) -> bool:
    """Say whether the cash saved until the payback is also what is saved at the end of the term."""
    monthly_usd, (*_, before, after) = purchase.monthly_cash_saving_usd, purchase.cumulative_usd
    return not purchase.payback_months or abs(after - before - monthly_usd) <= _WORTH_SAYING * monthly_usd


def _up_front(purchase: Purchase) -> str:
    """Name what the cash holds besides the nodes, so that it adds up with their price."""
    installed = f", with {whole_usd(purchase.installation_usd)} for installation"
    return f"{whole_usd(purchase.cash_usd)} up front{installed * (purchase.installation_usd >= 1)}."


def purchase_words(purchase: Purchase, *, on_paper: bool = False) -> str:
    """Give the cash, the cash saved and the payback, which is the first divided by the second."""
    monthly_usd = purchase.monthly_cash_saving_usd
    saves = f"{'saves' if monthly_usd >= 0 else 'loses'} {dollars(abs(monthly_usd), 3)} a month in cash"
    later = f" Growth needs {whole_usd(purchase.later_cash_usd)} for more nodes later in the term."
    later *= bool(purchase.later_cash_usd)
    if not purchase.cash_usd:
        return f"Nothing has to be bought now, and the hardware {saves}.{later}"
    first_usd = [after - before for before, after in pairwise(purchase.cumulative_usd)][
        purchase.lead_time_months
    ]
    if purchase.payback_months and first_usd < 0:
        saves = (
            f"loses {dollars(-first_usd, 3)} a month at first, but {saves} on average until it is paid for"
        )
    elif not saves_evenly(purchase):
        saves += " on average until it is paid for"
    back = f"{'and' if on_paper else 'so it'} pays back {months(purchase.payback_months)} after delivery"
    if purchase.payback_months is None:
        back = f"{'but' if monthly_usd > 0 else 'so'} it does not pay back within the term"
    return f"{_up_front(purchase)} {'On paper it' if on_paper else 'The hardware'} {saves}, {back}.{later}"


def risks(decision: Decision, *, everything: bool = True) -> list[str]:
    """List what could make the verdict wrong and is not among its conditions, the weightiest first."""
    options = map(decision.option, (decision.headline_option, decision.best_option))
    chosen, unsaid = (
        {each.deployment for each in options if each},
        unsaid_cautions(decision.warnings, decision.reasons),
    )
    weighty = [each.text for each in unsaid if is_weighty(each, chosen)]
    minor = [each.text for each in unsaid if everything and not is_weighty(each, chosen)]
    return [*decision.reversals[:1], *_worse_futures(decision), *weighty, *decision.reversals[1:], *minor]


def _today(decision: Decision) -> str:
    baseline, mean_usd = decision.arms.get(decision.baseline), api_bill_usd(decision)
    model, today_usd = baseline.model if baseline else decision.baseline, decision.demand.monthly_api_usd
    if mean_usd is None:
        return f"{model} on the API. Its bill is not known yet."
    if today_usd is None or abs(today_usd - mean_usd) <= _STEADY * mean_usd:
        return f"{model} on the API, at {whole_usd(mean_usd)} a month."
    return (
        f"{model} on the API, at {whole_usd(today_usd)} a month. As volume and prices change, that becomes "
        f"{whole_usd(mean_usd)} on average over the term."
    )


def _hardware(decision: Decision, own: Option) -> str:
    assert own.fleet
    setup = next(each.deployment for each in decision.deployments if each.name == own.deployment)
    guessed = any(each.value == own.price_usd and is_guess(each.source) for each in decision.inputs)
    price = f"from {own.quote} at" if own.quote else f"at a {'guessed' if guessed else 'list'} price of"
    unit = node_noun(own.fleet.gpus // own.fleet.nodes)
    return (
        f"{counted(own.fleet.nodes, f'{setup.system} {unit}')} ({own.fleet.gpus:,} GPUs) {price} "
        f"{whole_usd(own.price_usd)} a {unit}, running {short_model(setup.model)} in {setup.dtype}."
    ) + _already_owned(own.fleet.nodes, own.fleet.owned_nodes)


def _already_owned(nodes: int, owned: int) -> str:
    if owned >= nodes:
        return f" You already own {'it' if nodes == 1 else 'them'}."
    return f" You already own {owned:,} of them, so {nodes - owned:,} must be bought." * bool(owned)


def _new_bill(decision: Decision, own: Option) -> str:
    text = f"{whole_usd(new_bill_usd(decision, own))} a month"
    if decision.demand.fleet_share < 1:
        text += f" with {percent(decision.demand.fleet_share)} of a shared fleet"
    purchase_usd = sum(own.breakdown_usd.get(line, 0) for line in CAPITAL_LINES)
    if purchase_usd and decision.finance:
        years = decision.finance.inputs.term_years
        text += f", of which {whole_usd(purchase_usd)} finances the purchase over {years:g} years"
    if (saving := own.monthly_saving_usd) is None:
        return f"{text}."
    value, low, high = (dollars(abs(each), 3) for each in (saving.value, saving.low, saving.high))
    if saving.low < 0 <= saving.high:
        ends = f"from losing {low} to saving {high}"
    else:
        ends = f"{low} to {high}" if saving.value >= 0 else f"{high} to {low}"
    net = "saving" if saving.value >= 0 else "premium" if decision.rules.api_excluded else "loss"
    that = "On paper, that" if decision.verdict == "not_justified" and saving.value >= 0 else "That"
    return f"{text}. {that} is a net {net} of {value}{f' ({ends})' * (low != high)}."


def _cash(decision: Decision, own: Option, purchase: Purchase) -> str:
    if decision.rules.api_excluded:
        return _up_front(purchase)
    refused = decision.verdict == "not_justified" and purchase.monthly_cash_saving_usd > 0
    shared = " These are the whole fleet's figures." * (decision.demand.fleet_share < 1)
    return purchase_words(purchase, on_paper=refused) + shared


def unused_words(unused_usd: float, *, avoidable: bool) -> str:
    """Say how much of the new bill is an API commitment, and whether the advised later order avoids it."""
    if unused_usd < 1:
        return ""
    waiting = " if you order today. Waiting avoids that" if avoidable else ""
    return f" The new bill includes {whole_usd(unused_usd)} of commitment that goes unused{waiting}."


def _left_behind(decision: Decision, own: Option) -> str:
    assert own.fleet
    parts = []
    if own.fleet.overflow_share > 5e-4:
        parts.append(f"the peaks ({percent(own.fleet.overflow_share)} of requests)")
    if staying := decision.coverage.staying if decision.coverage else ():
        kinds = staying[0].requests + " and others" * (len(staying) > 1)
        why = "untested " * all(each.cause != "worse" for each in staying)
        parts.append(f"{why}{kinds} ({percent(sum(each.task_share for each in staying))} of requests)")
    if share := decision.demand.unmirrorable_share:
        parts.append(f"requests that only it can answer ({percent(share)} of requests)")
    unused_usd = own.breakdown_usd.get("unused_commitment", 0)
    owed = unused_words(unused_usd, avoidable=bool(decision.wait_until))
    if not parts:
        return f"No request stays on the API.{owed}" if owed else "Nothing stays on the API."
    usd = staying_usd(decision, own) + own.breakdown_usd.get("overflow", 0)
    cost = f", for {whole_usd(usd)} of the new bill" if usd else ""
    return f"The API still serves {listed(parts)}{cost}.{owed}"


def _worse_futures(decision: Decision) -> list[str]:
    saving = decision.headline.monthly_saving_usd if decision.headline else None
    if decision.verdict == "not_justified" or decision.rules.api_excluded or not saving or saving.value <= 0:
        return []
    outcomes = [
        f"{'While' if each.name == NODE_DOWN else 'If'} "
        f"{each.name if each.name.startswith('API') else clause(each.name)}, owning "
        f"{'saves' if (usd := each.monthly_saving_usd) >= 0 else 'loses'} {dollars(abs(usd))} a month."
        for each in sorted(decision.scenarios, key=lambda each: each.monthly_saving_usd)[:2]
        if each.monthly_saving_usd < (1 - _WORTH_SAYING) * saving.value
    ]
    return [" ".join(outcomes)] if outcomes else []
