"""Which warnings could change a decision, so that every view shows them without being asked."""

from collections.abc import Collection, Iterable

from models.decision.results.notes import Caution
from models.decision.results.options import Reason

_WARNING_OF = {"emulated": "emulated", "samples": "few_samples", "demand": "short_demand", "fault": "fault"}
_MINOR = ("better_layout", "no_price")
_ONLY_IF_CHOSEN = ("extrapolated", "preliminary", "borrowed_quality")


def unsaid_cautions(cautions: Iterable[Caution], reasons: Iterable[Reason]) -> list[Caution]:
    """Leave out the warnings that an unproven or failed condition already gives."""
    doubts = [each for each in reasons if each.status != "pass"]
    codes, texts = {_WARNING_OF.get(each.topic) for each in doubts}, {each.text for each in doubts}
    return [each for each in cautions if each.code not in codes and each.text not in texts]


def is_weighty(caution: Caution, chosen: Collection[str | None]) -> bool:
    """Say whether a warning bears on the answer, which is about the `chosen` deployments."""
    return caution.code not in _MINOR and (
        caution.code not in _ONLY_IF_CHOSEN or caution.deployment in chosen
    )
