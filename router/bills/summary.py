"""What `breakeven bill` reports. An unknown figure is null."""

import datetime
from typing import Literal

from models.frozen import Frozen


class BillTotals(Frozen):
    requests: int | None
    input_tokens: int | None
    """All input, including cache reads and writes."""
    cached_input_tokens: int | None
    cache_write_tokens: int | None
    output_tokens: int | None
    cached_share: float | None
    """The share of the input that was read from the cache."""
    usd: float | None
    """The export's own figure, or else the list price. Null if a part of it has neither."""
    usd_source: Literal["export", "list", "both"] | None
    monthly_usd: float | None
    """`usd` scaled to a month, from the days that the provider's exports cover."""


class BillLine(BillTotals):
    provider: str | None
    model: str | None
    """As the export spells it. Null for fees, and for an export that is not grouped by model."""
    is_fee: bool
    """Whether these are charges for tools or capacity, rather than for tokens."""
    batch_share: float | None
    """The share of the tokens that went through a batch API."""


class BillPart(BillTotals):
    """The totals of one provider, or of one of its projects."""

    provider: str | None
    project: str | None = None


class BillDay(Frozen):
    date: datetime.date
    usd: float


class BillFile(Frozen):
    file: str
    reports: tuple[str, ...]
    left_out: dict[str, int]
    """How many rows were left out, for each reason."""


class BillSummary(Frozen):
    start: datetime.date | None
    end: datetime.date | None
    """The last day covered, in UTC."""
    usd: float | None
    """The total of the lines that have a cost. A warning names any others."""
    monthly_usd: float | None
    lines: tuple[BillLine, ...]
    """One for each provider and model, costliest first."""
    providers: tuple[BillPart, ...]
    projects: tuple[BillPart, ...]
    days: tuple[BillDay, ...]
    hourly_load: tuple[float, ...] | None
    """The tokens in each UTC hour of the day over the mean hour's. Null if the exports give only days."""
    files: tuple[BillFile, ...]
    notes: tuple[str, ...]
    warnings: tuple[str, ...]
