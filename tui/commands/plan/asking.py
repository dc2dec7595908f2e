"""Turn the flags into the planner's question, and record what had to be assumed."""

import math
from collections.abc import Iterator
from datetime import UTC, date, datetime, timedelta
from typing import NamedTuple, get_args

from models.catalogue.catalogue import load_catalogue, look_up
from models.economics.costs import Commitment, Costs
from models.economics.demand import USUAL_TPOT_MS, USUAL_TTFT_MS
from models.economics.load import DEFAULT_PEAK_TO_MEAN
from models.economics.prices.price_list import hosted_prices, maker_of
from models.errors import InputError
from models.planner.question import PlanQuestion
from models.planner.shortlist import ModelNeeds, Need, lacking, shortlist
from models.serving.slo import Slo
from models.serving.studies.layout_search import SearchLimits
from models.wording import rounded
from router.settings.settings import Settings
from router.setup.first_experiment import commitments_by_provider, in_catalogue
from router.workloads.file_pass import Hints
from tui.commands.plan.flags import INPUT_TOKENS, OUTPUT_TOKENS, Flags
from tui.commands.plan.traffic import Api, Planned, api_of, demand_of, traffic_of
from tui.commands.plan.weights import find_weights


class Asked(NamedTuple):
    questions: list[PlanQuestion]
    """One for each open model."""
    api: Api
    needs: ModelNeeds
    settings: Settings
    assumed: dict[str, float]
    """The value assumed for each flag that was left out."""
    warnings: tuple[str, ...]


def ask(flags: Flags, hints: Hints, settings: Settings) -> Asked:
    today, names = datetime.now(UTC).date(), []
    # A config that is to test a model from the catalogue must be planned for that model.
    on_trial = flags.candidate_model and in_catalogue(flags.candidate_model)
    for given in flags.models or ([on_trial] if on_trial else []):
        name, settings = find_weights(given, settings)
        names.append(name)
    catalogue = load_catalogue(settings.catalogue)
    spellings = {name: name for name in catalogue.systems}
    systems = tuple(dict.fromkeys(look_up(spellings, name, "--system") for name in flags.systems))
    planned, api = _traffic_and_api(flags, hints, today)
    assumed, needs = dict(_assumed(flags, planned)), _needs(flags, planned)
    slo = Slo(
        ttft_ms=assumed.get("--ttft-ms", flags.ttft_ms),
        tpot_ms=assumed.get("--tpot-ms", flags.tpot_ms),
        latency_ms=flags.latency_ms,
        attainment=flags.attainment,
    )
    questions = [
        PlanQuestion(
            model=name,
            api_model=api.model,
            api_price=api.price,
            billed_usd_per_request=api.usd_per_request if api.spend else None,
            api_lines=api.lines,
            traffic=planned.traffic,
            demand=demand_of(flags, planned, api.usd_per_request),
            slo=slo,
            today=today,
            hosts=hosted_prices(name, today),
            catalogue=catalogue,
            costs=_costs(settings, api, flags, today).on_quoted_term(),
            dtypes=tuple(dict.fromkeys(flags.dtypes)),
            kv_dtype=flags.kv_dtype,
            systems=systems,
            limits=SearchLimits(flags.max_gpus, None, flags.draft_tokens, flags.acceptance_length),
        )
        for name in dict.fromkeys(names or shortlist(catalogue, needs, today))
    ]
    unable = (
        f"{name} cannot take {lacks}, which this traffic needs. The figures assume that it can."
        for name in dict.fromkeys(names)
        if (lacks := " or ".join(lacking(catalogue.models[name], needs, unless_known=False)))
    )
    return Asked(questions, api, needs, settings, assumed, (*unable, *planned.warnings))


def _traffic_and_api(flags: Flags, hints: Hints, today: date) -> tuple[Planned, Api]:
    if flags.bills and flags.workload:
        raise InputError("--bill and --workload both give the traffic. Leave one of them out.")
    if paths := list(flags.bills) or ([flags.workload] if flags.workload else []):
        from tui.commands.plan.billed import billed_traffic, is_a_bill

        if flags.bills or is_a_bill(paths[0], flags, hints):
            return billed_traffic(paths, flags, hints, today)
    planned = traffic_of(flags, hints)
    return planned, api_of(flags, planned.traffic, today)


def _needs(flags: Flags, planned: Planned) -> ModelNeeds:
    """Find what a model needs. Its context must hold as many of the requests as have to meet the SLO."""
    totals = sorted(each.input_tokens + each.output_tokens for each in planned.traffic.lengths)
    longest = flags.context_tokens or rounded(totals[math.ceil(flags.attainment * len(totals)) - 1])
    wanted = {*flags.needs, *planned.needs}
    return ModelNeeds(
        context_tokens=int(longest), capabilities=tuple(each for each in get_args(Need) if each in wanted)
    )


def _costs(settings: Settings, api: Api, flags: Flags, today: date) -> Costs:
    """Return the config's costs, with the commitments to the providers that the traffic leaves as one."""
    providers = {line.provider for line in api.lines if not line.stays_because}
    providers = providers or {(api.provider or flags.api_provider or maker_of(api.model) or "").lower()}
    owed = [
        (commitment.usd_per_month, (commitment.until - today).days)
        for provider, commitment in commitments_by_provider(settings)
        if provider in providers and commitment.until > today
    ]
    if not owed:
        return settings.costs
    longest = max(days for _, days in owed)
    whole = Commitment(
        usd_per_month=sum(usd * days for usd, days in owed) / longest, until=today + timedelta(longest)
    )
    return settings.costs.model_copy(update={"api_commitment": whole})


def _assumed(flags: Flags, planned: Planned) -> Iterator[tuple[str, float]]:
    usual = {
        "input_tokens": INPUT_TOKENS,
        "output_tokens": OUTPUT_TOKENS,
        "cached_share": 0,
        "peak_to_mean": DEFAULT_PEAK_TO_MEAN,
    }
    if flags.latency_ms is None and flags.deadline_hours is None:
        usual |= {"ttft_ms": USUAL_TTFT_MS, "tpot_ms": USUAL_TPOT_MS}
    for name, value in usual.items():
        if getattr(flags, name) is None and name not in planned.from_file:
            yield f"--{name.replace('_', '-')}", value
