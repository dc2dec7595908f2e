"""Screen every system, precision and layout, using the capacity formula in place of a simulation."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from models.catalogue.catalogue import look_up
from models.catalogue.hardware import Gpu
from models.economics.case import FleetCase, supply_of
from models.economics.costing import Costing, cost_case
from models.economics.offers import offers_for
from models.frozen import Frozen
from models.planner.question import PlanQuestion
from models.serving.capacity.uncertainty import extrapolations
from models.serving.deployment import Deployment, Dtype
from models.serving.engine.precision import BYTES
from models.serving.engine.replica import Replica
from models.serving.studies.layout_search import AS_GOOD, USUAL_MAX_GPUS, LayoutSearch, RatedLayout, search_of


def dtypes_on(gpu: Gpu, question: PlanQuestion) -> tuple[Dtype, ...]:
    """List the precisions to try: the released one, and each narrower one that the GPU supports natively."""
    if question.dtypes:
        return question.dtypes
    four_bit: Dtype = "mxfp4" if gpu.family.startswith("cdna") else "nvfp4"
    native: list[tuple[Dtype, float | None]] = [("fp8", gpu.fp8_tflops), (four_bit, gpu.fp4_tflops)]
    released = question.released_dtype
    return (released, *(dtype for dtype, units in native if units and is_narrower(dtype, released)))


def is_narrower(dtype: Dtype, than: Dtype) -> bool:
    """Say whether `dtype` has fewer bits. The four-bit formats count as equal, since only their scales
    differ."""
    return BYTES[dtype] < 0.75 * BYTES[than]


def is_unasked_four_bit(dtype: Dtype, question: PlanQuestion) -> bool:
    return not question.dtypes and is_narrower(dtype, "fp8") and dtype != question.released_dtype


Way = Literal["owned", "rented"]
Cause = Literal["memory", "length", "slo", "price"]


class Exclusion(Frozen):
    system: str
    dtype: Dtype
    cause: Cause
    reason: str


@dataclass(frozen=True, eq=False)
class ScreenedLayout:
    replica: Replica
    requests_per_s: float
    monthly_usd: dict[Way, float]
    """The monthly cost of the cheapest offer to own and to rent, where there is a price."""
    doubts: tuple[str, ...]
    """Reasons not to recommend this layout."""


@dataclass
class Screening:
    layouts: int = 0
    screened_layouts: list[ScreenedLayout] = field(default_factory=list)
    exclusions: list[Exclusion] = field(default_factory=list)


def screen(question: PlanQuestion) -> Screening:
    found, catalogue = Screening(), question.catalogue
    for name in question.systems or catalogue.systems:
        gpu = look_up(catalogue.gpus, catalogue.systems[name].gpu, f"catalogue.systems.{name}.gpu")
        for dtype in dtypes_on(gpu, question):
            base = Deployment(model=question.model, system=name, dtype=dtype, kv_dtype=question.kv_dtype)
            _screen_one(question, base, found)
    return found


def way_of(case: FleetCase) -> Way:
    return "owned" if case.offer.tenure == "owned" else "rented"


def is_worthwhile_fleet(costing: Costing) -> bool:
    """Say whether an option saves money or serves most requests itself.

    Without this test, a cheap API would make the smallest node the best fleet, with most traffic
    overflowing.
    """
    serves_most = bool(costing.fleet and costing.fleet.overflow_share <= 0.5)
    return costing.as_offered and (costing.saving_usd > 0 or serves_most)


def _screen_one(question: PlanQuestion, base: Deployment, found: Screening) -> None:
    def exclude(cause: Cause, reason: str) -> None:
        exclusion = Exclusion(system=base.system, dtype=base.dtype, cause=cause, reason=reason)
        if exclusion not in found.exclusions:
            found.exclusions.append(exclusion)

    search = search_of(base, question.catalogue, question.limits)
    rated = search.rated(question.mix, question.slo)
    found.layouts += len(search.layouts) + sum(bool(each.replica.deployment.prefill) for each in rated)
    promising = list(_promising(rated))
    if not promising:
        exclude(*_why_not(question, search))
    for replica, rate in promising:
        offers, unpriced = offers_for(replica, question.catalogue, question.costs)
        for reason in unpriced:
            exclude("price", reason)
        supply, cheapest = supply_of(replica, rate), dict[Way, float]()
        for offer in offers:
            for overflow in (False, True):
                case = FleetCase(
                    workload=question.costed_demand, supply=supply, offer=offer, overflow=overflow
                )
                if is_worthwhile_fleet(costing := cost_case(case)):
                    cheapest[way_of(case)] = min(costing.usd, cheapest.get(way_of(case), costing.usd))
        if cheapest:
            found.screened_layouts.append(
                ScreenedLayout(replica, rate, cheapest, doubts_about(question, replica))
            )


def _promising(rated: list[RatedLayout]) -> Iterator[RatedLayout]:
    """Yield the two best layouts per GPU for each number of nodes, unless fewer nodes do as well."""
    to_beat = 0.0
    for nodes in sorted({each.replica.nodes for each in rated}):
        ranked = sorted(
            (each for each in rated if each.replica.nodes == nodes and each.requests_per_s),
            key=lambda each: -each.per_node,
        )
        if ranked and (most := ranked[0].per_node) * AS_GOOD > to_beat:
            first = min(
                (each for each in ranked if each.per_node >= AS_GOOD * most),
                key=lambda each: each.replica.gpus,
            )
            yield first
            yield from [each for each in ranked if each is not first][:1]
            to_beat = most


def _why_not(question: PlanQuestion, search: LayoutSearch) -> tuple[Cause, str]:
    if not search.layouts:
        return (
            "memory",
            f"The weights do not fit on {question.limits.max_gpus or USUAL_MAX_GPUS} GPUs or fewer.",
        )
    room = max(replica.max_request_tokens for replica in search.layouts)
    fitting = question.mix.within(room)
    if fitting is None or len(fitting.requests) < question.slo.attainment * len(question.mix.requests):
        return "length", f"Requests overrun the largest KV cache, of {room:,} tokens."
    return "slo", "By formula, every layout misses the SLO even when idle."


def doubts_about(question: PlanQuestion, replica: Replica) -> tuple[str, ...]:
    """List the reasons not to recommend a layout."""
    four_bit = is_unasked_four_bit(replica.deployment.dtype, question)
    return extrapolations(replica) + ("4-bit weights put quality at more risk",) * four_bit
