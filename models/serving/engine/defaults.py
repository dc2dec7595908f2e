"""The limits on a batch that each engine applies when it is not given any."""

from typing import NamedTuple

from models.catalogue.hardware import Gpu
from models.serving.deployment import USUAL_STEP_TOKENS, Engine

_LARGE_GPU_GIB = 70


class BatchLimits(NamedTuple):
    requests: int
    step_tokens: int


def default_limits(engine: Engine, gpu: Gpu) -> BatchLimits:
    """The limits of one attention rank. vLLM's server lowers both on GPUs under 70 GiB, and on every A100."""
    if engine == "vllm" and (gpu.memory_gib < _LARGE_GPU_GIB or gpu.family == "ampere"):
        return BatchLimits(256, 2048)
    return BatchLimits({"vllm": 1024, "atom": 512}.get(engine, 2048), USUAL_STEP_TOKENS)
