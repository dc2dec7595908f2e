"""A model, a precision and a parallel layout on a system."""

from typing import Annotated, Literal

from pydantic import Field

from models.frozen import Frozen

Dtype = Literal["bf16", "fp16", "fp8", "fp4", "nvfp4", "mxfp4", "int4"]
KvDtype = Literal["bf16", "fp16", "fp8"]
Engine = Literal["vllm", "sglang", "trtllm"]
GpuCount = Annotated[int, Field(ge=1, le=1024)]


class Deployment(Frozen):
    model: str
    """A model of the catalogue, or its instruct, base or quantised sibling, by its Hugging Face name."""
    system: str
    """A system of the catalogue: see `breakeven fabric list`."""
    dtype: Dtype = "bf16"
    """Precision of the weights. fp4 is nvfp4."""
    kv_dtype: KvDtype = "bf16"
    """Precision of the KV cache. Engines keep 16 bits unless told otherwise."""
    engine: Engine = "vllm"
    """The serving engine."""
    tp: GpuCount = 1
    """Tensor-parallel GPUs."""
    pp: GpuCount = 1
    """Pipeline stages."""
    ep: GpuCount = 1
    """The number of groups that the experts are split into. The groups share the `tp` GPUs."""
    attention_dp: bool = False
    """Whether each of the `tp` GPUs runs attention for its own requests, and shares only the experts."""
    max_batch: int | None = Field(default=None, ge=1, le=65_536)
    """The most requests that run at once (vLLM's max-num-seqs). By default, the engine's own."""
    max_step_tokens: int = Field(default=8192, ge=16, le=1_048_576)
    """The most tokens in one step (vLLM's max-num-batched-tokens)."""
    nodes: GpuCount | None = None
    """Nodes that one replica is spread over, evenly. By default, the fewest that hold it."""
    fabric: str | None = None
    """A scale-up fabric in place of the system's."""
    network: str | None = None
    """A scale-out network in place of the system's."""
    fabric_evidence: str | None = None
    """A folder that `breakeven fabric script` filled. Its measurements replace the fabric's formulas."""
    quality_from: str | None = None
    """The endpoint whose acceptance this deployment borrows, if no endpoint runs it."""

    @property
    def gpus(self) -> int:
        return self.tp * self.pp

    @property
    def layout(self) -> str:
        """The parallel layout in short, such as "TP4 PP2"."""
        ways = {"DP" if self.attention_dp else "TP": self.tp, "PP": self.pp, "EP": self.ep}
        return " ".join(f"{name}{count}" for name, count in ways.items() if count > 1) or "1 GPU"

    @property
    def in_words(self) -> str:
        return f"{self.model} ({self.dtype}, {self.layout})"
