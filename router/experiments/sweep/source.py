"""What a sweep sends and which SLO it holds the endpoint to, from the flags or else from the config."""

import math
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from statistics import fmean

from models.decision.options.capacities import traffic_mix
from models.decision.options.workload import Workload
from models.economics.demand import sizing_slo
from models.errors import InputError, suggest
from models.evidence.sweep import LengthSpread
from models.evidence.tolerances import MEAN_LENGTH_WITHIN
from models.serving.lengths import RequestLengths
from models.serving.slo import Slo
from router.evidence.gather import gather_evidence
from router.evidence.scenario import scenario_of
from router.experiments.sweep.feed import Feed, NoRequestsError
from router.ledger.storage.location import EmptyLedgerError
from router.rollup.calls import open_calls
from router.settings.settings import Settings
from router.workloads.entry import Entry
from router.workloads.file_pass import Hints
from router.workloads.ledger_source import ledger_workload
from router.workloads.sources import open_workload

_NAME_ONE = "Name a file of requests or a trace with --workload, or give --input-tokens and --output-tokens."
_MOST_MEAN_TURNS = 2


def experiment_of(settings: Settings, endpoint: str, named: str | None) -> str | None:
    if endpoint not in settings.endpoints:
        raise InputError(
            f"{settings.path} has no endpoint {endpoint!r}. {suggest(endpoint, settings.endpoints)}"
        )
    if named is not None:
        return settings.pick_experiment(named)
    using = [name for name, each in settings.experiments.items() if endpoint in each.arms]
    if len(using) > 1:
        raise InputError(
            f"{endpoint} is in several experiments. Name one with --experiment: {', '.join(using)}."
        )
    return using[0] if using else None


def slo_of(settings: Settings, experiment: str | None, flags: Mapping[str, float | None]) -> Slo:
    configured = (settings.experiments[experiment].slo if experiment else None) or Slo()
    return configured.model_copy(update={name: value for name, value in flags.items() if value is not None})


def sweep_slo(
    settings: Settings, experiment: str | None, flags: Mapping[str, float | None]
) -> tuple[Slo, bool]:
    """Return the SLO that the verdict would size for, and whether its limits are assumed."""
    given = slo_of(settings, experiment, flags)
    slo = sizing_slo(given, settings.experiments[experiment].demand if experiment else None) or given
    return slo, slo != given


def open_feed(
    settings: Settings,
    endpoint: str,
    experiment: str | None,
    file: Path | None,
    hints: Hints,
    input_tokens: int | None,
    output_tokens: int | None,
) -> tuple[Feed, str]:
    """Open the requests to sweep with, and describe their source."""
    if paid := settings.paid_source(endpoint):
        raise InputError(
            f"{settings.path}: endpoints.{endpoint} has its answers written by {paid}, which would charge "
            "for the whole load, outside any budget. Take out emulate.answers_from for this run."
        )
    if input_tokens and (file or not output_tokens):
        raise InputError("--input-tokens goes with --output-tokens, and in place of --workload.")
    # Managed APIs refuse the field that makes an answer run to its limit.
    feed_of = partial(Feed, output_tokens=output_tokens, exactly=not settings.endpoints[endpoint].priced)
    if input_tokens:
        rows = [[Entry(input_tokens=input_tokens, output_tokens=output_tokens)]]
        return feed_of(rows), f"made-up prompts of {input_tokens:,} tokens"
    mix = _traffic_mix(settings, endpoint, experiment) if experiment else None
    feed_of = partial(feed_of, most_cached_share=mix.cached_share if mix else 1)
    stand_in = None if file or output_tokens else mix
    demand = settings.experiments[experiment].demand if experiment else None
    file = file or (settings.folder / demand.file if demand and demand.file else None)
    try:
        feed = feed_of((open_workload(file, hints) if file else ledger_workload(settings, experiment)).rows)
        source = str(file or "the ledger's requests")
    except EmptyLedgerError:
        raise InputError(f"The ledger has no requests to sweep {endpoint} with. {_NAME_ONE}") from None
    except NoRequestsError:
        if stand_in is None:
            raise
        feed = None
    if stand_in and not (feed and _is_like(feed, stand_in)):
        feed, source = feed_of(_made_up_rows(stand_in)), "made-up prompts with the lengths of the traffic"
    assert feed is not None
    feed.shuffle()
    return feed, source


def _traffic_mix(settings: Settings, endpoint: str, experiment: str) -> RequestLengths | None:
    """Return the lengths and the cached share that the verdict will hold the sweep against."""
    # A sweep may come before the fabric's evidence has been gathered, and does not need it.
    plain = {k: v.model_copy(update={"fabric_evidence": None}) for k, v in settings.deployments.items()}
    settings = settings.model_copy(update={"deployments": plain})
    scenario = scenario_of(settings, experiment)
    with suppress(EmptyLedgerError), open_calls(settings) as calls:
        evidence = gather_evidence(calls, settings, experiment, scenario.compared)
        return traffic_mix(Workload(evidence, scenario), endpoint)
    return None


def _is_like(feed: Feed, mix: RequestLengths) -> bool:
    """Say whether a sweep of these rows would count as one of the traffic."""
    entries = [entry for row in feed.rows for entry in row]
    reads = [entry.input_length or 1 for entry in entries]
    wanted_reads, wanted_writes = zip(*mix.requests, strict=True)
    # The answer to a real prompt is as long as the model makes it, as in the traffic.
    writes = [entry.output_tokens or 1 for entry in entries if not entry.request] or wanted_writes
    # A sweep starts each step's conversations at their first turns, so long ones would be cut short.
    short = len(entries) <= _MOST_MEAN_TURNS * len(feed.rows)
    return short and all(
        abs(math.log(fmean(sent) / fmean(wanted))) <= math.log(MEAN_LENGTH_WITHIN) / 2
        and LengthSpread.of(sent).covers(wanted)
        for sent, wanted in ((reads, wanted_reads), (writes, wanted_writes))
    )


def _made_up_rows(mix: RequestLengths) -> list[list[Entry]]:
    return [
        [Entry(input_tokens=read, cached_input_tokens=mix.cached_tokens(read), output_tokens=wrote)]
        for read, wrote in mix.requests
    ]
