"""What the API charges for a workload: counted where it can be, with a range for what is unknown."""

import math
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Literal

from models.decision.options.bill_doubts import BillDoubt, Source, price_doubts, short_meter_doubt
from models.economics.arrivals import DAY_S, HOUR_S, Tokens
from models.economics.costs import Invoice
from models.economics.demand import Demand
from models.economics.ownership import HOURS_PER_MONTH
from models.economics.price_over_time import time_of_day_factor
from models.economics.prices.price import Price
from models.economics.shape import hourly_loads
from models.economics.steady import SteadyTraffic, steady_traffic
from models.evidence.experiment import Evidence, PairedSample, Traffic
from models.evidence.scenario import Scenario
from models.evidence.tolerances import INVOICE_WITHIN, VOLUME_WITHIN
from models.wording import about, dollars

DAYS_PER_MONTH = HOURS_PER_MONTH / 24
BATCH_DEADLINE_HOURS = 24
USUAL_BATCH_SHARE = 0.5


@dataclass(frozen=True)
class ApiBill:
    """The API's cost for one request, and the volume that it is multiplied by."""

    usd_per_task: float | None
    """The mean over the requests that can be mirrored, with their retries. None if it is unknown."""
    source: Source
    demand: Demand
    """The config's demand. Its `requests_per_day` is the volume in force, or None for the traffic's own."""
    doubts: tuple[BillDoubt, ...] = ()
    total_from: Literal["config", "invoice"] | None = None
    """Where the monthly total comes from, if the volume was derived from one."""
    notes: tuple[tuple[str, str], ...] = ()
    """A code and a sentence for each correction that was made."""
    clash: str | None = None
    """A sentence, if the demand in force is far kinder to a fleet than the one that was counted."""

    @property
    def counted(self) -> bool:
        """Whether the bill comes from a count of dollars, and not from the paired sample."""
        return self.source != "sample" or self.total_from is not None

    def at(self, end: int) -> tuple[float, float]:
        """The factors on the cost of a task and on the volume, at the low (-1) or high (1) end of the doubts.

        Where the total is known, cheaper tasks mean more of them.
        """
        factors = [((doubt.low, 1, doubt.high)[end + 1], doubt.alters_total) for doubt in self.doubts]
        recount = math.prod(factor for factor, alters in factors if self.total_from and not alters)
        return math.prod(factor for factor, _ in factors), 1 / recount


def count_bill(evidence: Evidence, scenario: Scenario, pairs: PairedSample, tokens: Tokens | None) -> ApiBill:
    """Work out the bill. `pairs` is the fullest sample, and `tokens` the demand's mean request."""
    traffic, price = evidence.traffic, scenario.endpoints[scenario.baseline].price
    seen = steady_traffic(traffic.arrivals) if traffic.arrivals and traffic.arrivals.requests.any() else None
    usd, source = _usd_per_task(traffic, seen, pairs, price)
    doubts: tuple[BillDoubt, ...] = ()
    if usd and price and tokens:
        doubts = tuple(price_doubts(evidence, scenario.baseline, price, tokens, pairs, source))
    if usd and seen and source == "meter" and not seen.has_a_week:
        doubts += tuple(short_meter_doubt(seen, traffic, price))
    bill = ApiBill(usd, source, scenario.demand or Demand(), doubts)
    bill = _scaled_to_invoice(bill, evidence, scenario.costs.invoice)
    bill = _with_peak(_with_volume(bill, evidence, scenario, seen), scenario, seen)
    bill = _bounded_by_invoice(bill, evidence, scenario, seen)
    return _at_batch_price(bill, scenario, tokens)


def list_cost_usd(price: Price, tokens: Tokens) -> float:
    """Return the list price of the mean request."""
    mean = tokens.per_request()
    return price.cost_usd(mean.input, mean.output, mean.cached)


def usd_per_request(price: Price, traffic: Traffic) -> float:
    """Return the mean request's list price, at the rates that its long prompts and its hours pay."""
    usd = list_cost_usd(price, traffic.tokens) * time_of_day_factor(price, traffic.tokens, traffic.arrivals)
    if not traffic.lengths:
        return usd
    each = fmean(price.cost_usd(*length) for length in traffic.lengths)
    of_mean = price.cost_usd(*map(fmean, zip(*traffic.lengths, strict=True)))
    return usd * (each / of_mean if of_mean else 1)


def _usd_per_task(
    traffic: Traffic,
    seen: SteadyTraffic | None,
    pairs: PairedSample,
    price: Price | None,
) -> tuple[float | None, Source]:
    sampled = pairs.sums.mean("baseline_usd", per="baseline_priced")
    if seen and seen.arrivals.usd is not None:
        return seen.per_s(seen.arrivals.usd) / seen.requests_per_s, "export" if traffic.file else "meter"
    if price and traffic.tokens.requests and traffic.file:
        return usd_per_request(price, traffic), "export"
    if price and traffic.tokens.requests and sampled:
        replayed = list_cost_usd(price, pairs.baseline_tokens) if pairs.baseline_tokens.requests else 0
        sampled *= list_cost_usd(price, traffic.tokens) / replayed if replayed else 1
    return sampled, "sample"


def monthly_usd_of(invoice: Invoice) -> float:
    return invoice.total_usd / invoice.days * DAYS_PER_MONTH


def _meter_spans(evidence: Evidence, invoice: Invoice) -> bool:
    return evidence.spend.invoice_days_metered >= invoice.days


def _scaled_to_invoice(bill: ApiBill, evidence: Evidence, invoice: Invoice | None) -> ApiBill:
    """Scale the cost down where more was metered than invoiced, since the configured price is then too high.

    It is never scaled up, because an invoice also holds calls that nothing here has seen or tested.
    """
    metered_usd = evidence.spend.invoice_period_usd
    if not (invoice and metered_usd and bill.usd_per_task):
        return bill
    share = invoice.total_usd / metered_usd
    if share <= 1 + INVOICE_WITHIN and _meter_spans(evidence, invoice):
        bill = replace(bill, doubts=())
    if share >= 1 - INVOICE_WITHIN or not bill.usd_per_task:
        return bill
    text = f"The API's cost is scaled to the invoice, which is {share:.0%} of what was metered on its days."
    return replace(bill, usd_per_task=bill.usd_per_task * share, notes=(*bill.notes, ("invoice", text)))


def _with_volume(
    bill: ApiBill, evidence: Evidence, scenario: Scenario, seen: SteadyTraffic | None
) -> ApiBill:
    """Choose between the declared volume, the declared bill and the counted traffic."""
    demand = bill.demand
    what_ifs = _what_ifs(scenario)
    if demand.monthly_spend_usd and bill.usd_per_task and "requests_per_day" not in what_ifs:
        bought = _requests_per_day(bill, evidence, demand.monthly_spend_usd)
        if "monthly_spend_usd" in what_ifs or bought < (demand.requests_per_day or math.inf):
            bill = replace(_at_volume(bill, bought), total_from="config")
    declared = bill.demand.requests_per_day
    if not (declared and seen and seen.has_a_week):
        return bill
    file = evidence.traffic.file
    counted = seen.requests_per_s * DAY_S / (1 if file else 1 - evidence.spend.unmirrorable_share or 1)
    text = (
        f"The declared demand comes to {about(declared)} requests a day, but "
        f"{f'{file} holds' if file else 'the router metered'} {about(counted)} a day "
        f"over {seen.days_seen:.0f} days."
    )
    if (file and not bill.total_from) or has_what_if_volume(scenario):
        return replace(bill, clash=text if declared > VOLUME_WITHIN * counted else None)
    notes = bill.notes
    if not counted / VOLUME_WITHIN <= declared <= counted * VOLUME_WITHIN:
        advice = "" if file else " If the router sees only part of it, give a usage export as `demand.file`."
        notes += (("declared_volume", f"{text} The counted traffic is used.{advice}"),)
    return replace(_at_volume(bill, None), total_from=None, notes=notes)


def _with_peak(bill: ApiBill, scenario: Scenario, seen: SteadyTraffic | None) -> ApiBill:
    """Drop a declared peak that a week of traffic has clearly exceeded, or the fleet would be too small."""
    declared = bill.demand.peak_to_mean
    if not (declared and seen and seen.has_a_week) or seen.arrivals.bin_s > HOUR_S:
        return bill
    peak = float(hourly_loads(seen.arrivals, declared).max())
    chance = 4 * math.sqrt(declared / (seen.requests_per_s * HOUR_S))
    if peak <= VOLUME_WITHIN * declared + chance:
        return bill
    text = f"The declared peak is {declared:g} times the mean, but an hour of {about(peak)} times was seen."
    if "peak_to_mean" in _what_ifs(scenario):
        return replace(bill, clash=bill.clash or text)
    notes = (*bill.notes, ("declared_peak", f"{text} The fleet is sized for what was seen."))
    return replace(bill, demand=bill.demand.model_copy(update={"peak_to_mean": None}), notes=notes)


def _what_ifs(scenario: Scenario) -> set[str]:
    """The last part of each key that this run overrides, except those of other experiments."""
    keys = ([part.strip("\"' ") for part in each.partition("=")[0].split(".")] for each in scenario.overrides)
    return {key[-1] for key in keys if key[0] != "experiments" or key[1:2] == [scenario.experiment]}


def has_what_if_volume(scenario: Scenario) -> bool:
    return bool(_what_ifs(scenario) & {"requests_per_day", "monthly_spend_usd"})


def _bounded_by_invoice(
    bill: ApiBill, evidence: Evidence, scenario: Scenario, seen: SteadyTraffic | None
) -> ApiBill:
    """Hold the monthly bill against an invoice for days that the meter did not see, or take it from one."""
    invoice = scenario.costs.invoice
    per_day = bill.demand.requests_per_day or (seen.requests_per_s * DAY_S if seen else None)
    if not (invoice and bill.usd_per_task and (per_day or not scenario.invoice_is_shared)):
        return bill
    monthly_usd = monthly_usd_of(invoice)
    if not per_day:
        text = f"No demand is declared, so the whole invoice, {dollars(monthly_usd)} a month, stands for it."
        bill = _at_volume(bill, _requests_per_day(bill, evidence, monthly_usd))
        return replace(bill, total_from="invoice", notes=(*bill.notes, ("invoice", text)))
    counted = bool(seen and seen.has_a_week)
    # The invoice also bills the other experiments, and the requests that matched none.
    own_usd = (
        monthly_usd * (evidence.traffic.invoice_share if counted else 1) * scenario.claimable_invoice_share
    )
    share = _requests_per_day(bill, evidence, own_usd) / per_day
    metered_whole = seen and counted and not seen.gap_hours and not evidence.traffic.file
    if share >= 1 - INVOICE_WITHIN or (metered_whole and _meter_spans(evidence, invoice)):
        return bill
    whose = "the" if own_usd == monthly_usd else "its part of the"
    text = (
        f"The {'metered traffic' if counted else 'demand'} comes to {dollars(own_usd / share)} a month, "
        f"but {whose} invoice for {invoice.start} to {invoice.end} comes to {dollars(own_usd)} a month."
    )
    if not counted and has_what_if_volume(scenario):
        return replace(bill, clash=bill.clash or (text if share < 1 / VOLUME_WITHIN else None))
    if not counted:
        notes = (*bill.notes, ("invoice", f"{text} The invoice is used."))
        return replace(_at_volume(bill, per_day * share), total_from="invoice", notes=notes)
    step = "Correct the API's price, or give an invoice for days on which the router metered all the traffic."
    return replace(bill, doubts=(*bill.doubts, BillDoubt("invoice", share, 1, text, step, alters_total=True)))


def _at_batch_price(bill: ApiBill, scenario: Scenario, tokens: Tokens | None) -> ApiBill:
    """Price work that can wait a day at the batch API, which is the cheapest way to stay on the API."""
    price = scenario.endpoints[scenario.baseline].price
    waits = (bill.demand.deadline_hours or 0) >= BATCH_DEADLINE_HOURS
    if not (waits and price and tokens and bill.usd_per_task):
        return bill
    if batched := price.in_tier("batch", scenario.today):
        usd = list_cost_usd(batched, tokens)
        if usd >= bill.usd_per_task * (1 - 1e-6):
            return bill
        text = f"The work can wait a day, so {scenario.baseline} is costed at its batch price."
        return replace(bill, usd_per_task=usd, notes=(*bill.notes, ("batch_price", text)))
    if "batch_discount" in price.model_fields_set:
        return bill
    step = f"Set `endpoints.{scenario.baseline}.price.batch_discount`, to 0 if you cannot use a batch API."
    if bill.total_from:
        # A monthly total is taken to be paid at the configured price, so a discount alone would add volume.
        step += (
            " If you can and do not yet, also lower `demand.monthly_spend_usd` to what you would then pay."
        )
    doubt = BillDoubt(
        "batch_price",
        min(1, USUAL_BATCH_SHARE * list_cost_usd(price, tokens) / bill.usd_per_task),
        1,
        "The work can wait a day, and batch APIs usually charge half as much for such work.",
        step,
        alters_total=True,
    )
    return replace(bill, doubts=(*bill.doubts, doubt))


def _requests_per_day(bill: ApiBill, evidence: Evidence, monthly_usd: float) -> float:
    """The requests of every kind that a monthly bill pays for."""
    spend, usd = evidence.spend, bill.usd_per_task or 0
    mean_usd = usd * (1 - spend.unmirrorable_share) + (spend.unmirrorable_usd or 0) / max(1, spend.tasks)
    return monthly_usd / DAYS_PER_MONTH / (mean_usd or usd)


def _at_volume(bill: ApiBill, requests_per_day: float | None) -> ApiBill:
    return replace(bill, demand=bill.demand.model_copy(update={"requests_per_day": requests_per_day}))
