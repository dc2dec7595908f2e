"""Read exports into one bill, and total it by provider, model, project and day."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from models.economics.arrivals import DAY_S, HOUR_S
from models.economics.case import MONTH_S
from models.errors import InputError
from router.bills import coverage
from router.bills.charge import COUNTS, Charge, known_sum
from router.bills.export import Export, read_export
from router.bills.join import Joined, join_exports
from router.bills.summary import BillDay, BillFile, BillLine, BillPart, BillSummary

Key = TypeVar("Key", bound=Hashable)
_WEEK_S = 7 * DAY_S
_MOST_SPAN_YEARS = 10


def read_bill(paths: Sequence[Path], day_first: bool | None = None) -> "ApiSpend":
    """Read each file once, even if it is named twice."""
    distinct = {path.resolve(): path for path in paths}
    seen_calls: dict[int, str] = {}
    exports = [read_export(path, day_first, seen_calls) for path in distinct.values()]
    if len(distinct) < len(paths):
        exports[0].warnings.append("A file is named twice. It overlaps itself, and is counted once.")
    return ApiSpend(exports)


@dataclass(frozen=True)
class ApiSpend:
    """The charges of some exports, with the traffic that they share counted once."""

    exports: Sequence[Export]

    @cached_property
    def joined(self) -> Joined:
        return join_exports(self.exports)

    @cached_property
    def spans(self) -> dict[str | None, list[coverage.Span]]:
        spans = coverage.spans_by_provider(self.exports)
        ends = [at_s for each in spans.values() for pair in each for at_s in pair]
        if ends and max(ends) - min(ends) > _MOST_SPAN_YEARS * 366 * DAY_S:
            first, last = coverage.day_of(min(ends)), coverage.day_of(max(ends))
            raise InputError(f"The exports run from {first} to {last}. Correct the date that is wrong.")
        return spans

    def seconds(self, provider: str | None) -> float:
        """Return how long the provider's exports cover."""
        return sum(end_s - start_s for start_s, end_s in self.spans[provider])

    @cached_property
    def lines(self) -> list[tuple[BillLine, list[Charge]]]:
        """Each provider's models and fees with their charges, costliest first."""
        groups = _grouped(self.joined.charges, lambda each: (each.provider, each.model, each.is_fee))
        lines = []
        for (provider, model, is_fee), charges in groups.items():
            tokens = sum(each.tokens for each in charges)
            batched = sum(each.tokens for each in charges if each.tier == "batch")
            share = batched / tokens if tokens and any(each.tier for each in charges) else None
            line = BillLine(
                provider=provider, model=model, is_fee=is_fee, batch_share=share, **self._totals(charges)
            )
            lines.append((line, charges))
        return sorted(lines, key=lambda pair: (-(pair[0].usd or 0), pair[0].model or ""))

    @cached_property
    def warnings(self) -> tuple[str, ...]:
        return (
            *(warning for export in self.exports for warning in export.warnings),
            *coverage.missing_pages(self.exports),
            *coverage.disagreements(self.joined),
            *coverage.uncounted_days(self.joined.charges),
            *self._doubts(),
        )

    def summary(self) -> BillSummary:
        charges, lines = self.joined.charges, [line for line, _ in self.lines]
        ends = [at_s for spans in self.spans.values() for pair in spans for at_s in pair]
        priced = [(line, own) for line, own in self.lines if line.usd is not None]
        return BillSummary(
            start=coverage.day_of(min(ends)) if ends else None,
            end=coverage.day_of(max(ends) - 1) if ends else None,
            usd=sum(line.usd or 0 for line in lines) if priced else None,
            monthly_usd=sum(line.monthly_usd or 0 for line in lines) if priced else None,
            lines=tuple(lines),
            providers=self._parts(lambda _: None),
            projects=self._parts(lambda each: each.project) if any(each.project for each in charges) else (),
            days=self._days(each for _, own in priced for each in own) if priced else (),
            hourly_load=hourly_load(charges),
            files=tuple(
                BillFile(file=each.name, reports=tuple(each.reports), left_out=each.left_out)
                for each in self.exports
            ),
            notes=tuple(coverage.joins(self.joined)),
            warnings=self.warnings,
        )

    def _totals(self, charges: list[Charge]) -> dict[str, Any]:
        counts = {name: known_sum(getattr(each, name) for each in charges) for name in COUNTS}
        incomplete = {each.report for each in charges if each.lacks_tokens and not each.joined}
        if any(each.tokens for each in charges if each.report in incomplete):
            counts = dict.fromkeys(COUNTS) | {"requests": counts["requests"]}
        read, cached = counts["input_tokens"], counts["cached_input_tokens"]
        known = all(each.cost_usd is not None for each in charges)
        usd = sum(each.cost_usd or 0 for each in charges) if known else None
        sources = {"list" if each.usd is None else "export" for each in charges}
        return counts | {
            "cached_share": cached / read if read and cached is not None else None,
            "usd": usd,
            "usd_source": None if usd is None else "both" if len(sources) > 1 else sources.pop(),
            "monthly_usd": None if usd is None else usd * MONTH_S / self.seconds(charges[0].provider),
        }

    def _parts(self, project_of: Callable[[Charge], str | None]) -> tuple[BillPart, ...]:
        groups = _grouped(self.joined.charges, lambda each: (each.provider, project_of(each)))
        parts = (
            BillPart(provider=provider, project=project, **self._totals(charges))
            for (provider, project), charges in groups.items()
        )
        return tuple(sorted(parts, key=lambda part: -(part.usd or 0)))

    def _days(self, charges: Iterable[Charge]) -> tuple[BillDay, ...]:
        """Total each covered day. A charge for a longer period is spread evenly over it."""
        covered = (pair for spans in self.spans.values() for pair in spans)
        usd = {day: 0.0 for start_s, end_s in covered for day in _day_numbers(start_s, end_s)}
        for charge in charges:
            days = _day_numbers(charge.at_s, charge.end_s)
            for day in days:
                usd[day] = usd.get(day, 0) + (charge.cost_usd or 0) / len(days)
        return tuple(BillDay(date=coverage.day_of(day * DAY_S), usd=usd[day]) for day in sorted(usd))

    def _doubts(self) -> Iterator[str]:
        for line, _ in self.lines:
            if line.model is None and not line.is_fee:
                yield f"Some of {line.provider or 'the'} usage names no model. Export it grouped by model."
            elif line.usd is None:
                yield (
                    f"The cost of {line.model or 'the fees'} is unknown, and is not in the total: the export "
                    "gives no dollars, and the price list lacks a rate for it. Add a cost export."
                )
        if short := [provider for provider in self.spans if self.seconds(provider) < _WEEK_S]:
            yield (
                f"Less than a week is covered for {', '.join(each or 'some models' for each in short)}, so "
                "the monthly figures may be far off. Export a longer period."
            )


def hourly_load(charges: Sequence[Charge]) -> tuple[float, ...] | None:
    """Return each UTC hour's tokens over the mean, if most of the tokens are known by the hour."""
    hours = [0.0] * 24
    for charge in charges:
        if charge.end_s - charge.at_s <= HOUR_S:
            hours[int(charge.at_s % DAY_S // HOUR_S)] += charge.tokens
    timed = sum(hours)
    return tuple(each * 24 / timed for each in hours) if timed > sum(c.tokens for c in charges) / 2 else None


def _grouped(charges: Iterable[Charge], key: Callable[[Charge], Key]) -> dict[Key, list[Charge]]:
    groups: dict[Key, list[Charge]] = defaultdict(list)
    for charge in charges:
        groups[key(charge)].append(charge)
    return groups


def _day_numbers(start_s: float, end_s: float) -> range:
    return range(int(start_s // DAY_S), int(max(start_s, end_s - 1) // DAY_S) + 1)
