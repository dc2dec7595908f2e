"""What a reader of exports is, and the state that it keeps over one file."""

import unicodedata
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from models.economics.prices.billed_usage import UNPINNED_REGIONS, tier_named
from models.errors import InputError
from router.bills.charge import Charge
from router.files.record import Record
from router.files.times import Times
from router.protocols.documents import as_dict, objects_in

_BLANKS = ("--", "-", "null", "none", "nan", "n/a")
_DOLLARS = ("usd", "$", "us$", "us dollar", "us dollars", "dollar", "dollars")


class ExportPass:
    """One pass over a file. It remembers how each column of times is written."""

    def __init__(self, day_first: bool | None) -> None:
        self._day_first = day_first
        self._times: dict[tuple[str, ...], Times] = {}
        self.currencies: set[str] = set()
        """The currencies other than dollars that were met."""

    def end_s(self, row: Record, *names: str) -> float | None:
        if names not in self._times:
            self._times[names] = Times(names, None, self._day_first)
        return self._times[names].read(row)

    def start_s(self, row: Record, *names: str, month_first: bool = False) -> float:
        """Read a time that every row must have. `month_first` settles dates that no row of the file does."""
        try:
            at_s = self.end_s(row, *names)
        except InputError:
            if not month_first or self._day_first is not None:
                raise
            self._times[names] = Times(names, None, day_first=False)
            at_s = self.end_s(row, *names)
        if at_s is None:
            raise row.missing(*names)
        return at_s

    def dollars(self, amount: float | None, currency: str | None) -> float | None:
        """Return the amount if it is in dollars. No exchange rate is known, so any other is unknown."""
        if amount is None or (currency or "usd").strip().lower() in _DOLLARS:
            return amount
        self.currencies.add(str(currency).strip().upper())
        return None


@dataclass(frozen=True)
class ExportFormat:
    columns: tuple[tuple[str, ...], ...]
    """A row is of this format if it has all the columns of any one of these sets."""
    read: Callable[[Record, ExportPass], Iterable[Charge]]
    origin: Literal["provider", "log"] = "provider"
    """A provider's own export outranks a log, which may have seen only part of the traffic."""
    per_call: bool = False

    def matches(self, row: Record) -> bool:
        return any(all(map(row.column, names)) for names in self.columns)


def label(row: Record, *names: str) -> str | None:
    """Read a name, treating the dashes that exports put in an empty cell as no name."""
    texts = (unicodedata.normalize("NFKC", row.text(name) or "").strip() for name in names)
    return next((text for text in texts if text and text.lower() not in _BLANKS), None)


def inner(row: Record, *names: str) -> Record:
    """Read an object inside a row, which is empty if it is absent."""
    value = row.nested(*names)
    if isinstance(value, str) and value.lstrip().startswith("{"):
        raise row.bad_value(names, "is not valid JSON. Export it again, since the cell may have been cut")
    return row.child(as_dict(value))


def require(row: Record, figure: float | None, *names: str) -> None:
    """Refuse a row whose cell for a figure is blank, because a total without it would look complete."""
    if figure is None and row.column(*names):
        raise row.missing(*names)


def each_in(row: Record, *names: str) -> Iterator[Record]:
    return map(row.child, objects_in(row.nested(*names)))


def tier_of(row: Record, *names: str) -> str | None:
    """Read the billing tier, from a `batch` flag or from one of these columns."""
    if batch := row.flag("batch"):
        return "batch"
    named = label(row, *names)
    return tier_named(named) if named or batch is not None else None


def region_of(row: Record) -> str | None:
    region = (label(row, "inference_geo") or "").lower()
    return None if region in UNPINNED_REGIONS else region


def with_tokens(charge: Charge, meter: str, tokens: int | None) -> Charge:
    """Book a billed quantity on the meter `input`, `cached`, `write`, `write_1h` or `output`.

    A bill lists every meter that was used, so the cached input that it does not list is zero.
    """
    charge.lacks_tokens = tokens is None
    if tokens is not None:
        charge.input_tokens, charge.output_tokens = (0, tokens) if meter == "output" else (tokens, 0)
        charge.cached_input_tokens = tokens if meter == "cached" else 0
        if meter.startswith("write"):
            charge.cache_write_tokens = tokens
            charge.cache_write_1h_tokens = tokens if meter == "write_1h" else 0
    return charge
