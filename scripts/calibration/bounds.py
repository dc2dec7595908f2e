"""Every fitted constant: where its fit starts, and the bounds that physics or measurement put on it."""

from typing import NamedTuple, get_args

from models.catalogue.hardware import Family
from models.fabric.wiring.collectives import PCIE_MEASURED_SHARES
from models.serving.deployment import Engine


class Bound(NamedTuple):
    start: float
    low: float
    high: float


FROM_COLLECTIVES = {
    "link.efficiency": Bound(0.75, 0.3, 1),
    "link.pair_loss": Bound(0.1, 0.001, 0.5),
    "link.in_switch_gain": Bound(1.2, 1, 1.35),
    "link.latency_us": Bound(8, 1, 40),
    "link.hop_us": Bound(1, 0.1, 5),
    "link.kernel_latency_us": Bound(4, 1, 20),
    "link.kernel_peer_us": Bound(0.2, 0.01, 2),
    "link.quick_efficiency": Bound(0.35, 0.1, 0.5),
    "link.bulk_latency_factor": Bound(3, 1, 8),
    "pcie.latency_us": Bound(4, 1, 40),
    "pcie.hop_us": Bound(1.7, 0.1, 5),
    "pcie.bridged_efficiency": Bound(0.7, 0.3, 0.9),
}

FROM_SERVING = {
    **{f"gpu.{family}.memory": Bound(0.78, 0.4, 0.95) for family in get_args(Family)},
    **{f"gpu.{family}.compute": Bound(0.65, 0.25, 0.95) for family in get_args(Family)},
    **{f"engine.{engine}.layer_us": Bound(50, 5, 200) for engine in get_args(Engine)},
    **{f"engine.{engine}.moe_layer_us": Bound(30, 1, 200) for engine in get_args(Engine)},
    **{f"engine.{engine}.sequence_us": Bound(15, 1, 200) for engine in get_args(Engine)},
    **{f"engine.{engine}.launch_us": Bound(500, 50, 4000) for engine in get_args(Engine)},
    "age.mla_time": Bound(1.3, 1, 4),
    "age.moe_time": Bound(1.3, 1, 4),
    "burst.client_ms": Bound(0.5, 0.02, 5),
    "burst.clump_share": Bound(0.02, 0.001, 0.3),
    "burst.prefill_first_share": Bound(0.2, 0.005, 0.5),
    "burst.prompts": Bound(0.25, 0.01, 0.5),
    "burst.share": Bound(0.05, 0.005, 0.5),
    "burst.steps": Bound(2, 0.5, 12),
    "burst.trtllm_steps": Bound(2, 0.5, 12),
    "dequantised.compute": Bound(0.8, 0.3, 1),
    "dequantised.layer_us": Bound(10, 1, 100),
    "dequantised.read": Bound(0.9, 0.4, 1),
    "draft.acceptance": Bound(0.72, 0.5, 0.85),
    "draft.layers": Bound(2.5, 1, 12),
    "draft.sequence_us": Bound(3, 0.2, 50),
    "early.layer_time": Bound(1.3, 1, 4),
    "early.rocm_time": Bound(1.5, 1, 5),
    "early.sequence_time": Bound(3, 1, 20),
    "engine.sglang.compute": Bound(0.95, 0.5, 1),
    "engine.sglang.draft_sequence_us": Bound(10, 0.2, 100),
    "engine.sglang.experts": Bound(0.9, 0.3, 1),
    "engine.sglang.mla_moe_time": Bound(0.8, 0.2, 1),
    "engine.vllm.compute": Bound(0.95, 0.6, 1),
    "engine.vllm.experts": Bound(0.9, 0.3, 1),
    "engine.vllm.fp8_moe_layer_us": Bound(20, 1, 150),
    "fp4.compute": Bound(0.8, 0.3, 1),
    "fp4.moe_time": Bound(0.9, 0.3, 1.5),
    "fp4.read": Bound(0.9, 0.4, 1),
    "fp8.compute": Bound(0.9, 0.4, 1),
    "gpu.blackwell.clock_exponent": Bound(0.4, 0.05, 1),
    "gpu.blackwell.dp_layer_us": Bound(20, 1, 200),
    "gpu.blackwell.kernel_time": Bound(1, 0.5, 2),
    "gpu.cdna3.moe_time": Bound(1.5, 1, 5),
    "gpu.power_exponent": Bound(0.4, 0.05, 1),
    "memory.output_reserve": Bound(0.75, 0.5, 1),
    "memory.usable_share": Bound(0.9, 0.8, 0.96),
    "mla.kv_read": Bound(0.8, 0.2, 1),
    "mla.layer_us": Bound(20, 1, 150),
    "moe.dp_imbalance": Bound(0.5, 0.01, 3),
    "moe.half_width": Bound(500, 10, 5000),
    "moe.imbalance": Bound(1, 0.05, 6),
    "moe.read_imbalance": Bound(1, 0.1, 3),
    "moe.routing_exponent": Bound(0.9, 0.5, 1),
    "moe.shared_layer_us": Bound(20, 1, 150),
    "network.all_reduce_time": Bound(1.5, 1, 5),
    "network.layer_us": Bound(50, 5, 400),
    "network.step_time": Bound(1.5, 1, 5),
    "pool.burst_share": Bound(0.06, 0.01, 0.5),
    "pool.drain_share": Bound(0.03, 0.005, 0.15),
    "pool.queue_share": Bound(1, 0.1, 10),
    "pool.request_ms": Bound(100, 5, 500),
    "recurrent.layer_us": Bound(20, 1, 150),
    "request.overhead_ms": Bound(10, 1, 100),
    "request.token_us": Bound(2, 0.1, 20),
    "rocm.dp_layer_us": Bound(40, 1, 200),
    "rocm.kernel_time": Bound(1, 0.5, 3),
    "rocm.kv_read": Bound(0.9, 0.3, 1),
    "sparse.index_compute": Bound(0.5, 0.05, 1),
    "sparse.layer_us": Bound(50, 5, 300),
    "step.dp_layer_us": Bound(20, 1, 200),
    "step.fixed_us": Bound(500, 20, 4000),
    "step.pipeline_bubble": Bound(0.03, 0.002, 0.3),
    "step.pipeline_token_us": Bound(3, 0.2, 20),
    "step.quantise_us": Bound(8, 0.5, 50),
    "step.residual_passes": Bound(12, 2, 60),
    "step.roofline_norm": Bound(1.5, 1, 6),
    "pcie.slot_efficiency": Bound(0.55, *PCIE_MEASURED_SHARES),
    # Two GPUs on PCIe 5 were measured at up to 38 GB/s, and eight at 23.
    "pcie.host_gbyte_s": Bound(34, 10, 38),
    "pcie.rank_exponent": Bound(0.35, 0.05, 1.8),
}

BOUNDS = FROM_COLLECTIVES | FROM_SERVING
