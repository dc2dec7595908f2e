"""Say how much was spent on requests that no experiment took, since no verdict covers them."""

from collections.abc import Iterator

from models.evidence.experiment import Spend
from models.wording import counted, dollars

NAMED_MODELS = 5


def unmatched_caution(spend: Spend) -> Iterator[tuple[str, str]]:
    if not spend.unmatched:
        return
    models = [
        f"{each.model or 'no model'} ({counted(each.requests, 'request')}, "
        f"{'cost unknown' if each.usd is None else dollars(each.usd)})"
        for each in spend.unmatched[:NAMED_MODELS]
    ]
    more = ", and others" if len(spend.unmatched) > NAMED_MODELS else ""
    yield (
        "unmatched",
        f"Some requests matched no experiment, so no figure here includes them: {', '.join(models)}{more}. "
        "To compare a model, name it in an experiment's `match.models`.",
    )
