"""Combine exports so that traffic which several of them describe is counted once.

Two charges describe the same traffic if their periods overlap and they agree on the provider, the model and
the project wherever both name one. Usage then gives the counts, and costs give the dollars.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import product

from models.economics.arrivals import DAY_S
from router.bills.charge import COUNTS, Charge
from router.bills.export import Export
from router.bills.names import ModelIdentity, model_identity


@dataclass(eq=False)
class _ReportInFile:
    """One kind of report in one file."""

    export: Export
    report: str
    charges: list[Charge]
    projects: set[str] = field(init=False)
    is_usage: bool = field(init=False)

    def __post_init__(self) -> None:
        self.projects = {charge.project for charge in self.charges if charge.project}
        self.is_usage = all(charge.usd is None for charge in self.charges)


@dataclass
class Joined:
    charges: list[Charge] = field(default_factory=list)
    joins: dict[tuple[str, str], set[int]] = field(default_factory=lambda: defaultdict(set))
    """The days on which the second file gave the dollars for the first one's usage."""
    overlaps: dict[tuple[str, str], set[int]] = field(default_factory=lambda: defaultdict(set))
    """The days on which the second file repeated the first, and was left out."""
    unbilled_usd: dict[str, float] = field(default_factory=lambda: defaultdict(float))
    """For each cost export, the list price of the usage in its period that it does not charge for."""


def join_exports(exports: Sequence[Export]) -> Joined:
    days: dict[int, dict[_ReportInFile, list[Charge]]] = defaultdict(lambda: defaultdict(list))
    sources = [
        _ReportInFile(export, report, [replace(each) for each in export.charges if each.report == report])
        for export in exports
        for report in export.reports
    ]
    for source in sources:
        for charge in source.charges:
            days[int(charge.at_s // DAY_S)][source].append(charge)
    joined = Joined()
    for number, present in sorted(days.items()):
        day = _Day(number, joined)
        for source, charges in sorted(present.items(), key=lambda pair: _precedence(*pair)):
            day.add(source, charges)
    own = [source for source in sources if source.export.format.origin == "provider"]
    for usage, costs in product(own, own):
        if usage.is_usage and not costs.is_usage:
            _settle_unbilled(usage, costs, joined)
    return joined


def _settle_unbilled(usage: _ReportInFile, costs: _ReportInFile, joined: Joined) -> None:
    """A cost export is the bill for its period, so usage that it could list and does not was free."""
    billed = {
        (each.provider, each.model and model_identity(each.model))
        for each in costs.charges
        if not each.is_fee
    }
    by_project = _comparable_projects(usage, costs)
    for each in usage.charges:
        if (
            each.usd is None
            and billed & {(each.provider, None), (each.provider, each.model and model_identity(each.model))}
            and (not by_project or each.project in costs.projects)
            and any(page.start_s <= each.at_s < page.end_s for page in costs.export.pages)
            and not _is_billed_apart(each)
        ):
            each.usd = 0
            joined.unbilled_usd[costs.export.name] += each.list_usd or 0


def _is_billed_apart(charge: Charge) -> bool:
    """Anthropic's cost report leaves out its Priority Tier."""
    return (charge.provider, charge.tier) == ("anthropic", "priority")


def _precedence(source: _ReportInFile, charges: list[Charge]) -> tuple[object, ...]:
    """Providers come before logs, usage before costs, and a fuller account of the day before another."""
    size = sum(each.tokens for each in charges), sum(each.usd or 0 for each in charges)
    is_log, by_model = source.export.format.origin == "log", any(each.model for each in charges)
    return is_log, not (is_log or source.is_usage), not by_model, -size[0], -size[1], source.export.name


class _Day:
    def __init__(self, number: int, joined: Joined) -> None:
        self._number, self._joined = number, joined
        self._kept: dict[_ReportInFile, dict[ModelIdentity | None, dict[str | None, list[Charge]]]] = {}

    def add(self, source: _ReportInFile, charges: list[Charge]) -> None:
        """Keep the charges that are new, join those that pay for kept usage, and drop the repeats."""
        kept: dict[ModelIdentity | None, dict[str | None, list[Charge]]] = {}
        for charge in charges:
            same = {other: found for other in self._kept if (found := self._same(charge, source, other))}
            pays = charge.usd is not None and source.export.format.origin == "provider"
            repeated = [other for other in same if not (pays and other.is_usage)]
            for other in repeated[:1] or same:
                record = self._joined.overlaps if repeated else self._joined.joins
                record[other.export.name, source.export.name].add(self._number)
            if repeated:
                charge.usd = charge.usd or 0
                continue
            usage = [each for found in same.values() for each in found if not _is_billed_apart(each)]
            self._joined.charges += _paying_for(usage, charge) if usage else [charge]
            identity = model_identity(charge.model) if charge.model else None
            kept.setdefault(identity, {}).setdefault(charge.project, []).append(charge)
        self._kept[source] = kept

    def _same(self, charge: Charge, source: _ReportInFile, other: _ReportInFile) -> list[Charge]:
        """List the kept charges of `other` that describe the same traffic as this one."""
        if source.report == other.report and source.export.has_ids and other.export.has_ids:
            return []
        by_model = self._kept[other]
        identities = [model_identity(charge.model), None] if charge.model else list(by_model)
        by_project = _comparable_projects(source, other)
        groups = (by_model.get(identity, {}) for identity in identities)
        found = [
            each
            for projects in groups
            for charges in ([projects.get(charge.project, [])] if by_project else projects.values())
            for each in charges
            if each.is_fee == charge.is_fee
            and each.at_s < charge.end_s
            and charge.at_s < each.end_s
            and (each.provider == charge.provider or each.provider_guessed or charge.provider_guessed)
        ]
        # Two builds of one model share an identity, so an exact name is preferred.
        return [each for each in found if each.model == charge.model] or found


def _comparable_projects(one: _ReportInFile, other: _ReportInFile) -> bool:
    """Say whether both name projects in one way. One export may give the ids where another gives names."""
    if not (one.projects and other.projects):
        return False
    has_ids = [any(name.startswith(("proj_", "wrkspc_")) for name in each.projects) for each in (one, other)]
    same_scheme = one.export.format is other.export.format and has_ids[0] == has_ids[1]
    return same_scheme or not one.projects.isdisjoint(other.projects)


def _paying_for(usage: list[Charge], cost: Charge) -> Iterator[Charge]:
    """Replace the usage's list price with the cost, shared between its models and projects."""
    priced = all(each.list_usd for each in usage)
    weights: dict[tuple[str | None, str | None], float] = defaultdict(float)
    for each in usage:
        weight = (each.list_usd or 0) if priced else each.tokens or 1
        weights[each.model or cost.model, cost.project or each.project] += weight
        each.usd = 0
    whole = sum(weights.values())
    for (model, project), weight in weights.items():
        share = replace(cost, model=model, project=project, usd=(cost.usd or 0) * weight / whole, joined=True)
        for name in COUNTS:
            setattr(share, name, None)
        yield share
