"""A model, a precision and a parallel layout on a system."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from models.frozen import Frozen
from models.wording import counted

Dtype = Literal["bf16", "fp16", "fp8", "fp4", "nvfp4", "mxfp4", "int4"]
KvDtype = Literal["bf16", "fp16", "fp8"]
Engine = Literal["vllm", "sglang", "trtllm", "atom"]
GpuCount = Annotated[int, Field(ge=1, le=1024)]
MAX_DRAFT_TOKENS = 16
USUAL_STEP_TOKENS = 8192


class PrefillPool(Frozen):
    """Workers that only read prompts, and then send each request's KV cache to a decode worker."""

    workers: GpuCount = 1
    """Prefill workers in one replica."""
    tp: GpuCount = 1
    """GPUs of one worker."""
    ep: GpuCount = 1
    """The number of groups that a worker's experts are split into."""
    attention_dp: bool = False
    """Whether each of a worker's GPUs runs attention for its own prompts."""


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
    prefill: PrefillPool | None = None
    """A separate pool for prompts. `tp`, `pp`, `ep` and `attention_dp` then describe one decode worker."""
    decode_workers: GpuCount = 1
    """Decode workers in one replica, beside its `prefill` pool."""
    draft_tokens: int = Field(default=0, ge=0, le=MAX_DRAFT_TOKENS)
    """Tokens that speculative decoding guesses in each step. 0 turns it off, as engines do by default."""
    acceptance_length: float | None = Field(default=None, ge=1)
    """Mean tokens that a request gains in a step, the certain one included, as the engine logs it."""
    max_batch: int | None = Field(default=None, ge=1, le=65_536)
    """The most requests that one worker runs at once. By default, the engine's own limit on this GPU."""
    max_step_tokens: int | None = Field(default=None, ge=16, le=1_048_576)
    """The most tokens in one step (vLLM's max-num-batched-tokens). By default, the engine's own."""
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

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.decode_workers > 1 and not self.prefill:
            raise ValueError("decode_workers needs a prefill pool. Add `prefill`, or remove decode_workers.")
        if self.nodes and self.prefill:
            raise ValueError("pools take the fewest nodes that hold their workers. Remove `nodes`.")
        if self.acceptance_length and self.acceptance_length > self.draft_tokens + 1:
            raise ValueError(
                f"acceptance_length = {self.acceptance_length:g} is more than draft_tokens = "
                f"{self.draft_tokens} plus the certain token. Raise draft_tokens, or lower acceptance_length."
            )
        return self

    def serving_keys(self, *ignored: str) -> dict[str, object]:
        """The keys that affect capacity, but for `ignored`. A sweep holds only where they match."""
        keys = self.model_dump(exclude={"quality_from", "fabric_evidence", *ignored})
        # Sweeps in older ledgers record this figure where the deployment left it unset.
        return keys | {"max_step_tokens": self.max_step_tokens or USUAL_STEP_TOKENS}

    @property
    def gpus(self) -> int:
        """The GPUs of one replica, over both pools."""
        prefill_gpus = self.prefill.workers * self.prefill.tp if self.prefill else 0
        return self.decode_workers * self.tp * self.pp + prefill_gpus

    @property
    def decode_worker(self) -> Self:
        """One decode worker as a deployment of its own."""
        return self.model_copy(update={"prefill": None, "decode_workers": 1}) if self.prefill else self

    @property
    def prefill_worker(self) -> Self:
        """One prefill worker as a deployment of its own."""
        if not self.prefill:
            return self
        layout = self.prefill.model_dump(exclude={"workers"})
        plain = {"pp": 1, "draft_tokens": 0, "acceptance_length": None, "max_batch": None}
        return self.decode_worker.model_copy(update=layout | plain)

    @property
    def layout(self) -> str:
        """The layout in short, such as "TP4 PP2" or "prefill 2 x TP4, decode 1 x DP32 EP32, 3 drafts"."""
        ways = {"DP" if self.attention_dp else "TP": self.tp, "PP": self.pp, "EP": self.ep}
        text = " ".join(f"{name}{count}" for name, count in ways.items() if count > 1) or "1 GPU"
        if self.prefill:
            prefill = f"prefill {self.prefill.workers} x {self.prefill_worker.layout}"
            text = f"{prefill}, decode {self.decode_workers} x {text}"
        return f"{text}, {counted(self.draft_tokens, 'draft')}" if self.draft_tokens else text

    @property
    def in_words(self) -> str:
        return f"{self.model} ({self.dtype}, {self.layout})"
