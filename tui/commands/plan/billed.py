"""The traffic of a plan when it comes from a bill, with each line at its own price."""

import datetime
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from models.decision.options.api_bill import DAYS_PER_MONTH
from models.economics.arrivals import HOUR_S, Tokens
from models.economics.prices.price import Price
from models.errors import InputError
from models.planner.api_price import ApiLine, paid_price
from router.bills.bill import ApiSpend, read_bill
from router.bills.charge import Charge
from router.bills.coverage import missing_pages
from router.bills.export import export_format
from router.bills.names import listed_model, model_identity, provider_named
from router.bills.summary import BillLine
from router.bills.traffic import LineTraffic, combined_traffic, line_traffic, why_it_stays
from router.workloads.file_pass import Hints
from tui.commands.plan.flags import INPUT_TOKENS, OUTPUT_TOKENS, Flags
from tui.commands.plan.traffic import Api, Planned, listed_api


class _PricedLine(NamedTuple):
    line: BillLine
    charges: list[Charge]
    provider: str | None
    price: Price | None
    replaces_cost: bool
    """Whether the price takes the place of the cost that the bill gives."""


def is_a_bill(path: Path, flags: Flags, hints: Hints) -> bool:
    """Say whether a --workload is an export whose models, tiers, cache writes or pages matter to its cost."""
    kind = export_format(path) if path.is_file() and not hints.columns else None
    if kind is None:
        return False
    try:
        spend = read_bill([path], hints.day_first)
    except InputError:
        return False  # The workload readers take more spellings, and report the rest.
    lines = [line for line, _ in spend.lines]
    if not (flags.api_model or flags.api_price):
        return True
    if kind.origin == "log" and not (flags.api_model and any(_is_asked(line, flags) for line in lines)):
        return False
    special = (line.batch_share or line.cache_write_tokens or not line.requests for line in lines)
    return len(lines) > 1 or any(special) or any(missing_pages(spend.exports))


def billed_traffic(
    paths: list[Path], flags: Flags, hints: Hints, today: datetime.date
) -> tuple[Planned, Api]:
    """Plan for every line of text generation, or only for those that --api-model and --api-provider name."""
    spend = read_bill(paths, hints.day_first)
    priced = list(_priced_lines(spend, flags, today))
    reads = flags.input_tokens or INPUT_TOKENS
    usual = Tokens(1, reads, reads * (flags.cached_share or 0), flags.output_tokens or OUTPUT_TOKENS)
    found = (
        line_traffic(
            spend,
            each.line,
            each.charges,
            usual,
            bool(flags.input_tokens),
            each.price if each.replaces_cost else None,
        )
        for each in priced
    )
    if not (moving := [each for each in found if each]):
        raise InputError(
            "The bill has no line whose cost and tokens are both known. Add the provider's usage export, or "
            "give --api-model NAME and, if it has no list price, --api-price IN OUT."
        )
    traffic = combined_traffic(spend, moving)
    known = _known_flags(moving, flags)
    known += ["peak_to_mean"] if traffic.arrivals and traffic.arrivals.bin_s <= HOUR_S else []
    only = priced[0] if len(priced) == 1 else None
    api = Api(
        model=flags.api_model or (only.line.model or "the API" if only else "your APIs"),
        provider=only.provider if only and not flags.api_price else None,
        price=only.price if only else None,
        usd_per_request=sum(each.monthly_usd for each in moving) / traffic.tokens.requests,
        lines=tuple(_api_line(line, moving, priced) for line, _ in spend.lines),
        spend=spend,
    )
    return Planned(traffic, traffic.tokens.requests / DAYS_PER_MONTH, tuple(known), spend.warnings), api


def _priced_lines(spend: ApiSpend, flags: Flags, today: datetime.date) -> Iterator[_PricedLine]:
    text = [(line, charges) for line, charges in spend.lines if not why_it_stays(line)]
    asked = [(line, charges) for line, charges in text if _is_asked(line, flags)]
    if not asked and len(text) == 1 and flags.api_model:
        # The export names no model, or the user asks what its only one would cost as another.
        provider, listed = listed_api(flags, today)
        yield _PricedLine(*text[0], provider, paid_price(listed, *flags.own_rates), replaces_cost=True)
        return
    if not asked:
        known = ", ".join(f"{line.model or 'unnamed models'} ({line.provider})" for line, _ in text)
        wanted = f"{flags.api_model or flags.api_provider}. It has {known}" if text else "text generation"
        raise InputError(f"No line of the bill is {wanted}.")
    if flags.has_own_rates and len({model_identity(line.model or "") for line, _ in asked}) > 1:
        raise InputError("The bill has several models. Say whose price you are giving with --api-model.")
    for line, charges in asked:
        own = listed_model(line.provider or "", line.model or "")
        # An export's own dollars already have the discount in them.
        replaces_cost = flags.has_own_rates or (bool(flags.api_discount) and line.usd_source == "list")
        price = paid_price(own.price if own else None, *flags.own_rates)
        yield _PricedLine(line, charges, line.provider, price, replaces_cost)


def _is_asked(line: BillLine, flags: Flags) -> bool:
    model = not flags.api_model or model_identity(line.model or "") == model_identity(flags.api_model)
    return model and (not flags.api_provider or provider_named(flags.api_provider) == line.provider)


def _known_flags(moving: list[LineTraffic], flags: Flags) -> list[str]:
    """List the lengths that the bill gives for every line, and refuse a flag that it makes pointless."""
    assumed = {name for each in moving for name in each.assumed}
    known = [name for name in ("input_tokens", "output_tokens", "cached_share") if name not in assumed]
    for name in known:
        if getattr(flags, name) is not None:
            raise InputError(f"The bill already gives --{name.replace('_', '-')}. Leave out the flag.")
    return known


def _api_line(line: BillLine, moving: list[LineTraffic], priced: list[_PricedLine]) -> ApiLine:
    if found := next((each for each in moving if each.line is line), None):
        return ApiLine(
            provider=line.provider, model=line.model, monthly_usd=found.monthly_usd, stays_because=None
        )
    wanted = any(each.line is line for each in priced)
    reason = "its cost or its tokens are unknown" if wanted else why_it_stays(line) or "you named another"
    return ApiLine(
        provider=line.provider, model=line.model, monthly_usd=line.monthly_usd, stays_because=reason
    )
