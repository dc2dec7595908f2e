"""Price a call that several models worked on, such as one with an advisor or a fallback model."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from models.economics.prices.billed_usage import STANDARD, BilledUsage
from models.economics.prices.price import EXACT, OTHER_MODEL_FACTOR, Cost, Price
from models.economics.prices.price_list import find_price


class Step(NamedTuple):
    """One model's share of a call."""

    usage: BilledUsage[int]
    model: str | None = None
    """None means the model that was asked for."""
    surely_billed: bool = True


def charge_steps(
    steps: Iterable[Step], call: BilledUsage[int], own: Price, listed: dict[str, Price], at_s: float
) -> Cost:
    """Price each step at its model's list price. A step whose model has none is only bounded."""
    low = nominal = high = own.per_request * own.paid_share
    for usage, model, surely_billed in steps:
        price = own if model is None else find_price(listed, model)
        factor = EXACT if price else OTHER_MODEL_FACTOR
        # A reply names one tier, and does not say whether the other models ran in it too.
        tiers = (call.billing_tier,) if model is None else (call.billing_tier, STANDARD)
        costs = [
            (price or own).charge(replace(usage, billing_tier=tier, region=call.region), at_s, requests=0)
            for tier in tiers
        ]
        low += min(each.low_usd for each in costs) * factor.low if surely_billed else 0
        nominal += costs[0].nominal_usd * factor.nominal
        high += max(each.high_usd for each in costs) * factor.high
    return Cost(low, nominal, high, ("other_model",) if low != high else ())
