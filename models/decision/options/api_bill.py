"""What the API charges for a workload: counted where it can be, with a range for what is unknown."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Literal, NamedTuple

import numpy as np

from models.economics.arrivals import DAY_S, Tokens
from models.economics.billed_usage import BilledUsage
from models.economics.costs import Invoice
from models.economics.demand import Demand
from models.economics.ownership import HOURS_PER_MONTH
from models.economics.price import Cost, Price
from models.economics.price_over_time import time_of_day_factor
from models.economics.steady import SteadyTraffic, steady_traffic
from models.evidence.experiment import ArmCounts, Evidence, PairedSample, Traffic
from models.evidence.scenario import Scenario
from models.evidence.tolerances import INVOICE_WITHIN, VOLUME_WITHIN
from models.wording import about, dollars

DAYS_PER_MONTH = HOURS_PER_MONTH / 24
BATCH_DEADLINE_HOURS = 24
USUAL_BATCH_SHARE = 0.5
LEAST_SHARE = 0.01
"""The floor of a range's low end, which keeps the ratio to the API's cost finite."""
ESTIMATE_LOW, ESTIMATE_HIGH_INPUT, ESTIMATE_HIGH_OUTPUT = 0.5, 3, 10
"""True counts over those estimated from the text, which misses images and hidden reasoning."""

Source = Literal["meter", "export", "sample"]


class BillDoubt(NamedTuple):
    """Something unknown about the API's cost, and the factors by which it may lower and raise that cost."""

    code: str
    low: float
    high: float
    text: str
    next_step: str
    alters_total: bool = False
    """Whether it also applies to a bill that is known in dollars."""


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
    """A sentence, if the volume in force is well above the one that was counted."""

    @property
    def counted(self) -> bool:
        """Whether the bill comes from a count of dollars, and not from the paired sample."""
        return self.source != "sample" or self.total_from is not None

    @property
    def low(self) -> float:
        return self.at(-1)[0]

    @property
    def high(self) -> float:
        return self.at(1)[0]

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
    bill = ApiBill(usd, source, scenario.demand or Demand())
    if usd and price and tokens:
        cost = traffic.cost if source == "meter" else None
        cost = cost or price.charge(BilledUsage(tokens.input, tokens.output, tokens.cached))
        share = traffic.estimated_share if source != "sample" else _estimated_share(evidence, scenario)
        doubts = (
            _rate_doubt(scenario.baseline, cost),
            _estimate_doubt(scenario.baseline, price, tokens, share),
        )
        bill = replace(bill, doubts=tuple(filter(None, doubts)))
    if price and tokens and traffic.cached_unknown:
        bill = replace(bill, doubts=(*bill.doubts, *_uncounted_cache_doubt(traffic, price, tokens, pairs)))
    if usd and seen and source == "meter" and not seen.has_a_week:
        bill = replace(bill, doubts=(*bill.doubts, *_short_meter_doubt(seen)))
    bill = _scaled_to_invoice(bill, evidence, scenario.costs.invoice)
    bill = _with_volume(bill, evidence, scenario, seen)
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


def _estimated_share(evidence: Evidence, scenario: Scenario) -> float:
    counts = evidence.arms.get(scenario.baseline, ArmCounts())
    return min(1, counts.estimated_usage / max(1, counts.tasks))


def _rate_doubt(baseline: str, cost: Cost) -> BillDoubt | None:
    if not (cost.missing and cost.nominal_usd):
        return None
    keys = [f"`endpoints.{baseline}.price.{key}`" for key in cost.missing if key != "other_model"]
    steps = [f"Set {' and '.join(keys)} to what you pay."] if keys else []
    if "other_model" in cost.missing:
        steps.append(f"Set the experiment's `match.models` to the model that {baseline} is priced for.")
    low, high = max(LEAST_SHARE, cost.low_usd / cost.nominal_usd), cost.high_usd / cost.nominal_usd
    text = (
        f"The price of {baseline} lacks a rate that its calls need, so the bill may be {low:.0%} to "
        f"{high:.0%} of the figure shown."
    )
    return BillDoubt("unknown_rate", low, high, text, " ".join(steps))


def _estimate_doubt(baseline: str, price: Price, tokens: Tokens, share: float) -> BillDoubt | None:
    if not (share and (listed := list_cost_usd(price, tokens))):
        return None
    # An API that reports no usage does not say how much it read from its cache either.
    cheapest = ESTIMATE_LOW * price.charge(BilledUsage(tokens.input, tokens.output, tokens.input)).low_usd
    dearest = price.cost_usd(tokens.input * ESTIMATE_HIGH_INPUT, tokens.output * ESTIMATE_HIGH_OUTPUT)
    low, high = (max(LEAST_SHARE, 1 + share * (usd / listed - 1)) for usd in (cheapest, dearest))
    text = (
        f"{baseline} reported no usage on {share:.0%} of its calls, so the bill may be {low:.0%} to "
        f"{high:.0%} of the figure shown."
    )
    step = f"Have {baseline} report usage (`breakeven check` says how), or give an export as `demand.file`."
    return BillDoubt("estimated_usage", low, high, text, step)


def _uncounted_cache_doubt(
    traffic: Traffic, price: Price, tokens: Tokens, pairs: PairedSample
) -> Iterator[BillDoubt]:
    """A file with no count of cached tokens may hide as many as the paired sample had."""
    sampled, listed = pairs.baseline_tokens, list_cost_usd(price, tokens)
    if sampled.cached and listed:
        share = sampled.cached / sampled.input
        low_usd = price.charge(BilledUsage(tokens.input, tokens.output, tokens.input * share)).low_usd
        yield BillDoubt(
            "unknown_cache",
            max(LEAST_SHARE, low_usd / listed),
            1,
            f"{traffic.file} does not count cached tokens, which were {share:.0%} of the sample's input.",
            "Export the usage again, with its cached tokens.",
        )


def _short_meter_doubt(seen: SteadyTraffic) -> Iterator[BillDoubt]:
    """Under a week of calls is only a sample of their cost, and a few dear ones can carry its mean."""
    usd, requests = seen.arrivals.usd, seen.arrivals.requests
    assert usd is not None
    error = 3 * float(np.linalg.norm(usd / usd.sum() - requests / requests.sum()))
    if error > 0.01:
        yield BillDoubt(
            "short_meter",
            1 / (1 + error),
            1 + error,
            f"The cost of a request rests on only {requests.sum():,.0f} metered requests.",
            "Let the router meter a week of traffic, or give a usage export as `demand.file`.",
        )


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
    what_ifs = {each.partition("=")[0].strip().rpartition(".")[2] for each in scenario.overrides}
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
    if (file and not bill.total_from) or what_ifs & {"requests_per_day", "monthly_spend_usd"}:
        return replace(bill, clash=text if declared > VOLUME_WITHIN * counted else None)
    notes = bill.notes
    if not counted / VOLUME_WITHIN <= declared <= counted * VOLUME_WITHIN:
        advice = "" if file else " If the router sees only part of it, give a usage export as `demand.file`."
        notes += (("declared_volume", f"{text} The counted traffic is used.{advice}"),)
    return replace(_at_volume(bill, None), total_from=None, notes=notes)


def _bounded_by_invoice(
    bill: ApiBill, evidence: Evidence, scenario: Scenario, seen: SteadyTraffic | None
) -> ApiBill:
    """Hold the monthly bill against an invoice for days that the meter did not see, or take it from one."""
    invoice = scenario.costs.invoice
    per_day = bill.demand.requests_per_day or (seen.requests_per_s * DAY_S if seen else None)
    if not (invoice and bill.usd_per_task and (per_day or not scenario.invoice_is_shared)):
        return bill
    monthly_usd = invoice.total_usd / invoice.days * DAYS_PER_MONTH
    if not per_day:
        text = f"No demand is declared, so the whole invoice, {dollars(monthly_usd)} a month, stands for it."
        bill = _at_volume(bill, _requests_per_day(bill, evidence, monthly_usd))
        return replace(bill, total_from="invoice", notes=(*bill.notes, ("invoice", text)))
    share = _requests_per_day(bill, evidence, monthly_usd) / per_day
    counted = bool(seen and seen.has_a_week)
    if share >= 1 - INVOICE_WITHIN or (counted and _meter_spans(evidence, invoice)):
        return bill
    text = (
        f"The demand comes to {dollars(monthly_usd / share)} a month, but the invoice for {invoice.start} "
        f"to {invoice.end} comes to {dollars(monthly_usd)} a month."
    )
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
    doubt = BillDoubt(
        "batch_price",
        min(1, USUAL_BATCH_SHARE * list_cost_usd(price, tokens) / bill.usd_per_task),
        1,
        "The work can wait a day, and batch APIs usually charge half as much for such work.",
        f"Set `endpoints.{scenario.baseline}.price.batch_discount`, to 0 if you cannot use a batch API.",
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
