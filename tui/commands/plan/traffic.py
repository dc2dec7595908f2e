"""The traffic of a plan: from the flags, from a workload file, or assumed."""

import datetime
from contextlib import nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from models.decision.options.api_bill import DAYS_PER_MONTH, usd_per_request
from models.economics.arrivals import Tokens
from models.economics.demand import Demand
from models.economics.prices.price import Price
from models.errors import InputError
from models.evidence.experiment import Traffic
from models.planner.api_price import ApiLine, find_api_price, paid_price
from models.planner.question import spread_lengths
from models.wording import rounded
from router.workloads.file_pass import Hints
from tui.commands.plan.flags import INPUT_TOKENS, OUTPUT_TOKENS, Flags

if TYPE_CHECKING:
    from router.bills.bill import ApiSpend

MOST_REQUESTS_PER_DAY = 1e11


class Planned(NamedTuple):
    traffic: Traffic
    requests_per_day: float | None = None
    """The mean volume of a file whose arrival times are not used."""
    from_file: tuple[str, ...] = ()
    """The flags whose values came from the file."""
    warnings: tuple[str, ...] = ()
    needs: frozenset[str] = frozenset()
    """The capabilities that the file's requests use."""
    demand_file: Path | None = None
    """The file, if a config could name it as `demand.file`."""


class Api(NamedTuple):
    """What is paid for the traffic today."""

    model: str
    provider: str | None
    """The provider whose list price is used, or None if there are several or the user gave a price."""
    price: Price | None
    """None if the bill has several prices."""
    usd_per_request: float
    lines: tuple[ApiLine, ...] = ()
    spend: "ApiSpend | None" = None


def traffic_of(flags: Flags, hints: Hints) -> Planned:
    if flags.workload is None:
        mean = _mean(flags, {})
        return Planned(Traffic(tokens=mean, lengths=spread_lengths(mean)))
    from router.workloads.planned import read_for_plan
    from router.workloads.sources import open_workload

    summary, sample, trace, needs = read_for_plan(flags.workload, open_workload(flags.workload, hints), hints)
    if not (summary.input_lengths and summary.input_tokens):
        raise InputError(f"{flags.workload} gives no input lengths. Leave it out, and give --input-tokens.")
    known = {
        "input_tokens": summary.input_lengths.mean,
        "output_tokens": summary.output_lengths and summary.output_lengths.mean,
        "cached_share": min(1, (summary.cached_input_tokens or 0) / summary.input_tokens),
    }
    found = {name: value for name, value in known.items() if value}
    for name in found:
        if getattr(flags, name) is not None:
            raise InputError(
                f"{flags.workload} already gives --{name.replace('_', '-')}. Leave out the flag."
            )
    mean, warnings = _mean(flags, found), tuple(summary.warnings)
    if "estimated" in (summary.input_tokens_source, summary.output_tokens_source):
        warnings += ("Token counts are estimated from the text.",)
    if trace and trace.tokens.input and trace.tokens.output and flags.cached_share is None:
        lengths = trace.lengths or spread_lengths(trace.tokens.per_request())
        named = flags.workload.absolute() if hints == Hints() else None
        return Planned(
            replace(trace, lengths=lengths), None, (*found, "peak_to_mean"), warnings, needs, named
        )
    lengths = tuple(each._replace(cached_tokens=0) for each in sample) or spread_lengths(mean)
    per_minute = summary.mean_requests_per_minute
    return Planned(
        Traffic(tokens=mean, lengths=lengths), per_minute and per_minute * 1440, tuple(found), warnings, needs
    )


def _mean(flags: Flags, found: dict[str, float]) -> Tokens:
    reads = found.get("input_tokens") or flags.input_tokens or INPUT_TOKENS
    writes = found.get("output_tokens") or flags.output_tokens or OUTPUT_TOKENS
    return Tokens(1, reads, reads * (found.get("cached_share") or flags.cached_share or 0), writes)


def listed_api(flags: Flags, today: datetime.date) -> tuple[str | None, Price | None]:
    """Find the provider and list price of --api-model."""
    if flags.api_model:
        # With a price of the user's own, the list is only needed for the rates that they left out.
        with suppress(InputError) if flags.api_price else nullcontext():
            return find_api_price(flags.api_model, flags.api_provider, today)
    return None, None


def api_of(flags: Flags, traffic: Traffic, today: datetime.date) -> Api:
    """Price the traffic at the API that the flags name."""
    provider, listed = listed_api(flags, today)
    if (price := paid_price(listed, *flags.own_rates)) is None:
        raise InputError(
            "Say what you pay today: --bill FILE for your provider's exports, or --api-model NAME with "
            "--monthly-spend USD. For an API with no list price, give --api-price IN OUT."
        )
    usd = usd_per_request(price, traffic)
    return Api(flags.api_model or "the API", None if flags.api_price else provider, price, usd)


def demand_of(flags: Flags, planned: Planned, usd: float) -> Demand:
    """Find the volume. `usd` is the cost of one request."""
    if not usd:
        raise InputError("At this price the API is free, so nothing can beat it. Give --api-price IN OUT.")
    if flags.monthly_spend and flags.requests_per_day:
        raise InputError("--monthly-spend and --requests-per-day both set the volume. Give one of them.")
    bought = flags.monthly_spend and flags.monthly_spend / usd / DAYS_PER_MONTH
    volume = flags.requests_per_day or bought or planned.requests_per_day
    if not volume and not planned.traffic.arrivals:
        raise InputError(
            "Give a volume: --monthly-spend USD, --requests-per-day N, or a --workload with times."
        )
    if volume and volume > MOST_REQUESTS_PER_DAY:
        limit = f"{MOST_REQUESTS_PER_DAY:,.0f} requests a day"
        raise InputError(f"That is over the limit of {limit}. Check the spend, the price and the lengths.")
    return Demand(
        requests_per_day=volume and rounded(volume, 9),
        peak_to_mean=flags.peak_to_mean,
        file=str(planned.demand_file) if planned.demand_file else None,
        growth_per_year=flags.growth_per_year,
        deadline_hours=flags.deadline_hours,
    )
