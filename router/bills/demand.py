"""Read an export as one experiment's demand: its own models only, with batch work and writes priced."""

from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import Path

import numpy as np

from models.economics.arrivals import DAY_S, HOUR_S, Arrivals, Tokens
from models.economics.prices.model_names import undated
from models.economics.prices.price import Price
from models.errors import InputError
from models.evidence.experiment import Traffic
from router.bills.bill import ApiSpend, hourly_load, read_bill
from router.bills.charge import Charge
from router.bills.export import export_format
from router.bills.names import cost_at, model_identity


def exported_traffic(path: Path, models: tuple[str, ...], price: Price | None) -> Traffic | None:
    """Return the traffic of these models, or None if the file can be read as a plain trace or usage table."""
    if not path.is_file():
        return None
    status = path.stat()
    return _exported_traffic(path, models, price, (status.st_mtime_ns, status.st_size))


@lru_cache(8)
def _exported_traffic(
    path: Path, models: tuple[str, ...], price: Price | None, _version: object
) -> Traffic | None:
    if (kind := export_format(path)) is None:
        return None
    try:
        spend = read_bill([path])
    except InputError:
        return None  # The workload readers take more spellings, and report the rest.
    lines = [(line, charges) for line, charges in spend.lines if not line.is_fee]
    own = lines if len(lines) == 1 else [pair for pair in lines if _is_one_of(pair[0].model or "", models)]
    counted = all(line.requests for line, _ in own)
    plain = len(own) == len(lines) and not any(line.batch_share or line.cache_write_tokens for line, _ in own)
    if not lines or (plain and counted) or (kind.origin == "log" and not (own and counted)):
        return None
    if not own:
        named = ", ".join(line.model or "unnamed models" for line, _ in lines)
        raise InputError(f"{path} has no usage of {models[0]}, only of {named}. Correct demand.file.")
    if not counted:
        monthly_usd = sum(line.monthly_usd or 0 for line, _ in own)
        raise InputError(
            f"{path} has no count of requests, so it cannot be demand.file. Give its bill instead: "
            f"demand = {{ monthly_spend_usd = {f'{monthly_usd:.0f}' if monthly_usd else '...'} }}"
        )
    charges = [charge for _, each in own for charge in each]
    names = ("requests", "input_tokens", "cached_input_tokens", "output_tokens")
    samples = (spend.exports[0].lengths.get(line.model) for line, _ in own)
    return Traffic(
        arrivals=_arrivals(spend, charges, price),
        tokens=Tokens(*(sum(getattr(each, name) or 0 for each in charges) for name in names)),
        lengths=tuple(length for sample in samples if sample for length in sample.lengths),
        cached_unknown=all(each.cached_input_tokens is None for each in charges),
    )


def _is_one_of(model: str, wanted: tuple[str, ...]) -> bool:
    return any(
        fnmatchcase(model, each)
        or fnmatchcase(undated(model), each)
        or model_identity(model) == model_identity(each)
        for each in wanted
    )


def _arrivals(spend: ApiSpend, charges: list[Charge], price: Price | None) -> Arrivals:
    """Total the charges by the hour or the day. Idle periods that the export covers are bins of zero."""
    spans = spend.spans[charges[0].provider]
    bin_s = HOUR_S if hourly_load(charges) else DAY_S
    starts_s = np.concatenate([np.arange(start_s, end_s, bin_s, dtype=float) for start_s, end_s in spans])
    totals = np.zeros((len(starts_s), 4))
    for each in charges:
        first = max(0, int(np.searchsorted(starts_s, each.at_s, "right")) - 1)
        bins = max(1, round((each.end_s - each.at_s) / bin_s))
        usd = cost_at(price, each, estimate=True) if price else None
        amounts = each.requests, each.input_tokens, each.output_tokens, usd
        totals[first : first + bins] += [(amount or 0) / bins for amount in amounts]
    requests, inputs, outputs, usds = totals.T
    return Arrivals(bin_s, starts_s, requests, inputs, outputs, usds if price else None)
