"""The time of one engine step. The emulator, the simulation, the planner and calibration all call it.

A step gives every decoding request one token and works through some prompt tokens. Under pipeline
parallelism it is one turn of the pipeline: the time that its fullest micro-batch takes through all stages.
"""

from dataclasses import dataclass
from typing import NamedTuple

from models.arithmetic import larger, smaller
from models.fabric.wiring.collectives import CollectiveTimer
from models.serving.engine.shard import Shard
from models.serving.engine.tuning import Tuning


class Batch(NamedTuple):
    """The work in one step."""

    decodes: float = 0
    decode_context: float = 0
    """Mean tokens that a decoding request already holds."""
    prefill_tokens: float = 0
    prefill_context: float = 0
    """Mean tokens that a prompt token looks back on: half the prompt, if it is taken whole."""
    prompts: float = 0
    """Requests that the prompt tokens belong to."""


class StepTime(NamedTuple):
    compute_s: float
    memory_s: float
    communication_s: float
    overhead_s: float
    """Kernel launches, scheduling, sampling and pipeline bubbles."""

    @property
    def total_s(self) -> float:
        return self.compute_s + self.memory_s + self.communication_s + self.overhead_s


@dataclass(frozen=True, slots=True)
class StepCollectives:
    """What the GPUs of a replica send each other for each token."""

    exchange: CollectiveTimer
    exchanges: float
    exchange_token_bytes: float
    handoff: CollectiveTimer
    handoffs: float
    node_handoff: CollectiveTimer
    node_handoffs: float


@dataclass(frozen=True, slots=True)
class StepModel:
    shard: Shard
    tuning: Tuning
    traffic: StepCollectives


def step_time(model: StepModel, batch: Batch) -> StepTime:
    shard, tuning = model.shard, model.tuning
    all_decodes, decode_context, prefill, prefill_context, prompts = batch
    # A micro-batch, and the busiest attention rank's part of it. Neither can split one prompt's chunk.
    lanes = smaller(shard.stages, larger(larger(prompts, 1), prefill / shard.max_step_tokens))
    in_flight = smaller(shard.stages, larger(all_decodes, 1))
    prefill, decodes = prefill / lanes, all_decodes / in_flight
    own_prefill = prefill / smaller(shard.attention_ranks, larger(prompts / lanes, 1))
    own_decodes = decodes / smaller(shard.attention_ranks, larger(decodes, 1))
    tokens, own_tokens = decodes + prefill, own_decodes + own_prefill

    # The last stage alone runs the output head, once for every micro-batch in flight.
    compute, memory = _roofline(
        (own_tokens * shard.dense_token_s + in_flight * own_decodes * shard.head_token_s)
        / tuning.dense_efficiency,
        (shard.dense_read_s + in_flight * shard.head_read_s) / tuning.dense_read_efficiency,
        tuning.roofline_norm,
    )
    expert_compute, expert_memory = _experts_s(shard, tuning, tokens)
    decode_pairs = own_decodes * attended(shard, decode_context)
    prefill_pairs = own_prefill * attended(shard, prefill_context)
    attention = decode_pairs * shard.decode_pair_s + prefill_pairs * shard.prefill_pair_s
    compute = compute + expert_compute + attention / tuning.attention_efficiency
    # A recurrent state is read and written back in every step.
    cache_tokens = decode_pairs + 2 * own_decodes * shard.state_tokens
    memory = memory + expert_memory + cache_tokens * shard.kv_read_s / tuning.kv_read_efficiency
    memory = memory + own_tokens * shard.residual_token_s * tuning.residual_passes / tuning.memory_efficiency

    communication = _communication_s(model, tokens)
    overhead = tuning.step_s + shard.layers * tuning.layer_s + shard.moe_layers * tuning.moe_layer_s
    overhead = overhead + in_flight * own_decodes * tuning.sequence_s
    overhead = overhead + (compute + memory) * tuning.pipeline_bubble * (in_flight - 1)
    overhead = overhead + (shard.stages > 1) * (all_decodes + batch.prefill_tokens) * tuning.pipeline_token_s
    # The GPU waits when the CPU launches kernels more slowly than it runs them.
    busy, launching = (
        compute + memory + communication + overhead,
        (prefill > 0) * shard.layers * tuning.launch_s,
    )
    return StepTime(compute, memory, communication, overhead + larger(launching - busy, 0))


def attended(shard: Shard, context: float) -> float:
    """The tokens of the context that the average layer looks at."""
    forgotten = shard.sliding_share * larger(context - shard.sliding_window, 0)
    return context - forgotten - shard.sparse_share * larger(context - shard.sparse_tokens, 0)


def held(shard: Shard, context: float) -> float:
    """The room in the KV cache, in tokens, that a request with this context takes."""
    return context - shard.sliding_share * larger(context - shard.sliding_window, 0) + shard.state_tokens


def _roofline(compute_s: float, memory_s: float, norm: float) -> tuple[float, float]:
    """Combine compute and memory time, which overlap in part, as a p-norm, and share it out between them."""
    compute_weight, memory_weight = compute_s**norm, memory_s**norm
    scale = (compute_weight + memory_weight) ** (1 / norm - 1)
    return compute_weight * scale, memory_weight * scale


def _experts_s(shard: Shard, tuning: Tuning, tokens: float) -> tuple[float, float]:
    """The experts' compute and memory time. Grouped products of a few tokens each do not overlap the two."""
    narrowness = 1 + tuning.expert_half_width / shard.expert_width
    imbalance = 1 + tuning.expert_imbalance * (1 - 1 / shard.expert_groups)
    share_read = 1 - (1 - shard.routed_share) ** (tokens**tuning.routing_exponent)
    return (
        tokens * shard.expert_token_s * narrowness * imbalance / tuning.expert_efficiency,
        share_read * shard.expert_read_s / tuning.expert_read_efficiency,
    )


def reserved(model: StepModel, input_tokens: float, output_tokens: float) -> float:
    """The room in the KV cache, in tokens, that admitting a request takes."""
    return held(model.shard, input_tokens + model.tuning.output_reserve * output_tokens)


def intake_s(model: StepModel, input_tokens: float) -> float:
    """The time from sending a request until it is in the engine's queue."""
    return model.tuning.request_s + model.tuning.tokenise_s * input_tokens


def _communication_s(model: StepModel, tokens: float) -> float:
    traffic, activations = model.traffic, tokens * model.shard.token_bytes
    return (
        traffic.exchanges * traffic.exchange.time_s(tokens * traffic.exchange_token_bytes)
        + traffic.handoffs * traffic.handoff.time_s(activations)
        + traffic.node_handoffs * traffic.node_handoff.time_s(activations)
    )
