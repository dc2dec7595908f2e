"""A benchmark setting as tables of measurements describe it: a GPU and a kind of fabric, not a system."""

import math
import re
from dataclasses import replace
from typing import Annotated, Any, Literal

from pydantic import Field

from models.catalogue.catalogue import Catalogue, look_up
from models.catalogue.hardware import MAX_SERVER_GPUS, System
from models.errors import InputError
from models.frozen import Frozen
from models.serving.deployment import (
    MAX_DRAFT_TOKENS,
    Deployment,
    Dtype,
    Engine,
    GpuCount,
    KvDtype,
    PrefillPool,
)
from models.serving.engine.replica import Replica, lay_out
from models.serving.studies.benchmark import ENDLESS, BenchmarkLoad
from models.serving.studies.engine_age import is_early, months_old

Tokens = Annotated[float, Field(ge=1, le=1e8)]

_KINDS = {"nvswitch": "switched", "nvlink_mesh": "mesh", "xgmi_mesh": "mesh", "bridged": "bridged"}
_NETWORKS = {
    **dict.fromkeys(("ib", "infiniband"), "ib-ndr"),
    **dict.fromkeys(("tcp", "ethernet"), "ethernet-100g"),
    "roce": "roce-400g",
}
_VENDOR_WORDS = {"nvidia", "geforce", "amd", "instinct"}
_PORT_RATE = re.compile(r"(\d{2,4}) ?g", re.IGNORECASE)
_CROWDED_RANK = 32
"""Above this many requests on an attention rank, published recipes draft only one token."""


class PoolSetting(Frozen):
    """One pool of a benchmark. Each worker has `tp` x `dp` GPUs, and `dp` counts its attention ranks."""

    gpus: GpuCount | None = None
    workers: GpuCount | None = None
    tp: GpuCount | None = None
    dp: GpuCount | None = None
    ep: GpuCount = 1


class BenchmarkSetting(Frozen):
    model: str
    gpu: str
    input_tokens: Tokens
    output_tokens: Tokens
    fabric: str | None = None
    """A kind or a name; "a+b" is a inside a node and b between nodes. By default the GPU's usual one."""
    engine: Literal[Engine, "nim"] = "vllm"
    engine_version: str = ""
    date: str = ""
    """When it ran, such as "2026-03-14"."""
    weight_dtype: Dtype | None = None
    """By default, that of the published weights."""
    kv_dtype: KvDtype | None = None
    gpus: GpuCount | None = None
    """The GPUs of all replicas together."""
    tp: GpuCount = 1
    pp: GpuCount = 1
    ep: GpuCount = 1
    attention_dp: bool = False
    concurrency: float | None = Field(default=None, ge=1, le=1e7)
    """The clients of all replicas together. None for a queue that never empties."""
    load: Literal["closed_loop", "offline", "static_batch", "steady_state", "burst", "poisson"] = (
        "closed_loop"
    )
    request_rate: float | None = Field(default=None, gt=0, le=1e7)
    """Arrivals a second of a `poisson` load."""
    mode: Literal["aggregated", "disaggregated", "prefill_only", "decode_only"] = "aggregated"
    prefill: PoolSetting = PoolSetting()
    decode: PoolSetting = PoolSetting()
    nodes: GpuCount | None = None
    network: str | None = None
    """A name of the catalogue, or words such as "RoCEv2 400G"."""
    spec_method: Literal["none", "mtp", "nextn", "eagle", "eagle3"] | None = None
    draft_tokens: int | None = Field(default=None, ge=0, le=MAX_DRAFT_TOKENS)
    acceptance_length: float | None = Field(default=None, ge=1, le=MAX_DRAFT_TOKENS + 1)
    max_step_tokens: int | None = Field(default=None, ge=16, le=1_048_576)

    @property
    def endless(self) -> bool:
        return self.load == "offline" or self.concurrency is None


def replica_of(setting: BenchmarkSetting, catalogue: Catalogue) -> Replica:
    deployment = _deployment_of(setting, catalogue)
    copies = replicas_in(setting, deployment)
    replica = lay_out(deployment, catalogue, system=_system_of(setting, deployment, catalogue))
    neighbours = min(copies, replica.replicas_per_node)
    # NIM numbers its releases apart from the TensorRT-LLM inside it.
    version = "" if setting.engine == "nim" else setting.engine_version
    return replace(
        replica,
        replicas_per_node=neighbours,
        early_engine=is_early(deployment.engine, version),
        engine_months=months_old(deployment.engine, version, setting.date),
    )


def replicas_in(setting: BenchmarkSetting, deployment: Deployment) -> int:
    copies, left = divmod(setting.gpus or deployment.gpus, deployment.gpus)
    if left:
        parts = "the GPUs of both pools" if deployment.prefill else "tp x pp"
        raise InputError(
            f"gpus = {setting.gpus} is not a multiple of {parts} = {deployment.gpus}. Correct one of them."
        )
    return copies


def load_of(setting: BenchmarkSetting, replica: Replica) -> BenchmarkLoad:
    copies = replicas_in(setting, replica.deployment)
    concurrency = ENDLESS if setting.endless else max(1, (setting.concurrency or 1) / copies)
    return BenchmarkLoad(setting.input_tokens, setting.output_tokens, concurrency, replica.max_batch)


def _engine_of(setting: BenchmarkSetting) -> Engine:
    """NIM packages TensorRT-LLM."""
    return "trtllm" if setting.engine == "nim" else setting.engine


def _deployment_of(setting: BenchmarkSetting, catalogue: Catalogue) -> Deployment:
    engine, released = _engine_of(setting), catalogue.architecture(setting.model, "model").released_dtype
    dtype = setting.weight_dtype or ("bf16" if released == "unknown" else released)
    # TensorRT-LLM's quantised checkpoints carry an 8-bit cache, and recipes for the newest GPUs ask for one.
    newest = look_up(catalogue.gpus, _gpu_named(setting.gpu, catalogue), "gpu").family in (
        "blackwell",
        "cdna4",
    )
    narrow = dtype in ("fp8", "nvfp4", "fp4") if engine == "trtllm" else False
    usual_kv: KvDtype = "fp8" if narrow or (newest and dtype in ("fp8", "nvfp4", "fp4", "mxfp4")) else "bf16"
    keys: dict[str, Any] = {
        "tp": setting.tp,
        "pp": setting.pp,
        "ep": setting.ep,
        "attention_dp": setting.attention_dp,
    }
    if setting.mode == "prefill_only":
        raise InputError(
            "A prefill pool alone writes no answers, so it has no output rate. Add its decode pool."
        )
    has_pools = setting.mode == "disaggregated" or PoolSetting() not in (setting.prefill, setting.decode)
    if has_pools or setting.mode == "decode_only":
        decode = _pool_of(setting.decode, "decode")
        keys |= decode.model_dump(exclude={"workers"})
        if has_pools:
            keys |= {"prefill": _pool_of(setting.prefill, "prefill"), "decode_workers": decode.workers}
    if setting.max_step_tokens:
        keys["max_step_tokens"] = setting.max_step_tokens
    deployment = Deployment(
        model=setting.model,
        system=setting.gpu,
        dtype=dtype,
        kv_dtype=setting.kv_dtype or usual_kv,
        engine=engine,
        **keys,
    )
    return deployment.model_copy(update=_speculation_of(setting, deployment))


def _pool_of(pool: PoolSetting, name: str) -> PrefillPool:
    """A pool's workers. A worker with several attention ranks is modelled with one on each GPU."""
    if not (pool.tp or pool.dp or (pool.gpus and pool.workers)):
        raise InputError(f"The layout of the {name} pool is not given. Fill in {name}_tp and {name}_dp.")
    ranks = pool.dp or 1
    gpus = (pool.tp or max(1, (pool.gpus or 0) // (pool.workers or math.inf) // ranks)) * ranks
    workers = pool.workers or max(1, (pool.gpus or 0) // gpus)
    if pool.gpus not in (None, workers * gpus) or gpus > 1024:
        raise InputError(
            f"{name}_gpus = {pool.gpus} is not {name}_workers x {name}_tp x {name}_dp. Correct one of them."
        )
    return PrefillPool(workers=int(workers), tp=int(gpus), ep=pool.ep, attention_dp=ranks > 1)


def _speculation_of(setting: BenchmarkSetting, deployment: Deployment) -> dict[str, float | None]:
    """The drafts as given, or else as many as the engines' published recipes use."""
    drafts, accepted = setting.draft_tokens, setting.acceptance_length
    if setting.spec_method == "none" or not (setting.spec_method or drafts or accepted):
        return {}
    if drafts is None:
        workers = deployment.decode_workers * replicas_in(setting, deployment)
        crowded = (
            deployment.attention_dp
            and (setting.concurrency or ENDLESS) > _CROWDED_RANK * workers * deployment.tp
        )
        usual = 1 if crowded else 2 if deployment.engine == "sglang" else 3
        drafts = max(usual, math.ceil((accepted or 1) - 1))
    if accepted and accepted > drafts + 1:
        raise InputError(
            f"acceptance_length = {accepted:g} is more than draft_tokens + 1. Correct one of them."
        )
    return {"draft_tokens": drafts, "acceptance_length": accepted}


def _system_of(setting: BenchmarkSetting, deployment: Deployment, catalogue: Catalogue) -> System:
    gpu = look_up(catalogue.gpus, _gpu_named(setting.gpu, catalogue), "gpu")
    name = next(name for name, each in catalogue.gpus.items() if each is gpu)
    # The GPU's own systems say which generation of a fabric it has; failing that, its family's do.
    kin = [
        system
        for system in catalogue.systems.values()
        if look_up(catalogue.gpus, system.gpu, "gpu").family == gpu.family
    ]
    kin = kin or list(catalogue.systems.values())
    kin.sort(key=lambda system: system.gpu != name)
    inside, _, between = (setting.fabric or "").lower().replace(" ", "").partition("+")
    fabric = _fabric_named(inside, name, kin, catalogue)
    network = _network_named(between, setting.network or "", catalogue) or kin[0].network
    largest, nodes = max(8, look_up(catalogue.fabrics, fabric, "fabric").domain), setting.nodes or 1
    gpus = setting.gpus or deployment.gpus
    # A rack's trays are counted as nodes, but share one fabric.
    if nodes > 1 and largest <= MAX_SERVER_GPUS:
        gpus = largest if gpus > largest * (nodes - 1) else math.ceil(gpus / nodes)
    elif between and not (deployment.prefill and gpus > largest):
        gpus = math.ceil(deployment.gpus / 2)
    return System(
        gpu=name,
        gpus_per_node=min(gpus, largest),
        fabric=fabric,
        pcie=kin[0].pcie,
        network=network,
    )


def _network_named(kind: str, words: str, catalogue: Catalogue) -> str | None:
    """The network that `words` name, or that of this kind whose ports are nearest to the rate in them."""
    if words.lower() in catalogue.networks:
        return words.lower()
    kind = kind or next((each for each in _NETWORKS if words.lower().startswith(each)), "")
    if kind not in _NETWORKS:
        return kind if kind and look_up(catalogue.networks, kind, "fabric") else None
    if not (rate := _PORT_RATE.search(words)):
        return _NETWORKS[kind]
    alike = [name for name in catalogue.networks if name.startswith(_NETWORKS[kind].partition("-")[0])]
    return min(alike, key=lambda name: abs(catalogue.networks[name].gbyte_s * 8 - int(rate[1])))


def _gpu_named(label: str, catalogue: Catalogue) -> str:
    """The one GPU whose name has all of the label's words, such as "H100 SXM", or else the label itself."""
    if label in catalogue.gpus:
        return label
    words = _words(label) - _VENDOR_WORDS
    names = [name for name in catalogue.gpus if words <= _words(name)]
    return names[0] if len(names) == 1 else label


def _words(name: str) -> set[str]:
    return set(re.findall("[a-z0-9]+", name.lower()))


def _fabric_named(label: str, gpu: str, kin: list[System], catalogue: Catalogue) -> str:
    if not label:
        return kin[0].fabric if kin[0].gpu == gpu else kin[0].pcie
    if label in ("none", "pcie"):
        return kin[0].pcie
    if label == "nvlink":
        raise InputError("fabric = 'nvlink' does not say which kind. Use nvswitch, nvlink_mesh or bridged.")
    if label not in _KINDS:
        return label
    of_kind = [
        system.fabric
        for system in kin
        if look_up(catalogue.fabrics, system.fabric, "fabric").kind == _KINDS[label]
    ]
    if of_kind:
        return of_kind[0]
    generation = "nvlink3" if kin[0].pcie == "pcie4" else "nvlink4"
    usual = {
        "switched": f"nvswitch-{generation}",
        "mesh": f"{generation}-mesh",
        "bridged": f"{generation}-bridge",
    }
    return usual[_KINDS[label]]
