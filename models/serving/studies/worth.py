"""The gap between two systems, split into GPU and fabric, and put in a sentence."""

from typing import NamedTuple

from models.catalogue.hardware import Gpu
from models.frozen import Frozen
from models.serving.studies.best_layout import Best
from models.serving.studies.layout_search import AS_GOOD

_NOTABLE_RATIO = 1.3


class Worth(Frozen):
    """Two systems compared by requests a second per GPU, first over second. A ratio is None if a side
    serves nothing."""

    first: str
    """The system with the faster fabric."""
    second: str
    ratio: float | None
    fabric_ratio: float | None
    """The first system over its own GPUs in the second's servers and network."""
    gpu_ratio: float | None
    """The rest of the gap, which is that of the two GPUs on the same wiring."""
    offline_ratio: float | None
    """The whole ratio with no limit on latency."""
    winner: str | None
    """None where the two ranges overlap."""
    sentence: str


class ComparedSystem(NamedTuple):
    name: str
    best: Best | None
    offline_requests_per_s_per_gpu: float


def fabric_worth(first: ComparedSystem, second: ComparedSystem, rewired: Best | None) -> Worth:
    """Explain the gap. `rewired` is the first system's GPUs on the second's wiring, at their best layout."""
    ratio, gpu_ratio = _ratio(first.best, second.best), _ratio(rewired, second.best)
    ours, theirs = first.offline_requests_per_s_per_gpu, second.offline_requests_per_s_per_gpu
    offline_ratio = ours / theirs if ours and theirs else None
    pairs = (first, second), (second, first)
    winner = next((one.name for one, other in pairs if _clear_of(one.best, other.best)), None)
    overlap = winner is None and (_rate(first.best) or _rate(second.best))
    parts = (
        _fabric_part(first, second, rewired),
        _gap_part(first, second, gpu_ratio),
        _slo_part(ratio, offline_ratio),
        "Their ranges overlap, so the model names no winner." if overlap else "",
    )
    return Worth(
        first=first.name,
        second=second.name,
        ratio=ratio,
        fabric_ratio=_ratio(first.best, rewired),
        gpu_ratio=gpu_ratio,
        offline_ratio=offline_ratio,
        winner=winner,
        sentence=" ".join(filter(None, parts)),
    )


def headline_of(worth: Worth) -> str:
    """Say in one line which system serves more."""
    if worth.ratio is None:
        if not worth.winner:
            return f"Neither {worth.first} nor {worth.second} can be counted on to serve this."
        loser = worth.second if worth.winner == worth.first else worth.first
        return f"{worth.winner} can serve this, and {loser} cannot."
    more, less = (worth.first, worth.second) if worth.ratio >= 1 else (worth.second, worth.first)
    ratio = max(worth.ratio, 1 / worth.ratio)
    if ratio < 1 / AS_GOOD:
        return f"{more} and {less} serve about as many requests per GPU."
    serves = "serves" if worth.winner else "may serve"
    return f"{more} {serves} {_times(ratio)} times as many requests per GPU as {less}."


def _rate(best: Best | None) -> float:
    return best.per_gpu[1] if best else 0.0


def _ratio(one: Best | None, other: Best | None) -> float | None:
    return _rate(one) / _rate(other) if _rate(one) and _rate(other) else None


def _clear_of(one: Best | None, other: Best | None) -> bool:
    return one is not None and one.per_gpu[0] > (other.per_gpu[2] if other else 0)


def _wiring(best: Best) -> str:
    system = best.replica.system
    return f"{system.fabric} with {system.network}" if best.replica.nodes > 1 else system.fabric


def _fabric_part(first: ComparedSystem, second: ComparedSystem, rewired: Best | None) -> str:
    sold, ratio = first.best, _ratio(first.best, rewired)
    if not (sold and rewired and (_rate(sold) or _rate(rewired))):
        return ""
    if sold.replica.gpus == rewired.replica.gpus == 1:
        whose = "" if second.best and second.best.replica.gpus == 1 else f" of {first.name}"
        return f"Nothing: the model fits one GPU{whose}, so no fabric carries its traffic."
    own, other = _wiring(sold), _wiring(rewired)
    if own == other:
        if ratio == 1:
            return f"Nothing: both have the same fabric, {own}."
        own, other = f"the {own} of {first.name}", f"that of {second.name}"
    if ratio is None:
        works, fails = (own, other) if _rate(sold) else (other, own)
        return f"The fabric decides it: the same GPUs meet the SLO on {works}, and at no layout on {fails}."
    layouts = sold.replica.deployment.layout, rewired.replica.deployment.layout
    sizes = f"the same GPUs serve {_times(ratio)} times as much on {own} ({layouts[0]})"
    sizes += f" as on {other} ({layouts[1]})"
    if _clear_of(sold, rewired):
        least = _times(sold.per_gpu[0] / rewired.per_gpu[2])
        return f"The fabric matters: {sizes}, and {least} times at the least."
    if _clear_of(rewired, sold):
        return f"The fabric matters: {sizes}."
    lead = "The fabric may matter" if _is_notable(ratio) else "No clear gain from the fabric"
    return f"{lead}: {sizes}, which is within the model's error."


def _is_notable(ratio: float) -> bool:
    return max(ratio, 1 / ratio) > _NOTABLE_RATIO


def _times(ratio: float) -> str:
    return f"{ratio:,.0f}" if ratio >= 10 else f"{ratio:.1f}" if ratio >= 1.5 else f"{ratio:.2f}"


def _gap_part(first: ComparedSystem, second: ComparedSystem, gpu_ratio: float | None) -> str:
    ratio = _ratio(first.best, second.best)
    if not (first.best and second.best and ratio):
        return " ".join(_why_none(side) for side in (first, second) if not _rate(side.best))
    ours, theirs = first.best.replica.gpu, second.best.replica.gpu
    if ours == theirs:
        return ""
    gap = f"Per GPU, {first.name} serves {_times(ratio)} times what {second.name} does"
    if gpu_ratio is None:
        return f"{gap}."
    shares = f"{_times(ratio / gpu_ratio)} from the fabric times {_times(gpu_ratio)}"
    return f"{gap}: {'all' if gpu_ratio == ratio else shares} from the GPU ({_specs(ours, theirs)})."


def _specs(ours: Gpu, theirs: Gpu) -> str:
    figures = (
        (ours.memory_gib, theirs.memory_gib, "GiB"),
        (ours.memory_gbyte_s, theirs.memory_gbyte_s, "GB/s of memory"),
        (ours.bf16_tflops, theirs.bf16_tflops, "TFLOPS"),
        (ours.tdp_w, theirs.tdp_w, "W"),
    )
    differing = [f"{one:,.0f} against {other:,.0f} {unit}" for one, other, unit in figures if one != other]
    return "; ".join(differing) or "its other figures"


def _slo_part(ratio: float | None, offline_ratio: float | None) -> str:
    if not (ratio and offline_ratio and _is_notable(ratio / offline_ratio)):
        return ""
    return f"Much depends on the SLO: with no latency limit the whole gap is {_times(offline_ratio)} times."


def _why_none(side: ComparedSystem) -> str:
    if side.best is None:
        return f"On {side.name} the model fits no layout that was tried."
    layout = side.best.replica.deployment.layout
    return f"On {side.name} no layout meets the SLO: at {layout}, {side.best.capacity.reason}."
