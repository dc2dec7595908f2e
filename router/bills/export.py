"""Read one export into hourly totals, so that memory grows with its hours and models and not its rows."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain, pairwise
from pathlib import Path

from models.economics.arrivals import DAY_S, HOUR_S
from models.errors import InputError
from models.evidence.experiment import Length
from router.bills.charge import Charge
from router.bills.formats.anthropic import ANTHROPIC
from router.bills.formats.clouds import AZURE, CUR, FOCUS
from router.bills.formats.format import ExportFormat, ExportPass, each_in, inner
from router.bills.formats.gateways import LITELLM_CALLS, LITELLM_DAYS, OPENROUTER, TABLE, unused_table_columns
from router.bills.formats.openai import OPENAI
from router.bills.formats.traces import LANGFUSE, OTLP
from router.bills.names import cost_at, likely_provider, listed_model
from router.files.record import Record
from router.files.records import read_records
from router.ledger.storage.location import FORMAT_FILE
from router.settings.settings import Settings
from router.workloads.lengths import LengthSample

FORMATS = (
    OPENAI,
    ANTHROPIC,
    FOCUS,
    AZURE,
    CUR,
    OPENROUTER,
    LITELLM_CALLS,
    LITELLM_DAYS,
    LANGFUSE,
    OTLP,
    TABLE,
)
_COLUMNS = {name for each in FORMATS for names in each.columns for name in names}
_WEEK_S, _SHORTEST_MONTH_S = 7 * DAY_S, 28 * DAY_S


@dataclass
class ExportPage:
    """One page of an API's answer, or a whole file that has no pages."""

    has_more: bool = False
    number: int | None = None
    total: int | None = None
    start_s: float = float("inf")
    end_s: float = 0


@dataclass(eq=False)
class Export:
    name: str
    format: ExportFormat
    charges: list[Charge] = field(default_factory=list)
    pages: list[ExportPage] = field(default_factory=list)
    lengths: dict[str | None, LengthSample] = field(default_factory=dict)
    """A sample of single calls for each model, if the export has single calls."""
    left_out: Counter[str] = field(default_factory=Counter)
    has_ids: bool = False
    warnings: list[str] = field(default_factory=list)

    @property
    def reports(self) -> list[str]:
        return list(dict.fromkeys(charge.report for charge in self.charges))


def export_format(path: Path) -> ExportFormat | None:
    """Recognise the kind of export from its first row."""
    first = next(_rows(path, []), None)
    return next((each for each in FORMATS if first and each.matches(first)), None)


def read_export(path: Path, day_first: bool | None, seen_calls: dict[int, str]) -> Export:
    """Read a file or a ledger's folder. `seen_calls` holds the file in which each call was first met."""
    if path.is_dir() and not (path / FORMAT_FILE).exists():
        raise InputError(
            f"{path} is a folder, but not a ledger. Name the exports in it, as in {path / '*.csv'}."
        )
    if path.is_dir() or path.name == "ledger.duckdb":
        return read_ledger_export(Settings(ledger=path if path.is_dir() else path.parent))
    pages = [ExportPage()]
    rows, reading = _rows(path, pages), ExportPass(day_first)
    if (first := next(rows, None)) is None:
        return Export(str(path), TABLE, warnings=[f"{path} has no rows."])
    if (kind := next((each for each in FORMATS if each.matches(first)), None)) is None:
        raise first.error(
            "this is not an export that `bill` knows. It reads those of OpenAI, Anthropic, Azure, AWS, "
            "FOCUS, OpenRouter, LiteLLM, Langfuse and OpenTelemetry, or a table with the columns date, "
            "model, input_tokens and output_tokens."
        )
    export = Export(str(path), kind, pages=pages)
    charges = (charge for row in chain([first], rows) for charge in _checked(row, kind.read(row, reading)))
    _total(export, _unseen(charges, export, seen_calls))
    if kind is TABLE:
        export.warnings += unused_table_columns(first)
    if reading.currencies:
        export.warnings.append(
            f"{path} is in {' and '.join(sorted(reading.currencies))}, so its own amounts are not used. Its "
            "tokens are shown at list price. Export it in US dollars to see what you paid."
        )
    return export


def read_ledger_export(settings: Settings) -> Export:
    # DuckDB is slow to import, and a file needs none of it.
    from router.bills.ledger_charges import ledger_charges

    export = Export(str(settings.ledger), TABLE, pages=[ExportPage()])
    _total(export, ledger_charges(settings, export.warnings))
    return export


def _rows(path: Path, pages: list[ExportPage]) -> Iterator[Record]:
    """Yield the rows of a file that may hold any number of pages, and add each page as it starts."""
    envelope = None
    for record in read_records(path, _COLUMNS):
        is_page = isinstance(record.get("data"), list) or (
            record.column("results") and record.column("metadata")
        )
        page = record if is_page else record.envelope
        if page and page is not envelope:
            envelope, paging = page, inner(page, "metadata") if page.column("metadata") else page
            pages.append(
                ExportPage(bool(paging.flag("has_more")), paging.count("page"), paging.count("total_pages"))
            )
        yield from each_in(record, "data", "results") if is_page else [record]


def _checked(row: Record, charges: Iterable[Charge]) -> Iterator[Charge]:
    for charge in charges:
        if charge.until_s is not None and charge.until_s < charge.at_s:
            raise row.error("its period ends before it starts. Correct or remove the row.")
        cached = (charge.cached_input_tokens or 0) + (charge.cache_write_tokens or 0)
        if charge.input_tokens is not None and cached > max(0, charge.input_tokens):
            # Some gateways pass on Anthropic's count of input, which leaves out cache reads and writes.
            charge.input_tokens += cached
        yield charge


def _unseen(charges: Iterable[Charge], export: Export, seen_calls: dict[int, str]) -> Iterator[Charge]:
    """Drop the calls that an earlier file already had, by their ids."""
    repeats: Counter[str] = Counter()
    for charge in charges:
        if charge.call_id and not charge.left_out:
            export.has_ids = True
            first = seen_calls.setdefault(hash((charge.report, charge.call_id)), export.name)
            if first != export.name:
                repeats[first] += 1
                continue
        yield charge
    export.warnings += [
        f"{export.name} overlaps {first}: {count:,} of its calls are in both, and are counted once."
        for first, count in repeats.items()
    ]


def _total(export: Export, charges: Iterable[Charge]) -> None:
    totals: dict[tuple[object, ...], Charge] = {}
    undated_starts: set[float] = set()
    for charge in charges:
        hour_s = charge.at_s // HOUR_S * HOUR_S
        _price(charge)
        if export.format.per_call:
            _sample(export, charge)
            charge.at_s, charge.until_s = hour_s, hour_s + HOUR_S
        elif not charge.until_s or charge.until_s == charge.at_s:
            charge.at_s, charge.until_s = hour_s, None
            undated_starts.add(hour_s)
        page = export.pages[-1]
        page.start_s, page.end_s = min(page.start_s, charge.at_s), max(page.end_s, charge.end_s)
        if charge.left_out:
            export.left_out[charge.left_out] += 1
        elif not charge.is_idle:
            traffic = (charge.provider, charge.model, charge.project, charge.tier, charge.is_fee)
            pricing = (charge.usd is None, charge.cost_usd is None, charge.long_context, charge.region)
            key = (charge.report, hour_s, *traffic, *pricing)
            if totals.setdefault(key, charge) is not charge:
                totals[key].add(charge)
    width_s = _period_s(undated_starts)
    export.charges = [replace(each, until_s=each.until_s or each.at_s + width_s) for each in totals.values()]
    export.pages = [page for page in export.pages if page.end_s]
    for page in export.pages:
        page.end_s += width_s if page.end_s in undated_starts else 0
    _fill_cache_counts(export.charges)


def _price(charge: Charge) -> None:
    """Name the provider if the export does not, and add the list price if it gives no cost."""
    if charge.provider is None and charge.model:
        charge.provider, charge.provider_guessed = likely_provider(charge.model), True
    if charge.cost_usd is None and charge.provider and charge.model and not charge.left_out:
        listed = listed_model(charge.provider, charge.model)
        charge.list_usd = cost_at(listed.price, charge) if listed else None


def _sample(export: Export, call: Charge) -> None:
    if call.input_tokens and call.output_tokens and not call.left_out:
        if call.model not in export.lengths:
            export.lengths[call.model] = LengthSample()
        export.lengths[call.model].add(
            Length(call.input_tokens, call.output_tokens, call.cached_input_tokens or 0)
        )


def _period_s(starts: set[float]) -> float:
    """Infer how long the rows last that give only their start: an hour, a day, some weeks or a month."""
    steps_s = [later - earlier for earlier, later in pairwise(sorted(starts))]
    step_s = min(steps_s, default=0)
    if step_s >= _SHORTEST_MONTH_S and len(starts) > 2:
        return DAY_S * 365 / 12
    weeks_s = round(step_s / _WEEK_S) * _WEEK_S
    if weeks_s and all(abs(each - round(each / weeks_s) * weeks_s) <= HOUR_S for each in steps_s):
        return weeks_s
    # Days that begin at a local midnight are not at midnight in UTC, and daylight saving shortens one.
    return DAY_S if step_s >= DAY_S - HOUR_S or not any(at_s % DAY_S for at_s in starts) else HOUR_S


def _fill_cache_counts(charges: list[Charge]) -> None:
    """An export that counts cached tokens on some rows had none on the rows where it leaves them out."""
    for name in ("cached_input_tokens", "cache_write_tokens"):
        if any(getattr(charge, name) is not None for charge in charges):
            for charge in charges:
                if charge.input_tokens is not None and getattr(charge, name) is None:
                    setattr(charge, name, 0)
