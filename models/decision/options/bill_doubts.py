"""What may be unknown about the API's cost for a request, and how far each unknown could move it."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from models.economics.arrivals import Tokens
from models.economics.prices.billed_usage import BilledUsage
from models.economics.prices.price import Cost, Price
from models.economics.steady import SteadyTraffic
from models.evidence.experiment import ArmCounts, Evidence, PairedSample, Traffic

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


def price_doubts(
    evidence: Evidence, baseline: str, price: Price, tokens: Tokens, pairs: PairedSample, source: Source
) -> Iterator[BillDoubt]:
    """List the unknown rates and counts that the cost rests on. `tokens` is the mean request."""
    traffic, sampled = evidence.traffic, evidence.arms.get(baseline, ArmCounts())
    cost = traffic.cost or price.charge(BilledUsage(tokens.input, tokens.output, tokens.cached))
    estimated = traffic.estimated_share
    if source == "sample":
        estimated = min(1, sampled.estimated_usage / max(1, sampled.tasks))
    # The emulator has no truer counts than its estimates, and its answers justify nothing anyway.
    estimated = 0 if sampled.emulated and source != "export" else estimated
    yield from filter(
        None, (_rate_doubt(baseline, cost), _estimate_doubt(baseline, price, tokens, estimated))
    )
    if traffic.cached_unknown:
        yield from _uncounted_cache_doubt(traffic, price, tokens, pairs)


def _rate_doubt(baseline: str, cost: Cost) -> BillDoubt | None:
    if not (cost.missing and cost.nominal_usd):
        return None
    keys = [f"`endpoints.{baseline}.price.{key}`" for key in cost.missing if key != "other_model"]
    steps = [f"Set {' and '.join(keys)} to what you pay."] if keys else []
    if "other_model" in cost.missing:
        steps.append(
            f"Some calls used a model with no price. Set the experiment's `match.models` to the model that "
            f"{baseline} is priced for, or give an invoice for days that the router metered."
        )
    low, high = max(LEAST_SHARE, cost.low_usd / cost.nominal_usd), cost.high_usd / cost.nominal_usd
    text = (
        f"The price of {baseline} lacks a rate that its calls need, so the bill may be {low:.0%} to "
        f"{high:.0%} of the figure shown."
    )
    return BillDoubt("unknown_rate", low, high, text, " ".join(steps))


def _estimate_doubt(baseline: str, price: Price, tokens: Tokens, share: float) -> BillDoubt | None:
    if not (share and (listed := price.cost_usd(tokens.input, tokens.output, tokens.cached))):
        return None
    # An API that reports no usage does not say how much it read from its cache either.
    cheapest = ESTIMATE_LOW * price.charge(BilledUsage(tokens.input, tokens.output, tokens.input)).low_usd
    costliest = price.cost_usd(tokens.input * ESTIMATE_HIGH_INPUT, tokens.output * ESTIMATE_HIGH_OUTPUT)
    low, high = (max(LEAST_SHARE, 1 + share * (usd / listed - 1)) for usd in (cheapest, costliest))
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
    sampled, listed = pairs.baseline_tokens, price.cost_usd(tokens.input, tokens.output, tokens.cached)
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


def short_meter_doubt(seen: SteadyTraffic, traffic: Traffic, price: Price | None) -> Iterator[BillDoubt]:
    """Under a week of calls is only a sample of their cost, and a few costly ones can carry its mean."""
    usd, requests = seen.arrivals.usd, seen.arrivals.requests
    assert usd is not None
    spread = float(np.linalg.norm(usd / usd.sum() - requests / requests.sum()))
    # A burst fills too few bins of time to show its spread, so that of the requests' own costs counts too.
    each_usd = np.array([price.cost_usd(*length) for length in traffic.lengths] if price else [])
    if each_usd.any():
        spread = max(spread, float(each_usd.std() / each_usd.mean() / np.sqrt(requests.sum())))
    error = 3 * spread
    if error > 0.01:
        yield BillDoubt(
            "short_meter",
            1 / (1 + error),
            1 + error,
            f"The cost of a request rests on only {requests.sum():,.0f} metered requests.",
            "Let the router meter a week of traffic, or give a usage export as `demand.file`.",
        )
