"""The traffic of a plan when it comes from a bill, with each line at its own price."""

import datetime
from pathlib import Path

from models.decision.options.api_bill import DAYS_PER_MONTH
from models.economics.arrivals import HOUR_S, Tokens
from models.errors import InputError
from models.planner.api_price import ApiLine, find_api_price, paid_price
from router.bills.bill import read_bill
from router.bills.export import export_format
from router.bills.formats.gateways import TABLE
from router.bills.names import listed_model, model_identity, provider_named
from router.bills.summary import BillLine
from router.bills.traffic import LineTraffic, combined_traffic, line_traffic, why_it_stays
from router.workloads.file_pass import Hints
from tui.commands.plan.flags import INPUT_TOKENS, OUTPUT_TOKENS, Flags
from tui.commands.plan.traffic import Api, Planned


def is_a_bill(path: Path, hints: Hints) -> bool:
    """Say whether a --workload has prices that the workload readers would lose: models, tiers or pages."""
    kind = export_format(path) if path.is_file() and not hints.columns else None
    if kind is None or not (kind.per_call or kind is TABLE):
        return kind is not None
    try:
        lines = read_bill([path], hints.day_first).lines
    except InputError:
        return False
    return len(lines) > 1 or any(line.batch_share for line, _ in lines)


def billed_traffic(
    paths: list[Path], flags: Flags, hints: Hints, today: datetime.date
) -> tuple[Planned, Api]:
    spend = read_bill(paths, hints.day_first)
    text = [(line, charges) for line, charges in spend.lines if not why_it_stays(line)]
    asked = [pair for pair in text if _is_asked(pair[0], flags)]
    if not asked and (len(text) != 1 or not flags.api_model):
        known = ", ".join(f"{line.model or 'unnamed models'} ({line.provider})" for line, _ in text)
        problem = (
            f"is {flags.api_model or flags.api_provider}. It has {known}" if text else "is text generation"
        )
        raise InputError(f"No line of the bill {problem}.")
    if len({model_identity(line.model or "") for line, _ in asked}) > 1 and flags.has_own_rates:
        raise InputError("The bill has several models. Say whose price you are giving with --api-model.")
    reads = flags.input_tokens or INPUT_TOKENS
    usual = Tokens(1, reads, reads * (flags.cached_share or 0), flags.output_tokens or OUTPUT_TOKENS)
    moving: list[LineTraffic] = []
    for line, charges in asked or text:
        own = listed_model(line.provider or "", line.model or "") if asked else None
        provider, listed = line.provider, own.price if own else None
        if not asked and flags.api_model and not flags.api_price:
            provider, listed = find_api_price(flags.api_model, flags.api_provider, today)
        price = paid_price(listed, *flags.own_rates)
        # An export's own dollars already have the discount in them.
        repriced = not asked or flags.has_own_rates or (flags.api_discount and line.usd_source == "list")
        found = line_traffic(
            spend, line, charges, usual, bool(flags.input_tokens), price if repriced else None
        )
        moving += [found] if found else []
    if not moving:
        raise InputError(
            "The bill gives no line with both a cost and tokens. Add the provider's usage export, or give "
            "--api-model NAME and, if it has no list price, --api-price IN OUT."
        )
    traffic, usd = combined_traffic(spend, moving), sum(each.monthly_usd for each in moving)
    assumed = {name for each in moving for name in each.assumed}
    known = (
        {"input_tokens", "output_tokens", "cached_share"}
        - assumed
        - ({"cached_share"} if len(assumed) == 2 else set())
    )
    hourly = {"peak_to_mean"} if traffic.arrivals and traffic.arrivals.bin_s <= HOUR_S else set()
    for name in known if not assumed else ():
        if getattr(flags, name) is not None:
            raise InputError(f"The bill already gives --{name.replace('_', '-')}. Leave out the flag.")
    planned = Planned(traffic, traffic.tokens.requests / DAYS_PER_MONTH, (*known, *hourly), spend.warnings)
    lines = tuple(_api_line(line, moving) for line, _ in spend.lines)
    one = len(moving) == 1
    name = (moving[0].line.model if asked else None) or flags.api_model or "the API"
    api = Api(
        model=name if one else flags.api_model or "your APIs",
        provider=(moving[0].line.provider if asked else provider) if one and not flags.api_price else None,
        price=price if len(asked or text) == 1 else None,
        usd_per_request=usd / traffic.tokens.requests,
        lines=lines,
        spend=spend,
    )
    return planned, api


def _is_asked(line: BillLine, flags: Flags) -> bool:
    model = not flags.api_model or model_identity(line.model or "") == model_identity(flags.api_model)
    return model and (not flags.api_provider or provider_named(flags.api_provider) == line.provider)


def _api_line(line: BillLine, moving: list[LineTraffic]) -> ApiLine:
    found = next((each for each in moving if each.line is line), None)
    unknown = "its cost or its tokens are unknown" if line.usd is None or not line.input_tokens else None
    return ApiLine(
        provider=line.provider,
        model=line.model,
        monthly_usd=found.monthly_usd if found else line.monthly_usd,
        stays_because=None
        if found
        else why_it_stays(line) or unknown or "it is not the model that you named",
    )
