"""The fitted constants that apply to one kind of GPU, engine and arithmetic."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from models.catalogue.hardware import Family
from models.fabric.wiring.collectives import Constants
from models.serving.deployment import Engine
from models.serving.engine.precision import Arithmetic

# Power limit over 16-bit peak of each family's main part. A sibling with less lowers its clock under load.
_FULL_WATTS_PER_TFLOPS: dict[Family, float] = {
    "ampere": 400 / 312,
    "ada": 350 / 362,
    "hopper": 700 / 989,
    "hopper-hbm3e": 700 / 989,
    "blackwell": 1000 / 2250,
    "blackwell-rtx": 600 / 504,
    "cdna3": 750 / 1307,
    "cdna4": 1400 / 2516,
}


class Stack(NamedTuple):
    """The hardware and software that choose the constants. None belongs to a model or to a source of data."""

    family: Family
    watts_per_tflops: float
    engine: Engine
    early_engine: bool
    engine_months: int
    dense_arithmetic: Arithmetic
    expert_arithmetic: Arithmetic
    fp8_attention: bool
    latent_attention: bool
    sparse_attention: float
    """The attention passes in each layer of a sparse model, and 0 for any other."""
    recurrent_layers: bool
    shared_experts: bool
    attention_dp: bool

    @property
    def on_rocm(self) -> bool:
        return self.family.startswith("cdna")


@dataclass(frozen=True, slots=True)
class Tuning:
    """The constants of one stack. Efficiencies are shares of data-sheet peaks, and none exceeds 1."""

    memory_efficiency: float
    dense_read_efficiency: float
    expert_read_efficiency: float
    kv_read_efficiency: float
    dense_efficiency: float
    expert_efficiency: float
    attention_efficiency: float
    decode_attention_efficiency: float
    index_efficiency: float
    roofline_norm: float
    """How far memory and compute time overlap: 1 adds them, and infinity takes the larger."""
    expert_half_width: float
    """The width at which an expert's matrices reach half the efficiency of a wide one."""
    expert_imbalance: float
    """How much longer than the mean the busiest of many expert groups works."""
    expert_read_imbalance: float
    """By how many standard deviations the busiest group reads more experts than the mean one."""
    routing_exponent: float
    """Tokens choose alike, so n of them touch as many experts as n to this power would at random."""
    residual_passes: float
    step_s: float
    layer_s: float
    moe_layer_s: float
    sequence_s: float
    launch_s: float
    """The time to launch a layer's kernels in a step with prompt tokens, which runs without CUDA graphs."""
    pipeline_bubble: float
    pipeline_token_s: float
    """The time to pass a token between stages through the host, as engines written in Python do."""
    network_s: float
    """What a layer's dispatch and combine take across nodes beyond that, however few the tokens."""
    network_time: float
    """How many times longer a step's exchanges take across nodes than the same collectives do alone."""
    draft_acceptance: float
    """The chance that a draft token is right, if those before it were."""
    draft_layers: float
    """A draft's fixed time, in that of the model's own layers."""
    draft_sequence_s: float
    request_s: float
    tokenise_s: float
    memory_share: float
    output_reserve: float
    """The share of its answer for which a request takes room in the cache on admission."""
    clump_share: float
    burst_share: float
    burst_prompts: float
    client_s: float
    waiting_steps: float
    pool_queue_share: float
    pool_burst_share: float
    pool_request_s: float
    pool_drain_share: float
    """These, from `clump_share` on, describe benchmarks whose clients start together. Capacity uses none."""


def tuning_of(stack: Stack, constants: Constants) -> Tuning:
    return Tuning(
        **_efficiencies(stack, constants),
        **_fixed_times(stack, constants),
        roofline_norm=constants["step.roofline_norm"],
        expert_half_width=constants["moe.half_width"],
        expert_imbalance=constants["moe.dp_imbalance" if stack.attention_dp else "moe.imbalance"],
        network_s=stack.attention_dp * constants["network.layer_us"] * 1e-6,
        expert_read_imbalance=constants["moe.read_imbalance"],
        routing_exponent=constants["moe.routing_exponent"],
        residual_passes=constants["step.residual_passes"],
        pipeline_bubble=constants["step.pipeline_bubble"],
        pipeline_token_s=0 if stack.engine == "trtllm" else constants["step.pipeline_token_us"] * 1e-6,
        network_time=constants["network.step_time" if stack.attention_dp else "network.all_reduce_time"],
        draft_acceptance=constants["draft.acceptance"],
        draft_layers=constants["draft.layers"],
        draft_sequence_s=1e-6
        * constants.get(f"engine.{stack.engine}.draft_sequence_us", constants["draft.sequence_us"]),
        pool_queue_share=constants["pool.queue_share"],
        pool_burst_share=constants["pool.burst_share"],
        pool_request_s=constants["pool.request_ms"] * 1e-3,
        pool_drain_share=constants["pool.drain_share"],
        request_s=constants["request.overhead_ms"] * 1e-3,
        tokenise_s=constants["request.token_us"] * 1e-6,
        memory_share=constants["memory.usable_share"],
        # TensorRT-LLM admits only what can finish. The others admit on present use and preempt if wrong.
        output_reserve=1 if stack.engine == "trtllm" else constants["memory.output_reserve"],
        clump_share=constants["burst.clump_share"],
        # SGLang holds decoding back for prompts, so clients that start together stay together.
        burst_share=constants["burst.prefill_first_share" if stack.engine == "sglang" else "burst.share"],
        burst_prompts=constants["burst.prompts"],
        client_s=constants["burst.client_ms"] * 1e-3,
        waiting_steps=constants["burst.trtllm_steps" if stack.engine == "trtllm" else "burst.steps"],
    )


def _efficiencies(stack: Stack, constants: Constants) -> dict[str, float]:
    power_share = min(1, stack.watts_per_tflops / _FULL_WATTS_PER_TFLOPS[stack.family])
    memory = constants[f"gpu.{stack.family}.memory"]
    compute = constants[f"gpu.{stack.family}.compute"] * power_share ** constants["gpu.power_exponent"]
    compute *= constants.get(f"engine.{stack.engine}.compute", 1)
    kv = memory * (constants["rocm.kv_read"] if stack.on_rocm else 1)
    experts = compute * constants.get(f"engine.{stack.engine}.experts", 1)
    if stack.latent_attention:
        kv *= constants["mla.kv_read"] / constants["age.mla_time"] ** (stack.engine_months / 12)
    return {
        "memory_efficiency": memory,
        "dense_read_efficiency": memory * constants.get(f"{stack.dense_arithmetic}.read", 1),
        "expert_read_efficiency": memory * constants.get(f"{stack.expert_arithmetic}.read", 1),
        "kv_read_efficiency": kv,
        "dense_efficiency": compute * constants.get(f"{stack.dense_arithmetic}.compute", 1),
        "expert_efficiency": experts * constants.get(f"{stack.expert_arithmetic}.compute", 1),
        "attention_efficiency": compute,
        "index_efficiency": compute * constants["sparse.index_compute"],
        "decode_attention_efficiency": compute * (1 + stack.fp8_attention),
    }


def _fixed_times(stack: Stack, constants: Constants) -> dict[str, float]:
    engine, kernel_s = f"engine.{stack.engine}", _kernel_time(stack, constants) * 1e-6
    layer_us, sequence_us = _layer_us(stack, constants), constants[f"{engine}.sequence_us"]
    if stack.early_engine and stack.engine != "trtllm":
        port = constants["early.rocm_time"] if stack.on_rocm else 1
        layer_us *= constants["early.layer_time"] * port
        sequence_us *= constants["early.sequence_time"] * port
    return {
        "step_s": constants["step.fixed_us"] * 1e-6,
        "layer_s": layer_us * kernel_s,
        "moe_layer_s": _moe_layer_us(stack, constants) * kernel_s,
        "sequence_s": sequence_us * 1e-6,
        "launch_s": constants[f"{engine}.launch_us"] * 1e-6,
    }


def _kernel_time(stack: Stack, constants: Constants) -> float:
    """How long a small kernel takes on this GPU, against an H100."""
    if stack.family != "blackwell":
        return constants["rocm.kernel_time"] if stack.on_rocm else 1
    # Its siblings with a higher power limit hold a higher clock.
    headroom = max(1, stack.watts_per_tflops / _FULL_WATTS_PER_TFLOPS[stack.family])
    return constants["gpu.blackwell.kernel_time"] / math.pow(
        headroom, constants["gpu.blackwell.clock_exponent"]
    )


def _layer_us(stack: Stack, constants: Constants) -> float:
    """The fixed time of every layer: the engine's own, and that of each extra kernel that it runs."""
    ranks = "rocm" if stack.on_rocm else "gpu.blackwell" if stack.family == "blackwell" else "step"
    runs = {
        f"engine.{stack.engine}.layer_us": 1,
        "mla.layer_us": stack.latent_attention,
        "sparse.layer_us": stack.sparse_attention,
        "recurrent.layer_us": stack.recurrent_layers,
        # TensorRT-LLM quantises activations inside its other kernels.
        "step.quantise_us": stack.dense_arithmetic in ("fp8", "fp4") and stack.engine != "trtllm",
        "dequantised.layer_us": stack.expert_arithmetic == "dequantised",
        f"{ranks}.dp_layer_us": stack.attention_dp,
    }
    return sum(constants[name] * times for name, times in runs.items())


def _moe_layer_us(stack: Stack, constants: Constants) -> float:
    """The further fixed time of a layer with experts, for routing, sorting and summing."""
    engine = f"engine.{stack.engine}"
    time_us = constants[f"{engine}.moe_layer_us"] + stack.shared_experts * constants["moe.shared_layer_us"]
    time_us += (stack.dense_arithmetic == "fp8") * constants.get(f"{engine}.fp8_moe_layer_us", 0)
    factors = [f"{stack.expert_arithmetic}.moe_time", f"gpu.{stack.family}.moe_time"]
    # SGLang has fused kernels for layers that pair latent attention with experts.
    factors += [f"{engine}.mla_moe_time"] * stack.latent_attention
    aged = math.pow(constants["age.moe_time"], stack.engine_months / 12)
    return time_us * aged * math.prod(constants.get(name, 1) for name in factors)
