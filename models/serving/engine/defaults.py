"""The limits on a batch that each engine applies when it is not given any."""

from typing import NamedTuple

from models.catalogue.hardware import Gpu
from models.serving.deployment import USUAL_STEP_TOKENS, Engine


class BatchLimits(NamedTuple):
    requests: int
    step_tokens: int


def default_limits(engine: Engine, gpu: Gpu) -> BatchLimits:
    """The limits of one attention rank. vLLM 0.36 and SGLang 1.0 choose theirs by the GPU's memory."""
    gib = gpu.memory_gib
    if engine == "vllm":
        small = gib < 70 or gpu.family == "ampere"
        return BatchLimits(256, 2048) if small else BatchLimits(1024, 8192 if gib < 160 else 16_384)
    if engine == "sglang":
        return BatchLimits(2048, 2048 if gib < 20 else 4096 if gib < 60 else 8192 if gib < 160 else 16_384)
    return BatchLimits(512 if engine == "atom" else 2048, USUAL_STEP_TOKENS)
