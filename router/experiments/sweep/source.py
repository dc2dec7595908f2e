"""What a sweep sends and which SLO it holds the endpoint to, from the flags or else from the config."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from models.errors import InputError, suggest
from models.serving.slo import Slo
from router.experiments.sweep.feed import Feed
from router.ledger.storage.location import EmptyLedgerError
from router.settings.settings import Settings
from router.workloads.entry import Entry
from router.workloads.file_pass import Hints
from router.workloads.ledger_source import ledger_workload
from router.workloads.sources import open_workload

_NAME_ONE = "Name a file of requests or a trace with --workload, or give --input-tokens and --output-tokens."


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
    demand = settings.experiments[experiment].demand if experiment else None
    if not file and demand and demand.file:
        file = settings.folder / demand.file
    rows: Iterable[list[Entry]]
    if input_tokens:
        rows = [[Entry(input_tokens=input_tokens, output_tokens=output_tokens)]]
        source = f"made-up prompts of {input_tokens:,} tokens"
    elif file:
        rows, source = open_workload(file, hints).rows, str(file)
    else:
        rows, source = ledger_workload(settings, experiment).rows, "the ledger's requests"
    try:
        # Managed APIs refuse the field that makes an answer run to its limit.
        feed = Feed(rows, output_tokens=output_tokens, exactly=not settings.endpoints[endpoint].priced)
    except EmptyLedgerError:
        raise InputError(f"The ledger has no requests to sweep {endpoint} with. {_NAME_ONE}") from None
    feed.shuffle()
    return feed, source
