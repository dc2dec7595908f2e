"""Read the load figures that vLLM, SGLang and llama.cpp publish at `/metrics`."""

import asyncio
import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Self

from prometheus_client.parser import text_string_to_metric_families

from models.frozen import Frozen
from router.attempts.connection import ClientContext, Connection
from router.attempts.transport import NETWORK_ERRORS

_TIMEOUT_S, _MAX_BYTES = 5, 8 * 2**20
_FIGURES = {
    "vllm:num_requests_running": "running",
    "vllm:num_requests_waiting": "waiting",
    "vllm:kv_cache_usage_perc": "kv_share",
    "vllm:gpu_cache_usage_perc": "kv_share",
    "vllm:prefix_cache_hits_total": "cache_hits",
    "vllm:prefix_cache_queries_total": "cache_queries",
    "vllm:num_preemptions_total": "preemptions",
    "sglang:num_running_reqs": "running",
    "sglang:num_queue_reqs": "waiting",
    "sglang:token_usage": "kv_share",
    "sglang:cached_tokens_total": "cache_hits",
    "sglang:prompt_tokens_total": "cache_queries",
    "sglang:num_retracted_requests_total": "preemptions",
    "llamacpp:requests_processing": "running",
    "llamacpp:requests_deferred": "waiting",
}

Reading = dict[str, float]


class EngineLoad(Frozen):
    """The engine's own figures over one step. A figure that the engine does not publish is null."""

    most_running: float | None
    most_waiting: float | None
    most_kv_share: float | None
    cached_share: float | None
    preemptions: float | None

    @classmethod
    def over(cls, readings: Sequence[Reading]) -> Self:
        def most(figure: str) -> float | None:
            return max((each[figure] for each in readings if figure in each), default=None)

        def rise(counter: str) -> float | None:
            last = readings[-1].get(counter)
            return None if last is None else max(0, last - readings[0].get(counter, 0))

        hits, queries = rise("cache_hits"), rise("cache_queries")
        return cls(
            most_running=most("running"),
            most_waiting=most("waiting"),
            most_kv_share=most("kv_share"),
            cached_share=min(1, hits / queries) if hits is not None and queries else None,
            preemptions=rise("preemptions"),
        )


def parse_metrics(text: str) -> Reading:
    """Read a metrics page. Figures are summed over the server's engines, but KV cache use is the highest."""
    # Histograms are most of the page, and parsing them would hold up the load.
    wanted = "\n".join(line for line in text.splitlines() if line.startswith(tuple(_FIGURES)))
    values = defaultdict(list)
    try:
        for family in text_string_to_metric_families(wanted):
            for sample in family.samples:
                # With priority scheduling, SGLang gives a queue's total and also each priority's part.
                is_part = _FIGURES.get(sample.name) in ("running", "waiting") and sample.labels.get(
                    "priority"
                )
                if sample.name in _FIGURES and math.isfinite(sample.value) and not is_part:
                    values[_FIGURES[sample.name]].append(sample.value)
    except ValueError:
        return {}
    return {figure: max(each) if figure == "kv_share" else sum(each) for figure, each in values.items()}


async def read_metrics(connection: Connection) -> Reading:
    """Fetch the server's metrics. The reading is empty if it offers none."""
    path = "/../metrics" if connection.base_url.endswith("/v1") else "/metrics"
    page = bytearray()
    try:
        async with asyncio.timeout(_TIMEOUT_S):
            response = await connection.pass_on("GET", path, ClientContext([]))
            try:
                async for chunk in response.aiter_bytes():
                    page += chunk
                    if len(page) > _MAX_BYTES:
                        break
            finally:
                await response.aclose()
    except NETWORK_ERRORS:
        return {}
    return parse_metrics(page.decode(errors="replace")) if response.status_code == 200 else {}
