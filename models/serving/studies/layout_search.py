"""Search parallel layouts, pools and draft lengths together, by formula."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import product
from typing import NamedTuple

from models.catalogue.architecture import Architecture
from models.catalogue.catalogue import Catalogue
from models.catalogue.hardware import MAX_SERVER_GPUS
from models.errors import InputError
from models.serving.capacity.estimate import decode_rate, estimate_rate, link_rate, prefill_rate
from models.serving.deployment import Deployment, PrefillPool
from models.serving.engine.layout import layout_problem
from models.serving.engine.replica import MIN_KV_TOKENS, Replica, lay_out
from models.serving.engine.step import MOST_DRAFTS_MEASURED
from models.serving.lengths import RequestLengths
from models.serving.slo import Slo

AS_GOOD = 0.95
"""A plainer layout this close to the best is chosen instead: the gap is well inside the model's error."""
USUAL_MAX_GPUS = 16
"""The largest replica that is tried by default, unless it has wide experts or pools."""
USUAL_MAX_POOLED_GPUS = 72
_WAYS = (1, 2, 4, 8, 16, 32, 64)
_MAX_STAGES = 8
_MAX_POOL_WORKERS = 16
_WORTH_RATING = 0.75
"""A layout that cannot reach this share of the best so far, on no more nodes, is passed over."""


@dataclass(frozen=True)
class SearchLimits:
    max_gpus: int | None = None
    """The largest replica to try, over both pools."""
    tp: int | None = None
    """If set, only replicas without pools and with this tensor parallelism are tried."""
    draft_tokens: int | None = None
    """If set, the only draft length to try."""
    acceptance_length: float | None = None
    """The user's own figure. It holds for one draft length, which is 3 unless `draft_tokens` is set."""

    def check(self, model: Architecture) -> None:
        """Refuse drafts that cannot be, in the words of the command line."""
        drafts, accepted = self.draft_tokens, self.acceptance_length
        if accepted and drafts is not None and accepted > drafts + 1:
            raise InputError(
                f"--acceptance-length {accepted:g} is more than --draft-tokens {drafts} plus one. "
                "Correct one of them."
            )
        if drafts and not (accepted or model.draft_layers):
            raise InputError(
                "This model ships no draft layers, so --draft-tokens needs a draft model of your own. "
                "Give its --acceptance-length as well."
            )


class RatedLayout(NamedTuple):
    replica: Replica
    requests_per_s: float

    @property
    def per_node(self) -> float:
        return self.replica.per_node(self.requests_per_s)


class LayoutSearch:
    """The layouts of one replica's model and hardware. It keeps them for the next SLO."""

    def __init__(self, like: Replica, limits: SearchLimits) -> None:
        self._like, self._limits = like, limits
        usual = USUAL_MAX_POOLED_GPUS if like.model.experts else USUAL_MAX_GPUS
        self._max_gpus = max(limits.max_gpus or usual, limits.tp or 1)
        self._drafts = _draft_lengths(like, limits)
        self._with_drafts: dict[tuple[int, int], Replica] = {}

    @cached_property
    def layouts(self) -> list[Replica]:
        """Each layout without pools, in powers of two, that divides the model and fits in memory."""
        like, limits, found = self._like, self._limits, []
        shared = {
            "nodes": None,
            "draft_tokens": self._drafts[0],
            "acceptance_length": limits.acceptance_length,
            "max_step_tokens": like.max_step_tokens,
        }
        most_narrow = max(limits.max_gpus or USUAL_MAX_GPUS, limits.tp or 1)
        for tp, pp in product([limits.tp] if limits.tp else _WAYS, _WAYS):
            for ep, attention_dp in [(1, False), (tp, False), (tp, True)][
                : 3 if like.model.experts and tp > 1 else 1
            ]:
                if (
                    tp * pp > (self._max_gpus if attention_dp and pp == 1 else most_narrow)
                    or pp > _MAX_STAGES
                ):
                    continue
                keys = {"tp": tp, "pp": pp, "ep": ep, "attention_dp": attention_dp}
                deployment = like.deployment.decode_worker.model_copy(update=keys | shared)
                if layout_problem(like.model, deployment, like.system.gpus_per_node) is None:
                    found.append(like.laid_out_as(deployment))
        return [replica for replica in found if replica.kv_tokens >= MIN_KV_TOKENS]

    def rated(self, sample: RequestLengths, slo: Slo) -> list[RatedLayout]:
        """The layouts that could be best for some number of nodes, each at its best draft length."""
        unlimited, best, found = Slo(attainment=slo.attainment), 0.0, []
        ceilings = [RatedLayout(each, estimate_rate(each, sample, unlimited)) for each in self.layouts]
        # Saturation is far cheaper to find than the rate at an SLO, and no lower.
        for ceiling in sorted(ceilings, key=lambda each: (each.replica.nodes, -each.per_node)):
            if ceiling.per_node >= _WORTH_RATING * best:
                found.append(
                    self._tuned(ceiling.replica, lambda each: estimate_rate(each, sample, slo), best)
                )
                best = max(best, found[-1].per_node)
        # Only mixtures of experts have been measured in pools.
        if self._like.model.experts and not self._limits.tp:
            found += self._pooled(sample, slo)
        return found

    def best(self, sample: RequestLengths, slo: Slo) -> RatedLayout | None:
        return max(self.rated(sample, slo), key=lambda each: each.per_node, default=None)

    def _tuned(
        self, replica: Replica, rate_of: Callable[[Replica], float], best_per_node: float
    ) -> RatedLayout:
        """Shorten the draft for as long as that serves more. It is dropped only for a clear gain."""
        kept = RatedLayout(replica, rate_of(replica))
        if kept.per_node > _WORTH_RATING * best_per_node:
            for drafts in self._drafts[1:]:
                shorter = self._drafting(replica, drafts)
                rate = rate_of(shorter)
                if rate * (1 if drafts else AS_GOOD) <= kept.requests_per_s:
                    break
                kept = RatedLayout(shorter, rate)
        return kept

    def _drafting(self, replica: Replica, drafts: int) -> Replica:
        if (key := (id(replica), drafts)) not in self._with_drafts:
            update = {"draft_tokens": drafts, "acceptance_length": None}
            self._with_drafts[key] = replica.laid_out_as(replica.deployment.model_copy(update=update))
        return self._with_drafts[key]

    def _pooled(self, sample: RequestLengths, slo: Slo) -> Iterator[RatedLayout]:
        """For each size of replica, the workers of each pool whose rates match best."""
        prefills: dict[int, RatedLayout] = {}
        decodes: dict[int, RatedLayout] = {}
        best = 0.0

        def likely_decode_rate(worker: Replica) -> float:
            return decode_rate(worker, sample, slo, max(1, self._max_gpus // 2 // worker.gpus))

        for worker in (
            each for each in self.layouts if each.deployment.pp == 1 and each.gpus < self._max_gpus
        ):
            decode = self._tuned(worker, likely_decode_rate, best)
            best = max(best, decode.per_node)
            _keep_better(decodes, decode)
            if worker.gpus <= USUAL_MAX_GPUS:
                reader = self._drafting(worker, 0)
                _keep_better(prefills, RatedLayout(reader, prefill_rate(reader, sample, slo)))
        seen = set()
        for gpus in self._pooled_sizes():
            matches = (_matched(*pair, gpus) for pair in product(prefills.values(), decodes.values()))
            match = max(matches, key=lambda each: (each.requests_per_s, -each.gpus), default=None)
            if match and match.requests_per_s and (key := (match.requests_per_s, match.gpus)) not in seen:
                seen.add(key)
                replica = match.replica()
                assert replica.pools
                read = match.prefill_workers * prefills[match.prefill.gpus].requests_per_s
                written = match.decode_workers * decode_rate(match.decode, sample, slo, match.decode_workers)
                yield RatedLayout(replica, min(read, written, link_rate(replica.pools, sample, slo)))

    def _pooled_sizes(self) -> list[int]:
        """Whole nodes, and for a rack its even shares too."""
        node = self._like.system.gpus_per_node
        shares = [node // parts for parts in (9, 6, 4, 3, 2)] if node > MAX_SERVER_GPUS else []
        return sorted(
            {min(gpus, self._max_gpus) for gpus in (*shares, *range(node, self._max_gpus + 1, node), node)}
        )


class _MatchedPools(NamedTuple):
    requests_per_s: float
    prefill: Replica
    prefill_workers: int
    decode: Replica
    decode_workers: int

    @property
    def gpus(self) -> int:
        return self.prefill.gpus * self.prefill_workers + self.decode.gpus * self.decode_workers

    def replica(self) -> Replica:
        reader = self.prefill.deployment
        pool = PrefillPool(
            workers=self.prefill_workers, tp=reader.tp, ep=reader.ep, attention_dp=reader.attention_dp
        )
        update = {"prefill": pool, "decode_workers": self.decode_workers}
        return self.decode.laid_out_as(self.decode.deployment.model_copy(update=update))


def _matched(prefill: RatedLayout, decode: RatedLayout, gpus: int) -> _MatchedPools:
    """Split `gpus` between two kinds of worker so that the slower pool is as fast as it can be."""
    (reader, read_rate), (writer, write_rate) = prefill, decode
    best = _MatchedPools(0, reader, 0, writer, 0)
    for writers in range(1, min(_MAX_POOL_WORKERS, (gpus - 1) // writer.gpus) + 1):
        needed = math.ceil(writers * write_rate / read_rate)
        readers = min(_MAX_POOL_WORKERS, needed, (gpus - writers * writer.gpus) // reader.gpus)
        rate = min(readers * read_rate, writers * write_rate)
        if rate <= best.requests_per_s:
            break
        best = _MatchedPools(rate, reader, readers, writer, writers)
    return best


def _keep_better(by_gpus: dict[int, RatedLayout], rated: RatedLayout) -> None:
    kept = by_gpus.get(rated.replica.gpus)
    if rated.requests_per_s > (kept.requests_per_s if kept else 0):
        by_gpus[rated.replica.gpus] = rated


def _draft_lengths(like: Replica, limits: SearchLimits) -> list[int]:
    """The draft lengths to try, longest first."""
    if limits.draft_tokens is not None:
        return [limits.draft_tokens]
    if limits.acceptance_length:
        return [max(MOST_DRAFTS_MEASURED, math.ceil(limits.acceptance_length - 1))]
    return list(range(MOST_DRAFTS_MEASURED, -1, -1)) if like.model.draft_layers else [0]


def like_of(base: Deployment, catalogue: Catalogue) -> Replica:
    """A deployment's model, precision and hardware to search over, whatever its own layout is."""
    plain = {"tp": 1, "pp": 1, "ep": 1, "attention_dp": False, "nodes": None}
    return lay_out(base.decode_worker.model_copy(update=plain), catalogue)


def limits_of(deployment: Deployment, max_gpus: int | None = None) -> SearchLimits:
    """The limits for a search around a deployment. Drafts of a known acceptance length are kept."""
    accepted = deployment.acceptance_length
    return SearchLimits(max_gpus, None, deployment.draft_tokens if accepted else None, accepted)


def search_of(base: Deployment, catalogue: Catalogue, limits: SearchLimits) -> LayoutSearch:
    like = like_of(base, catalogue)
    limits.check(like.model)
    return LayoutSearch(like, limits)


@lru_cache(maxsize=256)
def rated_layouts(
    like: Replica, limits: SearchLimits, sample: RequestLengths, slo: Slo
) -> tuple[RatedLayout, ...]:
    """Search once and remember it, for verdicts, which ask the same again at every refresh."""
    return tuple(LayoutSearch(like, limits).rated(sample, slo))
