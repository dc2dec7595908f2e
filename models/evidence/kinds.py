"""Hold the paired sample against the demand, kind of request by kind of request.

A kind that the candidate cannot take, that was hardly sampled, or that no check looked at stays on the API.
If the rest of the sample has another mix than the rest of the demand, its pairs are weighted to the demand's.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import get_args, get_type_hints

import numpy as np
from numpy.typing import NDArray

from models.evidence import tolerances
from models.evidence.scope import Cause, Kind, LeftBehind, Scope
from models.statistics.betting import Floats
from models.statistics.intervals import MIN_CLUSTERS

Mask = NDArray[np.bool_]

_ORDER = get_args(get_type_hints(Kind)["by"])
_RAKING_ROUNDS = 30
_AMOUNTS = ("tasks", "usd", "input_tokens", "cached_tokens", "output_tokens")


@dataclass(frozen=True, kw_only=True)
class KindCell:
    """Requests that are of exactly the same kinds, in the demand or in the sample."""

    kinds: frozenset[Kind]
    tasks: float
    usd: float = 0
    input_tokens: float = 0
    cached_tokens: float = 0
    output_tokens: float = 0

    @property
    def amounts(self) -> list[float]:
        return [getattr(self, name) for name in _AMOUNTS]


@dataclass(frozen=True, kw_only=True)
class SampledCell(KindCell):
    """Pairs of the same kinds that had the same chance of being drawn."""

    stands_for: float = 1
    """How many live requests each of these pairs was drawn from."""
    checkable: bool = True
    """False if no check of content could apply to these tasks, whatever their answers."""
    checked: float = 0
    """Pairs on which a check of content gave a grade."""
    refused: float = 0
    """Pairs that the baseline answered and the candidate turned away as invalid."""
    lead: float = 0
    """The candidate's accepted answers less the baseline's."""
    disagreements: float = 0


class _Cells:
    """Cells as arrays, with a mask for each kind and one for those still thought able to move."""

    def __init__(self, cells: Sequence[KindCell]) -> None:
        self._cells, self.moving = cells, np.ones(len(cells), bool)
        self.of_kind: defaultdict[Kind, Mask] = defaultdict(lambda: np.zeros(len(cells), bool))
        for index, cell in enumerate(cells):
            for kind in cell.kinds:
                self.of_kind[kind][index] = True
        self.has_length = np.array([any(kind.by == "length" for kind in cell.kinds) for cell in cells])
        self._columns: dict[str, Floats] = {}

    def __getitem__(self, name: str) -> Floats:
        if name not in self._columns:
            self._columns[name] = np.array([getattr(cell, name) for cell in self._cells], float)
        return self._columns[name]

    def total(self, name: str, kind: Kind | None = None) -> float:
        return float(self[name] @ (self.moving if kind is None else self.moving & self.of_kind[kind]))

    def shares(self, mask: Mask, among: Mask | None = None) -> Floats:
        """Return the mask's share of each amount. Where an amount is unknown, that of the tasks stands in."""
        amounts = np.array([self[name] for name in _AMOUNTS])
        parts, totals = amounts @ mask, amounts.sum(axis=1) if among is None else amounts @ among
        shares = np.full(len(parts), parts[0] / totals[0])
        np.divide(parts, totals, out=shares, where=totals > 0)
        return shares


class _Sorting:
    """Takes requests out of the sample and the demand alike, and notes why."""

    def __init__(self, sample: _Cells, demand: _Cells) -> None:
        self.sample, self.demand = sample, demand
        self.left: list[LeftBehind] = []
        self.recorded = {kind.by for kind in demand.of_kind}
        """What the demand records of its requests. A usage file, for one, does not show their images."""
        self._kept = np.ones(len(_AMOUNTS))

    @property
    def moving_shares(self) -> Floats:
        return self.demand.shares(self.demand.moving) * self._kept

    def leave(self, kind: Kind | None, cause: Cause, pairs: Mask) -> None:
        """Leave requests on the API. If the demand cannot tell them apart, the sample gives their share."""
        before, pairs = self.moving_shares, pairs & self.sample.moving
        if kind and kind.by in self.recorded:
            self.demand.moving &= ~self.demand.of_kind[kind]
        elif pairs.any():
            self._kept = self._kept * (1 - self.sample.shares(pairs, self.sample.moving))
        self.sample.moving &= ~pairs
        tasks, usd = (before - self.moving_shares)[:2].tolist()
        if tasks > 0:
            self.left.append(LeftBehind(kind, cause, tasks, usd))


def fit_sample(
    sampled: Sequence[SampledCell], demanded: Sequence[KindCell], lacking: Collection[Kind] = ()
) -> tuple[Floats, Scope]:
    """Return the weight of each sampled cell, and the part of the demand that the sample speaks for.

    With no `demanded` cells the sample stands for the demand. If nothing may move, every pair is kept, since
    it may still show that the candidate is too poor.
    """
    if not any(cell.checked for cell in sampled):
        # With no check of content at all, no kind is worse off than another. The verdict names that gap.
        sampled = [replace(cell, checkable=True, checked=cell.tasks) for cell in sampled]
    sample, demand = _Cells(sampled), _Cells(demanded or sampled)
    sorting = _Sorting(sample, demand)
    kinds = sorted({*sample.of_kind, *demand.of_kind})
    # Lengths come last. Otherwise one unchecked tag would condemn the lengths that it shares with the rest.
    for by in _ORDER:
        alike = [kind for kind in kinds if kind.by == by]
        for kind in sorted(alike, key=lambda kind: _checked_share(sample, kind)):
            if cause := "unsupported" if kind in lacking else _cause(sorting, kind):
                sorting.leave(kind, cause, sample.of_kind[kind])
    # A kind may have had its only pairs among those that were taken out after its turn.
    for kind in kinds:
        if not sample.total("tasks", kind):
            sorting.leave(kind, "unsampled", sample.of_kind[kind])
    sorting.leave(None, "unchecked", sample["checkable"] == 0)
    left = tuple(sorted(sorting.left, key=lambda each: -each.usd_share))
    scope = Scope(left_behind=left, from_sample=not demanded)
    if not sample.total("checked") or not sorting.moving_shares[0]:
        return np.ones(len(sampled)), replace(scope, is_empty=True)
    weights = _mixed_like_demand(sorting, _by_source(sample)) * sample.moving
    weights *= (sample["tasks"] @ (weights > 0)) / (sample["tasks"] @ weights)
    return weights, scope.within(sorting.moving_shares.tolist()) if left else scope


def _cause(sorting: _Sorting, kind: Kind) -> Cause | None:
    sample = sorting.sample
    pairs = sample.total("tasks", kind)
    if not pairs:
        return "unsampled"
    if sample.total("refused", kind) >= tolerances.REFUSED_SHARE * pairs:
        return "unsupported"
    if _checked_share(sample, kind) <= tolerances.MIN_CHECKED_SHARE * _checked_share(sample):
        return "unchecked"
    wanted = _wanted_share(sorting, kind) or 0
    thin = pairs < MIN_CLUSTERS and wanted * sample.total("tasks") > tolerances.MOST_WEIGHT * pairs
    return "unsampled" if thin else None


def _checked_share(sample: _Cells, kind: Kind | None = None) -> float:
    mask = sample.moving & sample.of_kind[kind] if kind else sample.moving
    checked, unchecked = sample["checked"] @ mask, (sample["tasks"] * (1 - sample["checkable"])) @ mask
    return float(checked / (checked + unchecked)) if checked else 0


def _wanted_share(sorting: _Sorting, kind: Kind, weights: Floats | float = 1) -> float | None:
    """Return the share of the sample that a kind should have, if its own differs by more than chance."""
    sample, demand = sorting.sample, sorting.demand
    if kind.by not in sorting.recorded:
        return None
    # A request that failed has no length, so it is neither of one length nor of another.
    pairs, requests = (
        cells["tasks"] * cells.moving * (cells.has_length if kind.by == "length" else 1)
        for cells in (sample, demand)
    )
    weighted = pairs * weights
    if not weighted.any() or not requests.any():
        return None
    drawn, wanted = (
        weighted @ sample.of_kind[kind] / weighted.sum(),
        requests @ demand.of_kind[kind] / requests.sum(),
    )
    middle = min(1, (drawn + wanted) / 2)
    variance = middle * (1 - middle) * ((weighted * weights).sum() / weighted.sum() ** 2 + 1 / requests.sum())
    if abs(drawn - wanted) <= max(1e-9, tolerances.MIX_ERRORS * math.sqrt(variance)):
        return None
    return min(1, float(wanted * weighted.sum() / (sample["tasks"] * weights * sample.moving).sum()))


def _by_source(sample: _Cells) -> Floats:
    """Let every pair count once, unless those drawn at different rates disagree about the candidate.

    If they do, each pair counts for as many requests as it was drawn from, so live pairs outweigh a replay.
    """
    counted = sample.moving
    even, by_chance = np.ones(len(counted)), sample["stands_for"]
    tasks = sample["tasks"] * counted
    shift = (by_chance / (by_chance @ tasks) - 1 / tasks.sum()) * counted
    variance = (sample["disagreements"] @ counted + 1) / tasks.sum() * (shift**2 @ tasks)
    moved = abs(shift @ sample["lead"])
    return by_chance if moved > max(1e-9, tolerances.SOURCE_ERRORS * math.sqrt(variance)) else even


def _mixed_like_demand(sorting: _Sorting, weights: Floats) -> Floats:
    """Rescale the weights until each kind that was off has its share of the demand (raking)."""
    sample = sorting.sample
    wanted = {kind: _wanted_share(sorting, kind, weights) for kind in sorted({*sample.of_kind})}
    targets = [(sample.of_kind[kind], share) for kind, share in wanted.items() if share is not None]
    tasks = sample["tasks"] * sample.moving
    for _ in range(_RAKING_ROUNDS if targets else 0):
        for mask, share in targets:
            inside, outside = (weights * tasks) @ mask, (weights * tasks) @ ~mask
            if inside and outside:
                weights = weights * np.where(mask, share / inside, (1 - share) / outside)
    return weights
