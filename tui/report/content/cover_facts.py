"""The lines of page one that say what one experiment's purchase would change."""

from collections.abc import Iterator

from models.decision.results.decision import Decision
from models.decision.results.options import Option
from models.economics.bill import CAPITAL_LINES
from models.wording import counted, dollars
from tui.terminal.figures import percent, usd


def plan_facts(decision: Decision) -> Iterator[tuple[str, str]]:
    api, own, baseline = decision.option("api"), decision.headline, decision.arms.get(decision.baseline)
    bill = f", at {usd(api.monthly_usd)} a month" if api and api.monthly_usd is not None else ""
    steady = not decision.finance or len({round(each.api_only_usd) for each in decision.finance.years}) == 1
    mean = "" if steady else " on average over the term"
    yield "Today", f"{baseline.model if baseline else decision.baseline} on the API{bill}{mean}."
    if own is None or own.fleet is None:
        return
    setup = next(each.deployment for each in decision.deployments if each.name == own.deployment)
    vendor = f" from {own.quote}" if own.quote else " at list price"
    nodes = counted(own.fleet.nodes, f"{setup.system} node")
    yield "Instead", f"{setup.model} in {setup.dtype} on {nodes} ({own.fleet.gpus:,} GPUs){vendor}."
    yield "New bill", _new_bill(decision, own)
    yield "Left behind", _left_behind(decision, own)


def _new_bill(decision: Decision, own: Option) -> str:
    hardware_usd = sum(own.breakdown_usd.get(line, 0) for line in CAPITAL_LINES)
    text = f"{usd(own.monthly_usd)} a month"
    if decision.coverage and decision.coverage.staying:
        text += " for the requests that move"
    if decision.demand.fleet_share < 1:
        text += f" for {percent(decision.demand.fleet_share, 0)} of the fleet"
    if hardware_usd and decision.finance:
        years = decision.finance.inputs.term_years
        text += f", of which {usd(hardware_usd)} is the hardware, spread over {years:g} years"
    if saving := own.monthly_saving_usd:
        way = "less" if saving.value >= 0 else "more"
        text += f". That is {dollars(abs(saving.value), 3)} {way} than the API"
    return f"{text}."


def _left_behind(decision: Decision, own: Option) -> str:
    assert own.fleet
    parts = []
    if own.fleet.overflow_share > 5e-4:
        overflow_usd = usd(own.breakdown_usd.get("overflow"))
        parts.append(
            f"{percent(own.fleet.overflow_share)} of tasks, at peaks ({overflow_usd} of the new bill)"
        )
    if decision.coverage and (staying := decision.coverage.staying):
        kinds = staying[0].requests + " and others" * (len(staying) > 1)
        parts.append(
            f"untested {kinds} ({percent(sum(each.bill_share for each in staying))} of today's bill)"
        )
    if share := decision.demand.unmirrorable_share:
        parts.append(f"the {percent(share)} of requests that cannot move, which are in neither bill")
    return f"The API still serves {', and '.join(parts)}." if parts else "Nothing stays on the API."
