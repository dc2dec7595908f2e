"""Work out which days the exports cover, and name the pages and days that are missing or repeated."""

import datetime
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

from models.economics.arrivals import DAY_S
from models.wording import counted, dollars
from router.bills.charge import Charge
from router.bills.export import Export, ExportPage
from router.bills.join import Joined

Span = tuple[float, float]
_PAGES_NAMED = 5


def day_of(at_s: float) -> datetime.date:
    return datetime.datetime.fromtimestamp(at_s, datetime.UTC).date()


def spans_by_provider(exports: Sequence[Export]) -> dict[str | None, list[Span]]:
    """Return the times that each provider's exports cover, idle days included."""
    spans: dict[str | None, list[Span]] = defaultdict(list)
    for export in exports:
        for provider in {charge.provider for charge in export.charges}:
            spans[provider] += _spans(export)
    return {provider: _merged(each) for provider, each in spans.items()}


def _spans(export: Export) -> list[Span]:
    """Numbered pages are cut by rows and not by time, so the time between two of them is covered."""
    spans = [(page.start_s, page.end_s) for page in export.pages]
    if any(page.number for page in export.pages):
        return [(min(spans)[0], max(end for _, end in spans))]
    return spans


def _merged(spans: Iterable[Span]) -> list[Span]:
    merged: list[Span] = []
    for start_s, end_s in sorted(spans):
        if merged and start_s - merged[-1][1] < DAY_S:
            merged[-1] = merged[-1][0], max(end_s, merged[-1][1])
        else:
            merged.append((start_s, end_s))
    return merged


def missing_pages(exports: Sequence[Export]) -> Iterator[str]:
    by_report: dict[str, list[tuple[str, ExportPage]]] = defaultdict(list)
    for export in exports:
        for report in export.reports:
            by_report[report] += [(export.name, page) for page in export.pages]
    for report, pages in by_report.items():
        name, last = max(pages, key=lambda pair: (pair[1].number or 0, pair[1].end_s, not pair[1].has_more))
        numbers = {page.number for _, page in pages if page.number}
        total = max(max(page.total or 0 for _, page in pages), max(numbers, default=0) + last.has_more)
        if numbers and total > len(numbers):
            absent = (number for number in range(1, total + 1) if number not in numbers)
            named = ", ".join(str(number) for number, _ in zip(absent, range(_PAGES_NAMED), strict=False))
            yield (
                f"{name} is page {last.number} of {total:,}, and {counted(total - len(numbers), 'page')} "
                f"({named}{', ...' * (total - len(numbers) > _PAGES_NAMED)}) must be missing, so the bill is "
                "too low. Download every page, and name all the files."
            )
        elif last.has_more and not numbers:
            yield (
                f"{name} says has_more, so the pages after {day_of(last.end_s - 1)} are missing. Download "
                "them by sending next_page back as `page`, and name all the files."
            )
        gaps = pairwise(_merged((page.start_s, page.end_s) for _, page in pages if not page.number))
        for (_, end_s), (start_s, _) in gaps:
            yield (
                f"No page of {report} covers {day_of(end_s)} to {day_of(start_s - 1)}. Those days are "
                "missing from the totals, and the monthly figures are scaled from the rest."
            )


def disagreements(joined: Joined) -> Iterator[str]:
    for (kept, dropped), days in joined.overlaps.items():
        yield (
            f"{dropped} overlaps {kept} on {_days(days)}. What both describe is counted once, from {kept}. "
            "If they are different accounts, export them by project."
        )
    for costs, usd in joined.unbilled_usd.items():
        if usd:
            yield (
                f"{costs} charges nothing on some days for usage that is worth {dollars(usd, 3)} at list "
                "price. The total follows the costs. If they were not final yet, download them again."
            )


def joins(joined: Joined) -> Iterator[str]:
    for (usage, costs), days in joined.joins.items():
        yield f"Joined on {_days(days)}: the counts are from {usage}, and the dollars from {costs}."


def uncounted_days(charges: Sequence[Charge]) -> Iterator[str]:
    """Name each provider whose costs run over more days than its counts of tokens."""
    counted_providers = {each.provider for each in charges if each.joined}
    days: dict[str | None, set[int]] = defaultdict(set)
    for each in charges:
        if each.provider in counted_providers and each.usd and not (each.joined or each.is_fee):
            days[each.provider].add(int(each.at_s // DAY_S))
    for provider, numbers in days.items():
        yield f"{provider} has costs with no usage on {_days(numbers)}, so its counts are incomplete."


def _days(numbers: set[int]) -> str:
    first, last = day_of(min(numbers) * DAY_S), day_of(max(numbers) * DAY_S)
    return str(first) if first == last else f"{len(numbers)} days from {first} to {last}"
