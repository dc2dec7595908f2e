"""Reserve the worst cost of a call that Breakeven makes on its own account, and settle it afterwards."""

from dataclasses import dataclass

from models.economics.prices.price import Price
from router.attempts.attempt import Attempt
from router.ledger.storage.budget import Budget, Reservation, worst_cost_usd
from router.protocols.documents import as_count
from router.protocols.outgoing import body_for
from router.protocols.request import Request
from router.settings.endpoint import Endpoint

LONGEST_ANSWER_TOKENS = 131_072
"""The worst case for a request that sets no limit, at an endpoint without `max_context_tokens`."""
ADDED_INPUT_TOKENS = 1000
"""An allowance for what providers add to a prompt, such as a chat template and instructions for tools."""
LOWERED_LIMIT_TOKENS = (128, 8192)
"""The range of the output limit that a call is given once the budget cannot cover its worst case."""


@dataclass(frozen=True)
class PaidCall:
    request: Request
    """The request to send."""
    lowered: bool
    """Whether its output limit was lowered to fit the budget."""
    reservation: Reservation
    broken_off_usd: float
    """The charge for a call that breaks off without reporting its usage, since the provider may work on."""

    def settle(self, attempt: Attempt) -> None:
        row = attempt.row
        spent_usd = row.cost_high_usd if row.cost_usd is None else row.cost_usd
        if spent_usd is None or (spent_usd and not attempt.ok and row.usage_source != "reported"):
            spent_usd = max(spent_usd or 0, self.broken_off_usd)
        self.reservation.settle(spent_usd)
        refused_limit = row.http_status in (400, 422) and "tokens" in (row.error or "")
        if self.lowered and (row.finish_reason == "length" or refused_limit):
            row.excuse = "budget"


async def reserve_call(budget: Budget, request: Request, endpoint: Endpoint, price: Price) -> PaidCall:
    """Raises BudgetError if not even a short answer can be paid for."""
    # No tokenizer makes more than one token of a byte, but an image's address stands for many.
    sent_bytes = len(body_for(request, endpoint, copy=True))
    input_tokens = max(sent_bytes, request.estimated_input_tokens) + ADDED_INPUT_TOKENS

    def cost_usd(output_tokens: int) -> float:
        return worst_cost_usd(price, input_tokens, output_tokens * request.choices)

    fields = request.dialect.limit_fields
    fixed = [name for name in fields if name in endpoint.body or name in endpoint.drop]
    limit = as_count(endpoint.body.get(fixed[0])) if fixed else request.max_output_tokens
    limit = limit or endpoint.max_context_tokens or LONGEST_ANSWER_TOKENS
    least, most = (min(limit, each) for each in LOWERED_LIMIT_TOKENS)
    reservation = await budget.reserve(cost_usd(limit), None if fixed else cost_usd(least))
    broken_off_usd = min(reservation.usd, cost_usd(most))
    if reservation.usd >= cost_usd(limit):
        return PaidCall(request, False, reservation, broken_off_usd)
    affordable = int((reservation.usd - cost_usd(0)) * limit / (cost_usd(limit) - cost_usd(0)))
    # OpenAI's reasoning models refuse the older name, and many other hosts ignore the newer one.
    default = fields[0 if endpoint.provider in ("openai", "azure") else -1]
    names = [name for name in fields if request.body.get(name)] or [default]
    lowered = request.with_body(request.body | dict.fromkeys(names, min(most, affordable)))
    return PaidCall(lowered, True, reservation, broken_off_usd)
