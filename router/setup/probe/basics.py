"""Probe whether an endpoint can be reached, accepts the key, knows the model and answers."""

import re
from collections.abc import Iterator

from models.economics.prices.model_names import undated
from models.errors import suggest
from router.checks.sdk import SdkResult
from router.protocols.dialects.chat_replies import reasoning_in
from router.protocols.documents import as_dict, as_text, objects_in
from router.protocols.reply import Reply
from router.setup.probe.flags import is_engine
from router.setup.probe.result import ProbeResult
from router.setup.probe.subject import SHORT_TOKENS, ProbedEndpoint

GREETING = "Reply with the one word: ready"


async def probe_basics(subject: ProbedEndpoint) -> tuple[list[ProbeResult], bool]:
    """Return the results, and whether the endpoint answered. If it did not, further probes mean nothing."""
    listing = await subject.sdk.models(subject.timeout_s)
    if not listing.reached:
        return [_failure(subject, listing, [])], False
    cards = {as_text(card.get("id")): card for card in objects_in(listing.document.get("data"))}
    # llama.cpp answers to any name, so its only model describes it even if the name is wrong.
    subject.card = cards.get(subject.endpoint.model) or (
        next(iter(cards.values())) if len(cards) == 1 else {}
    )
    if (emulate := subject.endpoint.emulate) and emulate.answers and not listing.error:
        return [ProbeResult.ok("model", f"emulated from the answers in {emulate.answers.name}")], False
    notes = []
    exchange = await subject.ask(GREETING)
    if "max_completion_tokens" in (exchange.error or "") and not subject.endpoint.max_tokens_field:
        subject.limit_field = "max_tokens"
        notes.append(_old_limit_name(subject, "refuses"))
        exchange = await subject.ask(GREETING)
    if exchange.reply.error:
        return [_failure(subject, exchange, list(cards))], False
    subject.reasons = _reasons(exchange)
    return [*_accepted(subject, list(cards)), *notes, *_reply_notes(subject, exchange)], True


def _old_limit_name(subject: ProbedEndpoint, verb: str) -> ProbeResult:
    remedy = f'Set {subject.place}.max_tokens_field = "max_tokens".'
    return ProbeResult.warning("limit", f"it {verb} max_completion_tokens", remedy)


def _reasons(exchange: SdkResult) -> bool:
    reply = exchange.reply
    messages = [as_dict(choice.get("message")) for choice in objects_in(exchange.document.get("choices"))]
    return bool(
        any(map(reasoning_in, messages))
        or (reply.usage and reply.usage.reasoning_tokens)
        or (reply.finish_reason == "length" and not reply.answer.strip())
        or _leaks_reasoning(reply)
    )


def _leaks_reasoning(reply: Reply) -> bool:
    return "<think>" in reply.answer or "</think>" in reply.answer


def _accepted(subject: ProbedEndpoint, listed: list[str]) -> Iterator[ProbeResult]:
    endpoint = subject.endpoint
    yield ProbeResult.ok(
        "key", f"{endpoint.api_key_env} is accepted" if endpoint.api_key_env else "none is needed"
    )
    if listed and endpoint.model not in (*listed, *map(undated, listed)):
        detail = f"it answers, but does not list {endpoint.model!r}: another model may be answering"
        yield ProbeResult.fault(
            "model", detail, _name_remedy(subject, listed), matters=is_engine(subject.engine)
        )
    else:
        yield ProbeResult.ok("model", f"{endpoint.model} answers{' (emulated)' if endpoint.emulate else ''}")


def _name_remedy(subject: ProbedEndpoint, listed: list[str]) -> str:
    model = subject.endpoint.model
    flag = subject.remedy("name", value=model)
    rename = f" Or rename the server's model. {flag}" if flag else ""
    return f"Correct {subject.place}.model. {suggest(model, listed)}{rename}"


def _reply_notes(subject: ProbedEndpoint, exchange: SdkResult) -> Iterator[ProbeResult]:
    reply, usage = exchange.reply, exchange.reply.usage
    if _leaks_reasoning(reply):
        detail = "its reasoning is in the answer, where checks would grade it"
        yield ProbeResult.fault("reasoning", detail, subject.remedy("reasoning"))
    if usage is None:
        detail = "replies have no token counts, so cost and lengths would be estimates"
        yield ProbeResult.warning("usage", detail, "See whether a proxy in between drops `usage`.")
        return
    yield ProbeResult.ok("usage", "token counts are reported")
    if usage.output_tokens > 2 * SHORT_TOKENS and not subject.reasons and not subject.endpoint.priced:
        yield _old_limit_name(subject, "ignores")
    if usage.cached_input_tokens is None and subject.engine in ("vllm", "sglang"):
        yield ProbeResult.warning("cache", "cached input is not reported", subject.remedy("cache"))


def _failure(subject: ProbedEndpoint, exchange: SdkResult, listed: list[str]) -> ProbeResult:
    endpoint, place = subject.endpoint, subject.place
    said = subject.sdk.without_secrets(exchange.reply.error or "")
    if exchange.status is None:
        return ProbeResult.fault("address", f"{endpoint.base_url}: {said}", _network_remedy(exchange, place))
    if exchange.status in (401, 403):
        if endpoint.api_key_env:
            return ProbeResult.fault(
                "key", said, f"Check {endpoint.api_key_env}, and that it may use this model."
            )
        remedy = f"Set {place}.api_key_env. Clients' keys do not reach `check`, `replay` or a judge."
        return ProbeResult.fault("key", said, remedy, matters=not endpoint.forward_client_key)
    if exchange.status in (402, 429):
        return ProbeResult.fault("key", said, "Check the account's credit and rate limits, then try again.")
    if "chat template" in said.lower():
        return ProbeResult.fault(
            "model", said, subject.remedy("template", "Or serve the instruction-tuned model.")
        )
    if listed and endpoint.model not in listed:
        return ProbeResult.fault("model", said, _name_remedy(subject, listed))
    if exchange.status >= 500:
        return ProbeResult.fault("model", said, "Wait until the model has loaded, or read the server's log.")
    if exchange.status in (400, 422) and re.search(r"\bstore\b", said):
        return ProbeResult.fault("model", said, f'Set {place}.drop = ["store"], which every copy carries.')
    if exchange.status in (400, 422):
        return ProbeResult.fault("model", said, f"Check {place}.model, and any `body` or `drop` beside it.")
    return ProbeResult.fault(
        "address", said, f"Check {place}.base_url, which usually ends in /v1, and the model's name."
    )


def _network_remedy(exchange: SdkResult, place: str) -> str:
    said = (exchange.error or "").upper()
    if exchange.timed_out:
        return "See whether the server is overloaded, or allow it longer with --timeout."
    if "CERTIFICATE" in said:
        return f"For a private authority, set {place}.ca_file."
    if "SSL" in said:
        return f"The server may speak plain HTTP: try http:// in {place}.base_url."
    return f"Start the server, or correct {place}.base_url."
