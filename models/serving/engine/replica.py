"""A deployment resolved against the catalogue: one running copy of a model."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from models.catalogue.architecture import Architecture
from models.catalogue.catalogue import Catalogue, look_up
from models.catalogue.hardware import Gpu, System
from models.errors import InputError
from models.fabric.wiring.collectives import Constants, fitted_constants
from models.fabric.wiring.interconnect import (
    Degradation,
    Interconnect,
    MeasuredWiring,
    Placement,
    interconnect_of,
)
from models.serving.deployment import Deployment
from models.serving.engine.communication import tensor_placement, traffic_of
from models.serving.engine.defaults import default_limits
from models.serving.engine.layout import check_layout, nodes_of
from models.serving.engine.memory import GIB, Memory, memory_of
from models.serving.engine.pools import KvLink, Pools, kv_link
from models.serving.engine.precision import dense_dtype, precision_on
from models.serving.engine.shard import shard_of
from models.serving.engine.step import Batch, StepCollectives, StepModel, StepTime, step_time
from models.serving.engine.tuning import Stack, tuning_of

MIN_KV_TOKENS = 2048


@dataclass(frozen=True)
class Replica:
    """One running copy of a model on known hardware. It is hashable, so results can be cached by it.

    With pools it is all their workers together, and its memory, placement and steps are a decode worker's.
    """

    deployment: Deployment
    model: Architecture
    gpu: Gpu
    system: System
    wiring: Interconnect
    nodes: int
    replicas_per_node: int
    """Copies that run in one node, and share its PCIe paths and NICs. By default the node is full."""
    early_engine: bool = False
    """Whether the engine is a release from 2024 or before, as in old benchmarks."""
    engine_months: int = 0
    """How much older than current releases the engine of a benchmark is."""

    @property
    def gpus(self) -> int:
        return self.deployment.gpus

    @property
    def max_batch(self) -> int:
        """The most requests that run at once. An engine's own limit holds for each attention rank."""
        deployment = self.deployment
        lanes = deployment.tp if deployment.attention_dp else 1
        usual = default_limits(deployment.engine, self.gpu).requests * lanes * deployment.pp
        return (deployment.max_batch or usual) * deployment.decode_workers

    @property
    def max_step_tokens(self) -> int:
        return int(self.step_model.shard.max_step_tokens)

    @cached_property
    def prefill_worker(self) -> Self:
        return self.laid_out_as(self.deployment.prefill_worker) if self.deployment.prefill else self

    @cached_property
    def decode_worker(self) -> Self:
        return self.laid_out_as(self.deployment.decode_worker) if self.deployment.prefill else self

    def laid_out_as(self, deployment: Deployment) -> Self:
        """The same model on the same hardware and wiring, in another deployment's layout."""
        nodes = nodes_of(deployment, self.system.gpus_per_node)
        neighbours = self.system.gpus_per_node * nodes // deployment.gpus
        return replace(self, deployment=deployment, nodes=nodes, replicas_per_node=neighbours)

    @cached_property
    def pools(self) -> Pools | None:
        """None if every GPU both reads prompts and writes answers."""
        if not (prefill := self.deployment.prefill):
            return None
        workers, link = self.deployment.decode_workers, self.kv_link(fitted_constants())
        return Pools(self.prefill_worker.step_model, prefill.workers, self.step_model, workers, link)

    def kv_link(self, constants: Constants) -> KvLink:
        return kv_link(self.model, self.deployment, self.wiring, self.nodes, constants)

    @property
    def placement(self) -> Placement:
        """Where one tensor-parallel group sits."""
        worker = self.decode_worker
        return tensor_placement(worker.deployment, worker.nodes, worker.replicas_per_node)

    @property
    def on_links(self) -> bool:
        """Whether a tensor-parallel group talks over its fabric alone, without PCIe or the network."""
        return self.placement.nodes == 1 and self.wiring.stays_on_links(self.placement)

    @property
    def preliminary(self) -> bool:
        parts = self.gpu.preliminary or self.system.preliminary or self.wiring.fabric.preliminary
        return parts or (self.nodes > 1 and self.wiring.network.preliminary)

    @property
    def stack(self) -> Stack:
        dtype = self.deployment.dtype
        dense, expert = precision_on(self.gpu, dense_dtype(self.model, dtype)), precision_on(self.gpu, dtype)
        return Stack(
            self.gpu.family,
            self.gpu.tdp_w / self.gpu.bf16_tflops,
            self.deployment.engine,
            self.early_engine,
            self.engine_months if self.model.experts else 0,
            dense.arithmetic,
            expert.arithmetic,
            self.deployment.kv_dtype == "fp8" and bool(self.gpu.fp8_tflops),
            bool(self.model.kv_lora_rank),
            bool(self.model.index_top_k)
            * sum(group.layers for group in self.model.groups)
            / self.model.layers,
            any(group.state_bytes for group in self.model.groups),
            bool(self.model.shared_experts),
            self.deployment.attention_dp and self.deployment.tp > 1,
        )

    @cached_property
    def memory(self) -> Memory:
        return memory_of(self.model, self.gpu, self.deployment.decode_worker)

    @cached_property
    def kv_tokens(self) -> int:
        """Tokens that the KV cache holds, over all requests."""
        return math.floor(self.memory.planned_kv_tokens) * self.deployment.decode_workers

    @cached_property
    def max_request_tokens(self) -> int:
        """The longest prompt plus answer that the cache can hold. The model's own limit may be lower."""
        if self.deployment.prefill:
            return min(self.prefill_worker.max_request_tokens, self.decode_worker.max_request_tokens)
        shard = self.step_model.shard
        room = max(0, self.kv_tokens / shard.attention_ranks - shard.state_tokens)
        if room > shard.sliding_window > 0:
            # Past the window only the full-attention layers grow.
            room = shard.sliding_window + (room - shard.sliding_window) / max(1 - shard.sliding_share, 1e-3)
        return math.floor(room)

    @cached_property
    def step_model(self) -> StepModel:
        constants = fitted_constants()
        return StepModel(
            shard_of(self.model, self.gpu, self.deployment),
            tuning_of(self.stack, constants),
            self.traffic(constants),
        )

    def traffic(self, constants: Constants) -> StepCollectives:
        worker = self.decode_worker
        return traffic_of(
            self.model,
            self.gpu,
            worker.deployment,
            self.wiring,
            worker.nodes,
            worker.replicas_per_node,
            constants,
        )

    def per_node(self, requests_per_s: float) -> float:
        """The rate that a node serves when each of its replicas serves `requests_per_s`."""
        return requests_per_s * self.replicas_per_node / self.nodes

    def per_gpu(self, requests_per_s: float) -> float:
        """The same for each GPU of the node, counting those that no replica can use."""
        return self.per_node(requests_per_s) / self.system.gpus_per_node

    def step_time(self, batch: Batch) -> StepTime:
        return step_time(self.step_model, batch)

    def degraded(self, degradation: Degradation) -> Self:
        return replace(self, wiring=replace(self.wiring, degradation=degradation))

    def without_links(self) -> Self:
        """The same GPUs and layout with nothing but PCIe between them."""
        return replace(self, wiring=replace(self.wiring, fabric=self.wiring.pcie, curves=()))


def resolve(
    deployment: Deployment, catalogue: Catalogue, place: str = "", *, measured: MeasuredWiring | None = None
) -> Replica:
    """Look up a deployment's parts, or raise InputError if it cannot run.

    `place` starts the message, as in "site.toml: deployments.big".
    """
    replica = lay_out(deployment, catalogue, place, measured=measured)
    if problem := _why_it_cannot_run(replica):
        raise InputError(f"{place}: {problem}" if place else problem)
    return replica


def _why_it_cannot_run(replica: Replica) -> str | None:
    deployment = replica.deployment
    if replica.decode_worker.kv_tokens < MIN_KV_TOKENS:
        return does_not_fit(replica.decode_worker)
    if replica.prefill_worker.kv_tokens < MIN_KV_TOKENS:
        return f"in the prefill pool, {does_not_fit(replica.prefill_worker)}"
    if deployment.draft_tokens and not (replica.model.draft_layers or deployment.acceptance_length):
        return (
            f"{deployment.model} ships no draft layers, so draft_tokens needs a draft model of your own. "
            "Give its acceptance_length, or remove draft_tokens."
        )
    return None


def lay_out(
    deployment: Deployment,
    catalogue: Catalogue,
    place: str = "",
    *,
    system: System | None = None,
    measured: MeasuredWiring | None = None,
) -> Replica:
    """Do as `resolve` without checking that it fits in memory. `system` replaces the deployment's."""
    key = f"{place}." if place else ""
    model = catalogue.architecture(deployment.model, f"{key}model")
    system = system or look_up(catalogue.systems, deployment.system, f"{key}system")
    if deployment.fabric:
        look_up(catalogue.fabrics, deployment.fabric, f"{key}fabric")
        system = system.model_copy(update={"fabric": deployment.fabric})
    if deployment.network:
        look_up(catalogue.networks, deployment.network, f"{key}network")
        system = system.model_copy(update={"network": deployment.network})
    check_layout(model, deployment, system.gpus_per_node, place)
    nodes = nodes_of(deployment, system.gpus_per_node)
    gpu = look_up(catalogue.gpus, system.gpu, f"{key}system.gpu")
    wiring = interconnect_of(system, catalogue, measured)
    return Replica(
        deployment, model, gpu, system, wiring, nodes, system.gpus_per_node * nodes // deployment.gpus
    )


def too_long(replica: Replica, tokens: float, cache_tokens: float) -> str:
    """Say that a request overruns the KV cache, and the model's own context limit if it does that too."""
    limit = replica.model.context_tokens
    overruns = f"One request of {tokens:,.0f} tokens overruns a KV cache of {cache_tokens:,.0f} tokens"
    if limit and tokens > limit:
        return f"{overruns}, and the model's context limit of {limit:,}. Shorten it, or use another model."
    return f"{overruns}. Raise tp or pp."


def does_not_fit(replica: Replica) -> str:
    """The message for a replica whose weights leave no room for the KV cache."""
    deployment, memory = replica.deployment, replica.memory
    return (
        f"{deployment.model} in {deployment.dtype} at {deployment.layout} puts "
        f"{memory.weight_bytes / GIB:,.0f} GiB of weights on each {replica.gpu.memory_gib:g} GiB GPU, which "
        "leaves no room for the KV cache. Raise tp or pp, or use a smaller dtype."
    )
