"""A benchmark setting as tables of measurements describe it: a GPU and a kind of fabric, not a system."""

import math
import re
from dataclasses import replace
from typing import Annotated, Literal

from pydantic import Field

from models.catalogue.catalogue import Catalogue, look_up
from models.catalogue.hardware import System
from models.errors import InputError
from models.frozen import Frozen
from models.serving.deployment import Deployment, Dtype, Engine, GpuCount, KvDtype
from models.serving.engine.replica import Replica, lay_out
from models.serving.studies.benchmark import ENDLESS, BenchmarkLoad

Tokens = Annotated[float, Field(ge=1, le=1e8)]

_KINDS = {"nvswitch": "switched", "nvlink_mesh": "mesh", "xgmi_mesh": "mesh", "bridged": "bridged"}
_NETWORKS = {
    **dict.fromkeys(("ib", "infiniband"), "ib-ndr"),
    **dict.fromkeys(("tcp", "ethernet"), "ethernet-100g"),
    "roce": "roce-400g",
}
_VENDOR_WORDS = {"nvidia", "geforce", "amd", "instinct"}
_FIRST_CURRENT_VERSION = {"vllm": (0, 8), "sglang": (0, 4), "trtllm": (0, 14)}


class BenchmarkSetting(Frozen):
    model: str
    gpu: str
    input_tokens: Tokens
    output_tokens: Tokens
    fabric: str | None = None
    """A kind or a name; "a+b" is a inside a node and b between nodes. By default the GPU's usual one."""
    engine: Literal["vllm", "sglang", "trtllm", "nim"] = "vllm"
    engine_version: str = ""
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
    load: Literal["closed_loop", "offline", "static_batch", "steady_state"] = "closed_loop"
    max_step_tokens: int | None = Field(default=None, ge=16, le=1_048_576)

    @property
    def replicas(self) -> int:
        return (self.gpus or self.tp * self.pp) // (self.tp * self.pp)

    @property
    def endless(self) -> bool:
        return self.load == "offline" or self.concurrency is None


def replica_of(setting: BenchmarkSetting, catalogue: Catalogue) -> Replica:
    gpus = setting.tp * setting.pp
    if (setting.gpus or gpus) % gpus:
        raise InputError(f"gpus = {setting.gpus} is not a multiple of tp x pp = {gpus}. Correct one of them.")
    system = _system_of(setting, catalogue)
    replica = lay_out(_deployment_of(setting, catalogue), catalogue, system=system)
    neighbours = min(setting.replicas, replica.replicas_per_node)
    return replace(replica, replicas_per_node=neighbours, early_engine=_is_early(setting))


def load_of(setting: BenchmarkSetting, replica: Replica) -> BenchmarkLoad:
    concurrency = ENDLESS if setting.endless else max(1, (setting.concurrency or 1) / setting.replicas)
    return BenchmarkLoad(setting.input_tokens, setting.output_tokens, concurrency, replica.max_batch)


def _engine_of(setting: BenchmarkSetting) -> Engine:
    """NIM packages TensorRT-LLM."""
    return "trtllm" if setting.engine == "nim" else setting.engine


def _deployment_of(setting: BenchmarkSetting, catalogue: Catalogue) -> Deployment:
    engine, released = _engine_of(setting), catalogue.architecture(setting.model, "model").released_dtype
    dtype = setting.weight_dtype or ("bf16" if released == "unknown" else released)
    # TensorRT-LLM's quantised checkpoints carry an 8-bit cache; the other engines must be asked for one.
    usual_kv: KvDtype = "fp8" if engine == "trtllm" and dtype in ("fp8", "nvfp4", "fp4") else "bf16"
    deployment = Deployment(
        model=setting.model,
        system=setting.gpu,
        dtype=dtype,
        kv_dtype=setting.kv_dtype or usual_kv,
        engine=engine,
        tp=setting.tp,
        pp=setting.pp,
        ep=setting.ep,
        attention_dp=setting.attention_dp,
    )
    return deployment.model_copy(
        update={"max_step_tokens": setting.max_step_tokens or deployment.max_step_tokens}
    )


def _is_early(setting: BenchmarkSetting) -> bool:
    """Whether the release is from 2024 or before, when engines scheduled between steps instead of during
    them."""
    if setting.engine == "nim":
        return False
    if numbered := re.match(r"v?(\d{1,3})\.(\d{1,3})", setting.engine_version):
        return (int(numbered[1]), int(numbered[2])) < _FIRST_CURRENT_VERSION[setting.engine]
    return setting.engine_version.startswith(("2023", "2024"))


def _system_of(setting: BenchmarkSetting, catalogue: Catalogue) -> System:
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
    network = _NETWORKS.get(between, between) or kin[0].network
    look_up(catalogue.networks, network, "fabric")
    gpus = setting.tp * setting.pp
    per_node = math.ceil(gpus / 2) if between else gpus * setting.replicas
    return System(
        gpu=name,
        gpus_per_node=min(per_node, max(8, look_up(catalogue.fabrics, fabric, "fabric").domain)),
        fabric=fabric,
        pcie=kin[0].pcie,
        network=network,
    )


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
