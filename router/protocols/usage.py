"""Read token counts from each server's format into one."""

import math
from dataclasses import dataclass, replace
from functools import reduce

from models.economics.prices.billed_usage import COUNTS, UNPINNED_REGIONS, BilledUsage, tier_named
from models.economics.prices.model_steps import Step
from router.protocols.documents import Document, as_count, as_dict, as_text, objects_in

MAX_LABEL_CHARACTERS = 40
ASCII_CHARACTERS_PER_TOKEN = 4
TOKENS_PER_MESSAGE = 4
"""What a chat template adds around each message."""
TOKENS_PER_ATTACHMENT = 765
"""Assumed for any image, sound or file. It is OpenAI's count for a detailed 1024-pixel square."""


def estimate_tokens(text: str) -> int:
    """Estimate a token for every four ASCII characters, and for every three bytes of other scripts."""
    if text.isascii():
        return math.ceil(len(text) / ASCII_CHARACTERS_PER_TOKEN)
    ascii_bytes = len(text.encode("ascii", "ignore"))
    other_bytes = len(text.encode(errors="replace")) - ascii_bytes
    return math.ceil(ascii_bytes / ASCII_CHARACTERS_PER_TOKEN + other_bytes / 3)


@dataclass(slots=True)
class Usage(BilledUsage[int]):
    """The usage of one call."""

    estimated: bool = False
    adjusted: bool = False
    """Whether the server's counts contradicted each other and were reconciled."""
    raw: Document | None = None
    steps: tuple[Step, ...] = ()
    """If several models worked on the call, each one's share. The call is then priced from these."""


def _paths(text: str) -> list[tuple[str, ...]]:
    return [tuple(path.split(".")) for path in text.split()]


# Where each count is found, in order of preference. In a list, a step picks the entries with that label.
_NAMES = {
    "input": "prompt_tokens input_tokens inputTokens promptTokenCount inputTokenCount prompt_token_count "
    "total_input_tokens billed_units.input_tokens tokens.input_tokens",
    "output": "completion_tokens output_tokens outputTokens candidatesTokenCount outputTokenCount "
    "candidates_token_count total_output_tokens billed_units.output_tokens tokens.output_tokens",
    "total": "total_tokens totalTokens totalTokenCount total_token_count",
    "read_inside": "prompt_tokens_details.cached_tokens input_tokens_details.cached_tokens "
    "input_token_details.cached_tokens input_tokens_details.cache_read_input_tokens prompt_cache_hit_tokens "
    "cached_tokens num_cached_tokens cached_prompt_text_tokens cachedContentTokenCount "
    "cached_content_token_count",
    "written_inside": "prompt_tokens_details.cache_write_tokens input_tokens_details.cache_write_tokens "
    "prompt_tokens_details.created_cache_tokens prompt_tokens_details.cache_creation_tokens "
    "prompt_tokens_details.cache_creation_input_tokens input_tokens_details.cache_creation_input_tokens",
    "read_beside": "cache_read_input_tokens cacheReadInputTokens cacheReadInputTokenCount",
    "written_beside": "cache_creation_input_tokens cacheWriteInputTokens cacheWriteInputTokenCount",
    "written_5m": "cache_creation.ephemeral_5m_input_tokens cacheDetails.5m",
    "written_1h": "cache_creation.ephemeral_1h_input_tokens cacheDetails.1h "
    "prompt_tokens_details.cache_creation_token_details.ephemeral_1h_input_tokens",
    "tool_input": "toolUsePromptTokenCount tool_use_prompt_token_count",
    "reasoning": "completion_tokens_details.reasoning_tokens output_tokens_details.reasoning_tokens "
    "output_tokens_details.thinking_tokens reasoning_tokens",
    "thoughts": "thoughtsTokenCount thoughts_token_count",
    "audio_input": "prompt_tokens_details.audio_tokens input_tokens_details.audio_tokens "
    "input_token_details.audio_tokens promptTokensDetails.AUDIO",
    "cached_audio": "prompt_tokens_details.cached_tokens_details.audio_tokens "
    "input_token_details.cached_tokens_details.audio_tokens cacheTokensDetails.AUDIO",
    "audio_output": "completion_tokens_details.audio_tokens output_tokens_details.audio_tokens "
    "output_token_details.audio_tokens candidatesTokensDetails.AUDIO",
    "image_output": "completion_tokens_details.image_tokens output_tokens_details.image_tokens "
    "candidatesTokensDetails.IMAGE",
    "citation": "citation_tokens",
    "web_searches": "server_tool_use.web_search_requests num_search_queries "
    "prompt_tokens_details.web_search_requests tool_calls_details.search_web.invocation",
}
_PLACES = (
    *(
        (key, None)
        for key in ("usage", "usageMetadata", "usage_metadata", "amazon-bedrock-invocationMetrics")
    ),
    *((key, "usage") for key in ("response", "message", "x_groq", "metadata", "result")),
)
_TOOL_COUNTS = {
    "web_search_call": "web_searches",
    "file_search_call": "file_searches",
    "code_interpreter_call": "hosted_tool_calls",
    "image_generation_call": "hosted_tool_calls",
}
_ANSWERING_STEPS = ("message", "compaction", "fallback_message")


def _as_tree() -> Document:
    """Arrange the paths as nested keys, whose leaves are a count's name and the rank of that path."""
    tree: Document = {}
    for count, names in _NAMES.items():
        for rank, (*steps, last) in enumerate(_paths(names)):
            reduce(lambda branch, step: branch.setdefault(step, {}), steps, tree)[last] = (count, rank)
    return tree


_TREE = _as_tree()


def find_usage(document: Document) -> Document | None:
    """Return the usage object of a whole reply or of a stream's event, wherever the provider put it."""
    for key, inner in _PLACES:
        if key in document and (
            found := as_dict(as_dict(document[key]).get(inner) if inner else document[key])
        ):
            return found
    return next(filter(None, (as_dict(c.get("usage")) for c in objects_in(document.get("choices")))), None)


def read_usage(reply: Document) -> Usage | None:
    """Read the usage of a whole reply, with the billable tool calls that Responses lists in `output`."""
    usage = normalise_usage(find_usage(reply))
    if usage is not None and "output" in reply:
        used = [_count_for(item) for item in objects_in(reply.get("output"))]
        for count in set(filter(None, used)):
            setattr(usage, count, getattr(usage, count) or used.count(count))
    return usage


def _count_for(item: Document) -> str | None:
    count = _TOOL_COUNTS.get(as_text(item.get("type")))
    # Opening a page and finding text in it are items of the same type, but only searches have a fee.
    if count == "web_searches" and as_dict(item.get("action")).get("type") not in (None, "search"):
        return None
    return count


def normalise_usage(reported: object) -> Usage | None:
    """Read a usage object. The result is None if it lacks the input or the output count; 0 is a count."""
    raw = as_dict(reported)
    counts: dict[str, int] = {}
    _collect(raw, _TREE, counts, {})
    if "input" not in counts or not counts.keys() & {"output", "total", "thoughts"}:
        return None
    usage = _reconciled(raw, counts)
    if raw.keys().isdisjoint(("iterations", "speed", "service_tier", "inference_geo")):
        return usage
    _add_iterations(usage, objects_in(raw.get("iterations")))
    tier = "fast" if raw.get("speed") == "fast" else as_text(raw.get("service_tier"))
    region = as_text(raw.get("inference_geo")).lower()[:MAX_LABEL_CHARACTERS]
    usage.billing_tier = tier_named(tier[:MAX_LABEL_CHARACTERS])
    usage.region = None if region in UNPINNED_REGIONS else region
    return usage


def _add_iterations(usage: Usage, iterations: list[Document]) -> None:
    """Take in what Anthropic leaves out of its totals: compaction, and the work of other models."""
    steps = [
        (as_text(each.get("type")), Step(used, as_text(each.get("model")) or None))
        for each in iterations
        if (used := normalise_usage(each | {"iterations": None}))
    ]
    for kind, step in steps:
        if kind == "compaction":
            for name in COUNTS:
                if added := getattr(step.usage, name):
                    setattr(usage, name, (getattr(usage, name) or 0) + added)
    own = [Step(replace(usage))]
    if serving := [step.model for kind, step in steps if kind == "fallback_message"]:
        # The totals may be either model's, and the reply does not say whether one that declined is billed.
        own = [Step(Usage(0, 0, web_searches=usage.web_searches))] + [
            step._replace(surely_billed=kind != "message" or step.model == serving[-1])
            for kind, step in steps
            if kind in _ANSWERING_STEPS
        ]
    # A step of an unknown type may be inside the totals already.
    others = [
        Step(step.usage, step.model or "", kind == "advisor_message")
        for kind, step in steps
        if kind not in _ANSWERING_STEPS
    ]
    if serving or others:
        usage.steps = (*own, *others)


def _reconciled(raw: Document, counts: dict[str, int]) -> Usage:
    get = counts.get
    read = get("read_inside") or get("read_beside", get("read_inside"))
    by_lifetime = get("written_5m", 0) + get("written_1h", 0)
    written = get("written_inside") or get("written_beside") or by_lifetime or None
    if written is None and counts.keys() & {"written_inside", "written_beside"}:
        written = 0
    stated_input = counts["input"] + get("tool_input", 0)
    stated_output = get("output", 0) + get("thoughts", 0)
    if "citation" in counts:
        # Perplexity, the only provider with citation tokens, counts them and reasoning beside the rest.
        stated_output += counts["citation"] + get("reasoning", 0)
    in_cache = (read or 0) + (written or 0)
    openai_shape = "prompt_tokens" in raw or "input_tokens_details" in raw
    beside = in_cache if _cache_is_beside(counts, in_cache, stated_output, openai_shape) else 0
    whole_input = max(stated_input + beside, in_cache)
    # Gemini and xAI count reasoning in the total, but not in the output.
    output = max(stated_output, get("total", 0) - stated_input - beside)
    reasoning = get("reasoning", get("thoughts"))
    audio = get("audio_input")
    usage = Usage(
        whole_input,
        output,
        cached_input_tokens=read,
        cache_write_tokens=written,
        reasoning_tokens=_at_most(reasoning, output),
        cache_write_1h_tokens=_at_most(get("written_1h"), written or 0),
        audio_input_tokens=audio and _at_most(max(0, audio - get("cached_audio", 0)), whole_input - in_cache),
        cached_audio_tokens=_at_most(get("cached_audio"), read or 0),
        audio_output_tokens=_at_most(get("audio_output"), output),
        image_output_tokens=_at_most(get("image_output"), output),
        citation_tokens=get("citation"),
        web_searches=get("web_searches"),
        raw=raw,
    )
    usage.adjusted = (
        whole_input != stated_input + (0 if openai_shape else beside)
        or ("output" in counts and output != stated_output)
        or usage.reasoning_tokens != reasoning
    )
    return usage


def _cache_is_beside(counts: dict[str, int], in_cache: int, output: int, openai_shape: bool) -> bool:
    """Say whether the input count leaves out cache reads and writes, as Anthropic's and Bedrock's do.

    Gateways copy those counts into OpenAI's shape either way, so there the figures have to decide.
    """
    if "output" in counts and counts.get("total") == counts["input"] + in_cache + output:
        return True
    if counts.get("read_inside") or counts.get("written_inside"):
        return False
    return not openai_shape or in_cache > counts["input"]


def _at_most(part: int | None, whole: int) -> int | None:
    return part and min(part, whole)


def _collect(given: Document, names: Document, counts: dict[str, int], ranks: dict[str, int]) -> None:
    for key, value in given.items():
        if value is None or (known := names.get(key)) is None:
            continue
        if type(known) is dict:
            _collect(value if type(value) is dict else _by_label(value), known, counts, ranks)
            continue
        name, rank = known
        count = value if type(value) is int and 0 <= value < 2**31 else as_count(value)
        if count is not None and (name not in ranks or rank < ranks[name]):
            counts[name], ranks[name] = count, rank


def _by_label(entries: object) -> Document:
    """Gemini and Bedrock give a breakdown as a list of labelled counts."""
    return {
        as_text(entry.get("modality", entry.get("ttl"))): entry.get("tokenCount", entry.get("inputTokens"))
        for entry in objects_in(entries)
    }
