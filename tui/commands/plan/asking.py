"""Turn the flags into the planner's question, and record what had to be assumed."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import NamedTuple

from models.catalogue.catalogue import load_catalogue, look_up
from models.economics.load import DEFAULT_PEAK_TO_MEAN
from models.economics.price import Price
from models.economics.price_list import hosted_prices
from models.errors import InputError
from models.planner.api_price import find_api_price
from models.planner.question import PlanQuestion
from models.serving.slo import Slo
from models.serving.studies.layout_search import SearchLimits
from router.settings.settings import Settings
from router.workloads.file_pass import Hints
from tui.commands.plan.flags import INPUT_TOKENS, OUTPUT_TOKENS, TPOT_MS, TTFT_MS, Flags
from tui.commands.plan.traffic import Planned, demand_of, traffic_of
from tui.commands.plan.weights import find_weights


class Asked(NamedTuple):
    question: PlanQuestion
    provider: str | None
    """The provider whose list price is used, or None if the user gave a price."""
    settings: Settings
    assumed: dict[str, float]
    """The value assumed for each flag that was left out."""
    warnings: tuple[str, ...]


def ask(flags: Flags, hints: Hints, settings: Settings) -> Asked:
    today = datetime.now(UTC).date()
    weights = find_weights(flags.model, settings)
    catalogue = load_catalogue(weights.settings.catalogue)
    spellings = {name: name for name in catalogue.systems}
    systems = tuple(dict.fromkeys(look_up(spellings, name, "--system") for name in flags.systems))
    if flags.api_price:
        provider, price = (
            None,
            Price(input=flags.api_price[0], output=flags.api_price[1], source="--api-price"),
        )
    elif flags.api_model:
        provider, price = find_api_price(flags.api_model, flags.api_provider, today)
    else:
        raise InputError("Name the API that you use today with --api-model, or give --api-price IN OUT.")
    planned = traffic_of(flags, hints)
    assumed = dict(_assumed(flags, planned))
    question = PlanQuestion(
        model=weights.name,
        api_model=flags.api_model or "the API",
        api_price=price,
        traffic=planned.traffic,
        demand=demand_of(flags, planned, price),
        slo=Slo(
            ttft_ms=assumed.get("--ttft-ms", flags.ttft_ms),
            tpot_ms=assumed.get("--tpot-ms", flags.tpot_ms),
            latency_ms=flags.latency_ms,
            attainment=flags.attainment,
        ),
        today=today,
        hosts=hosted_prices(weights.name, today),
        catalogue=catalogue,
        costs=settings.costs,
        dtypes=tuple(dict.fromkeys(flags.dtypes)),
        kv_dtype=flags.kv_dtype,
        systems=systems,
        limits=SearchLimits(flags.max_gpus, None, flags.draft_tokens, flags.acceptance_length),
    )
    return Asked(question, provider, weights.settings, assumed, planned.warnings)


def _assumed(flags: Flags, planned: Planned) -> Iterator[tuple[str, float]]:
    usual = {
        "input_tokens": INPUT_TOKENS,
        "output_tokens": OUTPUT_TOKENS,
        "cached_share": 0,
        "peak_to_mean": DEFAULT_PEAK_TO_MEAN,
    }
    if flags.latency_ms is None and flags.deadline_hours is None:
        usual |= {"ttft_ms": TTFT_MS, "tpot_ms": TPOT_MS}
    for name, value in usual.items():
        if getattr(flags, name) is None and name not in planned.from_file:
            yield f"--{name.replace('_', '-')}", value
