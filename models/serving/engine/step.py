"""The time of one engine step. The emulator, the simulation, the planner and calibration all call it.

A step gives every decoding request one token, or checks its drafts and keeps those that were right, and
works through some prompt tokens. Under pipeline parallelism it is one turn of the pipeline: the time that
its fullest micro-batch takes through all stages.
"""

from dataclasses import dataclass
from typing import NamedTuple

from models.arithmetic import larger, smaller
from models.fabric.wiring.collectives import CollectiveTimer
from models.serving.engine.shard import Shard
from models.serving.engine.tuning import Tuning

MOST_DRAFTS_MEASURED = 3
"""Acceptance flattens soon after, so longer drafts gain nothing unless their acceptance length is given."""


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

    exchanges: float
    """The layers that dispatch tokens and combine results. Under tensor parallelism both are all-reduces."""
    dispatch: CollectiveTimer
    dispatch_token_bytes: float
    combine: CollectiveTimer
    combine_token_bytes: float
    on_network: bool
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
    checked = 1 + shard.draft_tokens
    own_checked = own_decodes * checked
    tokens, own_tokens = decodes * checked + prefill, own_checked + own_prefill

    # The last stage alone runs the output head, once for every micro-batch in flight.
    compute, memory = _roofline(
        (own_tokens * shard.dense_token_s + in_flight * own_checked * shard.head_token_s)
        / tuning.dense_efficiency,
        (shard.dense_read_s + in_flight * shard.head_read_s) / tuning.dense_read_efficiency,
        tuning.roofline_norm,
    )
    expert_compute, expert_memory = _experts_s(shard, tuning, tokens)
    decode_pairs = own_decodes * attended(shard, decode_context)
    prefill_pairs = own_prefill * attended(shard, prefill_context)
    compute = compute + expert_compute + prefill_pairs * shard.prefill_pair_s / tuning.attention_efficiency
    indexed_pairs = own_prefill * prefill_context + own_checked * decode_context
    compute = compute + indexed_pairs * shard.index_pair_s / tuning.index_efficiency
    # A request's drafts share one read of its cache. A recurrent state is read and written back.
    cache_compute, cache_memory = _roofline(
        decode_pairs * checked * shard.decode_pair_s / tuning.decode_attention_efficiency,
        (decode_pairs + 2 * own_decodes * shard.state_tokens) * shard.kv_read_s / tuning.kv_read_efficiency,
        tuning.roofline_norm,
    )
    compute, memory = compute + cache_compute, memory + expert_memory + cache_memory
    memory = memory + own_tokens * shard.residual_token_s * tuning.residual_passes / tuning.memory_efficiency

    communication = _communication_s(model, tokens)
    overhead = tuning.step_s + shard.layers * tuning.layer_s + shard.moe_layers * tuning.moe_layer_s
    overhead = overhead + in_flight * own_decodes * tuning.sequence_s
    overhead = overhead + (all_decodes > 0) * _drafting_s(model, own_decodes)
    overhead = overhead + (compute + memory) * tuning.pipeline_bubble * (in_flight - 1)
    overhead = overhead + (shard.stages > 1) * (all_decodes + batch.prefill_tokens) * tuning.pipeline_token_s
    # The GPU waits when the CPU launches kernels more slowly than it runs them.
    busy, launching = (
        compute + memory + communication + overhead,
        (prefill > 0) * shard.layers * tuning.launch_s,
    )
    return StepTime(compute, memory, communication, overhead + larger(launching - busy, 0))


def _drafting_s(model: StepModel, requests: float) -> float:
    """Each draft is a pass through the draft layer and the output head, after the draft before it."""
    shard, tuning = model.shard, model.tuning
    layer_s = (tuning.layer_s + tuning.moe_layer_s) * tuning.draft_layers
    head_s = (
        shard.head_read_s / tuning.memory_efficiency
        + requests * shard.head_token_s / tuning.attention_efficiency
    )
    return shard.draft_tokens * (layer_s + head_s + requests * tuning.draft_sequence_s)


def accepted_tokens(model: StepModel) -> float:
    """The mean tokens that a request gains in a step. Each draft counts only if all before it were right."""
    given, chance = model.shard.acceptance_length, model.tuning.draft_acceptance
    usual: float = (1 - chance ** (1 + smaller(model.shard.draft_tokens, MOST_DRAFTS_MEASURED))) / (
        1 - chance
    )
    return given + (given == 0) * usual


def steps_for(model: StepModel, output_tokens: float) -> float:
    """The steps that an answer takes. The first reads the prompt and gives one token."""
    return 1 + (output_tokens - 1) / accepted_tokens(model)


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
    scale = (compute_weight + memory_weight + 1e-60) ** (1 / norm - 1)
    return compute_weight * scale, memory_weight * scale


def _experts_s(shard: Shard, tuning: Tuning, tokens: float) -> tuple[float, float]:
    """The experts' compute and memory time. Grouped products of a few tokens each do not overlap the two."""
    narrowness = 1 + tuning.expert_half_width / shard.expert_width
    imbalance = 1 + tuning.expert_imbalance * (1 - 1 / shard.expert_groups)
    share_read = 1 - (1 - shard.routed_share) ** (tokens**tuning.routing_exponent)
    # A step waits for the group that happens to have the most experts to read.
    deviation = (share_read * (1 - share_read) * (1 - 1 / shard.expert_groups) / shard.group_experts) ** 0.5
    share_read = smaller(1, share_read + tuning.expert_read_imbalance * deviation)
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
    traffic, tuning, activations = model.traffic, model.tuning, tokens * model.shard.token_bytes
    exchange_s = traffic.dispatch.time_s(tokens * traffic.dispatch_token_bytes)
    exchange_s = exchange_s + traffic.combine.time_s(tokens * traffic.combine_token_bytes)
    exchange_s = exchange_s + traffic.on_network * (tuning.network_s + exchange_s * (tuning.network_time - 1))
    return (
        traffic.exchanges * exchange_s
        + traffic.handoffs * traffic.handoff.time_s(activations)
        + traffic.node_handoffs * traffic.node_handoff.time_s(activations)
    )
