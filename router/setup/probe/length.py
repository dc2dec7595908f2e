"""Probe whether the workload's longest request fits an endpoint."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from models.economics.prices.price import Price
from router.protocols.dialects import CHAT
from router.protocols.documents import Document
from router.protocols.request import Request
from router.setup.probe.result import ProbeResult
from router.setup.probe.subject import ProbedEndpoint
from router.workloads.entry import Entry

PROBE = "length"
OUTPUT_TOKENS = 16
MARGIN = 1.25
"""Headroom added to the advised context length, because token counts may be estimates."""
SUSPECT_SHARE = 0.4
"""A server that counts less of the prompt than this has probably dropped the rest."""


@dataclass
class Demands:
    """What a workload asks of an endpoint."""

    input_tokens: int = 0
    output_tokens: int = 0
    """The output limit of the request that needs the most context, or else its answer's length."""
    request: Request | None = None
    capabilities: set[str] = field(default_factory=set)

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens


def demands_of(entries: Iterable[Entry]) -> Demands:
    demands = Demands()
    for entry in entries:
        request = entry.request
        if entry.skipped or entry.is_total or (request and request.unmirrorable):
            continue
        demands.capabilities.update(request.needs if request else ())
        inputs = entry.input_length or 0
        outputs = (request.max_output_tokens if request else None) or entry.output_length or 0
        if inputs + outputs > demands.tokens:
            demands.input_tokens, demands.output_tokens, demands.request = inputs, outputs, request
    return demands


async def probe_length(
    subject: ProbedEndpoint, demands: Demands, price: Price | None, budget_usd: float, *, may_call: bool
) -> ProbeResult:
    limit = subject.context_tokens or subject.endpoint.max_context_tokens
    cost_usd = price.cost_usd(demands.input_tokens, OUTPUT_TOKENS) if price else 0
    if limit and demands.tokens > limit * (2 if may_call and cost_usd <= budget_usd else 1):
        return _too_long(
            subject, demands, f"about {demands.tokens:,} tokens are needed, and it holds {limit:,}"
        )
    if not may_call:
        return (
            ProbeResult.ok(PROBE, f"about {demands.tokens:,} tokens fit")
            if limit
            else ProbeResult.skipped(PROBE, "unknown")
        )
    if cost_usd > budget_usd:
        detail = f"the longest prompt was not sent: it would cost about ${cost_usd:.2f}"
        return ProbeResult.warning(PROBE, detail, "Allow that with --budget.")
    exchange = await subject.send(_body(subject, demands), OUTPUT_TOKENS)
    if exchange.timed_out:
        return ProbeResult.warning(
            PROBE, f"the longest prompt got {exchange.error}", "Allow it longer with --timeout."
        )
    if error := exchange.reply.error:
        error = subject.sdk.without_secrets(error)
        about_length = any(
            word in error.lower() for word in ("context", "token", "too long", "too large", "length")
        )
        if about_length and exchange.status != 429:
            return _too_long(subject, demands, error)
        return ProbeResult.fault(
            PROBE, f"the longest prompt failed: {error}", "Try that request against the server."
        )
    return _counted(subject, demands, exchange.reply.usage.input_tokens if exchange.reply.usage else None)


def _counted(subject: ProbedEndpoint, demands: Demands, counted: int | None) -> ProbeResult:
    inputs, limit = counted or demands.input_tokens, subject.context_tokens
    if inputs < SUSPECT_SHARE * demands.input_tokens and demands.input_tokens > 1000:
        detail = (
            f"it counted {inputs:,} tokens of about {demands.input_tokens:,}, so it may cut prompts silently"
        )
        return ProbeResult.warning(
            PROBE, detail, subject.remedy("context", value=round(demands.tokens * MARGIN))
        )
    if limit and inputs + demands.output_tokens > limit:
        detail = f"{inputs:,} tokens of prompt and {demands.output_tokens:,} of answer are over its {limit:,}"
        return _too_long(subject, Demands(inputs, demands.output_tokens), detail)
    return ProbeResult.ok(PROBE, f"the longest prompt fits: {'' if counted else 'about '}{inputs:,} tokens")


def _too_long(subject: ProbedEndpoint, demands: Demands, detail: str) -> ProbeResult:
    consequence = "Otherwise such requests count as this model's failures."
    return ProbeResult.fault(
        PROBE, detail, subject.remedy("context", consequence, round(demands.tokens * MARGIN))
    )


def _body(subject: ProbedEndpoint, demands: Demands) -> Document:
    request = demands.request
    if request is None:
        # " the" is one token in every common vocabulary.
        return {"messages": [{"role": "user", "content": " the" * demands.input_tokens}]}
    body = request.body if request.dialect is CHAT else CHAT.write(request.conversation)
    body = {key: body[key] for key in ("messages", "tools") if key in body}
    scrubbed: Document = subject.settings.scrubber().document(body)
    return scrubbed
