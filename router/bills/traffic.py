"""Turn the lines of a bill into the traffic that a plan sizes a fleet for."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from models.economics.arrivals import DAY_S, HOUR_S, Arrivals, Tokens
from models.economics.case import MONTH_S
from models.economics.prices.price import Price
from models.evidence.experiment import Length, Traffic
from models.planner.question import spread_lengths
from models.wording import rounded
from router.bills.bill import ApiSpend, hourly_load
from router.bills.charge import Charge
from router.bills.names import cost_at, listed_model
from router.bills.summary import BillLine

_NOT_TEXT = re.compile(r"embed|rerank|moderation|whisper|tts|transcribe|audio|realtime|image|dall-e|sora")
_LENGTHS_DRAWN = 200


class LineTraffic(NamedTuple):
    """A month of one line's traffic."""

    line: BillLine
    charges: list[Charge]
    tokens: Tokens
    monthly_usd: float
    assumed: tuple[str, ...]
    """The figures of a request that had to be assumed, such as `output_tokens`."""


def why_it_stays(line: BillLine) -> str | None:
    """Say why an open language model cannot take over a line, or return None if one could."""
    if line.is_fee:
        return "tools and other fees"
    if _NOT_TEXT.search((line.model or "").lower()) or (line.input_tokens and not line.output_tokens):
        return "it is not text generation"
    return None


def line_traffic(
    spend: ApiSpend, line: BillLine, charges: list[Charge], usual: Tokens, by_input: bool, price: Price | None
) -> LineTraffic | None:
    """Work out a line's month, or return None if its cost or its tokens cannot be known.

    Without a count of requests, each is taken to have the output of `usual` or, with `by_input`, its input.
    `price` replaces the export's own cost.
    """
    counted = [each for each in charges if each.tokens] if line.input_tokens is not None else []
    usd = line.usd
    if price and counted:
        usd = sum(cost_at(price, each, estimate=True) or 0 for each in counted)
    if not usd:
        return None
    months = spend.seconds(line.provider) / MONTH_S
    if not counted:
        listed = listed_model(line.provider or "", line.model or "")
        if not (price := price or (listed.price if listed else None)):
            return None
        if not (each_usd := price.cost_usd(usual.input, usual.output, usual.cached)):
            return None
        tokens = _times(usual, usd / months / each_usd)
        return LineTraffic(
            line, charges, tokens, usd / months, ("input_tokens", "output_tokens", "cached_share")
        )
    read, cached = line.input_tokens or 0, line.cached_input_tokens
    totals = Tokens(
        0, read, read * usual.cached / usual.input if cached is None else cached, line.output_tokens or 0
    )
    if totals.input <= 0 or totals.output <= 0:
        return None
    assumed: tuple[str, ...] = ("cached_share",) if cached is None else ()
    if with_requests := sum(each.tokens for each in counted if each.requests):
        requests = (line.requests or 0) * (totals.input + totals.output) / with_requests
    else:
        requests = totals.input / usual.input if by_input else totals.output / usual.output
        assumed += ("input_tokens" if by_input else "output_tokens",)
    # Costs may cover days that the usage does not, and those days are taken to be like the others.
    uncounted_usd = 0 if price else sum(each.usd or 0 for each in charges if not (each.tokens or each.joined))
    scale = usd / (usd - uncounted_usd) if 0 < uncounted_usd < usd else 1
    tokens = _times(Tokens(requests, totals.input, totals.cached, totals.output), scale / months)
    return LineTraffic(line, charges, tokens, usd / months, assumed)


def _times(tokens: Tokens, factor: float) -> Tokens:
    return Tokens(*(factor * each for each in (tokens.requests, tokens.input, tokens.cached, tokens.output)))


def combined_traffic(spend: ApiSpend, lines: Sequence[LineTraffic]) -> Traffic:
    """Put the lines together. The result's tokens are those of a month."""
    names = ("requests", "input", "cached", "output")
    tokens = Tokens(*(sum(getattr(each.tokens, name) for each in lines) for name in names))
    lengths: list[Length] = []
    for each in lines:
        logged = (export.lengths.get(each.line.model) for export in spend.exports)
        sample = [length for found in logged if found for length in found.lengths]
        sample = sorted(sample or spread_lengths(each.tokens.per_request()))
        drawn = round(_LENGTHS_DRAWN * each.tokens.requests / tokens.requests)
        lengths += (sample[int((index + 0.5) * len(sample) / drawn)] for index in range(drawn))
    return Traffic(
        arrivals=_arrivals(spend, lines, tokens),
        tokens=tokens,
        lengths=tuple(lengths) or spread_lengths(tokens.per_request()),
        file=", ".join(export.name for export in spend.exports),
    )


def _arrivals(spend: ApiSpend, lines: Sequence[LineTraffic], tokens: Tokens) -> Arrivals | None:
    """Return the load by the hour or the day, over the period that every line covers.

    It is counted in mean requests of equal work. Batch work can wait, so it is spread evenly.
    """
    spans = [max(spend.spans[each.line.provider], key=lambda span: span[1] - span[0]) for each in lines]
    start_s, end_s = max(start for start, _ in spans), min(end for _, end in spans)
    charges = [charge for each in lines for charge in each.charges if charge.tokens]
    if (
        end_s - start_s < DAY_S
        or not charges
        or not all(any(c.tokens for c in each.charges) for each in lines)
    ):
        return None
    bin_s = HOUR_S if hourly_load(charges) else DAY_S
    loads = np.zeros(int((end_s - start_s) // bin_s))
    for charge in charges:
        work = Tokens(1, charge.input_tokens or 0, 0, charge.output_tokens or 0).work_per_request
        first = int((charge.at_s - start_s) // bin_s)
        bins = max(1, round((charge.end_s - charge.at_s) / bin_s))
        if charge.tier == "batch":
            loads += work * bin_s / spend.seconds(charge.provider)
        else:
            loads[max(0, first) : max(0, first + bins)] += work / bins
    starts_s = start_s + bin_s * np.arange(len(loads), dtype=float)
    return Arrivals(bin_s, starts_s, np.maximum(0, loads) / tokens.work_per_request) if loads.any() else None


def busiest_hour(charges: Sequence[Charge]) -> float | None:
    """Return the busiest hour's tokens over the mean hour's, if a day or more is known by the hour."""
    hours: dict[float, int] = defaultdict(int)
    for charge in charges:
        if charge.end_s - charge.at_s <= HOUR_S:
            hours[charge.at_s // HOUR_S] += charge.tokens
    if not hourly_load(charges) or (count := max(hours) - min(hours) + 1) < 24:
        return None
    return rounded(min(24, max(hours.values()) * count / sum(hours.values())))
