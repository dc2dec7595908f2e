"""The commands that start a replica as it was modelled. Words in capitals are for the reader to fill in."""

import json
import math
import shlex
from collections.abc import Callable, Mapping
from typing import Literal, NamedTuple

from models.catalogue.hardware import MAX_SERVER_GPUS
from models.serving.deployment import Engine
from models.serving.engine.replica import Replica

Flags = Mapping[str, object]

_HEAD = "HEAD_NODE_IP"
_GPUS_PER_TRAY = 4
_BALANCED_FROM = 16
"""The model assumes that a balancer evens out the experts of this many groups or more."""


class _EngineProcess(NamedTuple):
    replica: Replica
    pool: Literal["prefill", "decode"] | None
    weights: str
    quantise_on_load: bool

    @property
    def attention_ranks(self) -> int:
        return self.replica.deployment.tp if self.replica.deployment.attention_dp else 1

    @property
    def in_rack(self) -> bool:
        return self.replica.system.gpus_per_node > MAX_SERVER_GPUS

    @property
    def hosts(self) -> int:
        """A rack is one node to its fabric, but each of its trays is a host of its own."""
        return math.ceil(self.replica.gpus / _GPUS_PER_TRAY) if self.in_rack else self.replica.nodes

    @property
    def sends_to_experts(self) -> bool:
        """Whether tokens go only to the experts that they chose, which takes special kernels."""
        replica = self.replica
        linked = (
            replica.wiring.network.rdma
            if replica.nodes > 1
            else replica.wiring.stays_on_links(replica.placement)
        )
        return self.attention_ranks > 1 and replica.deployment.ep > replica.model.top_k and linked

    @property
    def on_amd(self) -> bool:
        return self.replica.gpu.family.startswith("cdna")

    @property
    def served_name(self) -> str | None:
        return self.replica.deployment.model if self.weights != self.replica.deployment.model else None


def engine_commands(replica: Replica) -> tuple[str, ...]:
    """The command for each host. With pools, those of one prefill worker and then of one decode worker."""
    deployment, released = replica.deployment, replica.model.released_dtype
    # vLLM and SGLang can make 8-bit weights from 16-bit ones as they load them.
    on_load = (released, deployment.dtype) == ("bf16", "fp8") and deployment.engine in ("vllm", "sglang")
    as_released = released in (deployment.dtype, "unknown") or (released, deployment.dtype) == (
        "bf16",
        "fp16",
    )
    weights = deployment.model if on_load or as_released else f"{deployment.dtype.upper()}_CHECKPOINT"
    workers = [_EngineProcess(replica, None, weights, on_load)]
    if deployment.prefill:
        workers = [
            _EngineProcess(replica.prefill_worker, "prefill", weights, on_load),
            _EngineProcess(replica.decode_worker, "decode", weights, on_load),
        ]
    return tuple(command for worker in workers for command in _ENGINES[deployment.engine](worker, replica))


def _vllm(worker: _EngineProcess, whole: Replica) -> list[str]:
    deployment, ranks = worker.replica.deployment, worker.attention_ranks
    mode = "high_throughput" if worker.pool == "prefill" else "low_latency"
    kernels = (
        "mori" if worker.on_amd else "flashinfer_nvlink_one_sided" if worker.in_rack else f"deepep_{mode}"
    )
    role = "kv_producer" if worker.pool == "prefill" else "kv_consumer"
    # Both pools load the draft layer, so that their caches have the same layers.
    drafts = whole.deployment.draft_tokens
    drafter = {"method": "mtp"} if whole.model.draft_layers else {"method": "eagle3", "model": "DRAFT_MODEL"}
    flags = {
        "--quantization": worker.quantise_on_load and "fp8_per_tensor",
        "--dtype": deployment.dtype == "fp16" and "float16",
        "--kv-cache-dtype": deployment.kv_dtype == "fp8" and "fp8",
        "--tensor-parallel-size": deployment.tp // ranks,
        "--pipeline-parallel-size": deployment.pp > 1 and deployment.pp,
        "--data-parallel-size": ranks > 1 and ranks,
        "--enable-expert-parallel": deployment.ep > 1,
        "--all2all-backend": worker.sends_to_experts and kernels,
        "--enable-eplb": ranks > 1 and deployment.ep >= _BALANCED_FROM,
        "--speculative-config": drafts and drafter | {"num_speculative_tokens": drafts},
        "--kv-transfer-config": worker.pool and {"kv_connector": "NixlConnector", "kv_role": role},
        "--max-num-seqs": max(1, worker.replica.max_batch // ranks),
        "--max-num-batched-tokens": worker.replica.max_step_tokens,
        # The model leaves less than this to weights and cache. vLLM's share also covers activations.
        "--gpu-memory-utilization": 0.95,
        # Otherwise vLLM refuses to start where the cache cannot hold the model's longest context.
        "--max-model-len": "auto",
        "--served-model-name": worker.served_name,
    }
    return [
        _command(["vllm", "serve", worker.weights], flags, _vllm_host(worker, rank))
        for rank in range(worker.hosts)
    ]


def _vllm_host(worker: _EngineProcess, rank: int) -> Flags:
    if worker.hosts == 1:
        return {}
    if worker.attention_ranks % worker.hosts == 0:
        local = worker.attention_ranks // worker.hosts
        return {
            "--data-parallel-size-local": local,
            "--data-parallel-start-rank": rank * local,
            "--data-parallel-address": _HEAD,
            "--headless": rank > 0,
        }
    return {
        "--nnodes": worker.hosts,
        "--node-rank": str(rank),
        "--master-addr": _HEAD,
        "--headless": rank > 0,
    }


def _sglang(worker: _EngineProcess, whole: Replica) -> list[str]:
    deployment, ranks, drafts = (
        worker.replica.deployment,
        worker.attention_ranks,
        whole.deployment.draft_tokens,
    )
    deepep = worker.sends_to_experts and not worker.on_amd
    flags = {
        "--model-path": worker.weights,
        "--quantization": worker.quantise_on_load and "fp8",
        "--dtype": deployment.dtype == "fp16" and "float16",
        "--kv-cache-dtype": deployment.kv_dtype == "fp8" and "fp8_e4m3",
        "--tp-size": deployment.tp,
        "--pp-size": deployment.pp > 1 and deployment.pp,
        "--attn-dp-size": ranks > 1 and ranks,
        "--ep-size": deployment.ep > 1 and deployment.ep,
        "--moe-a2a-backend": worker.sends_to_experts and ("deepep" if deepep else "mori"),
        "--deepep-mode": deepep and {"prefill": "normal", "decode": "low_latency", None: "auto"}[worker.pool],
        "--enable-eplb": ranks > 1 and deployment.ep >= _BALANCED_FROM,
        "--speculative-algorithm": drafts and ("EAGLE" if whole.model.draft_layers else "EAGLE3"),
        "--speculative-draft-model-path": drafts and not whole.model.draft_layers and "DRAFT_MODEL",
        "--speculative-num-steps": drafts,
        "--speculative-eagle-topk": drafts and 1,
        "--speculative-num-draft-tokens": drafts and drafts + 1,
        "--disaggregation-mode": worker.pool,
        "--disaggregation-transfer-backend": worker.pool and "nixl",
        # SGLang divides both of these among the attention ranks.
        "--max-running-requests": worker.replica.max_batch,
        "--chunked-prefill-size": worker.replica.max_step_tokens * ranks,
        "--served-model-name": worker.served_name,
    }
    program, hosts = ["sglang", "serve"], worker.hosts
    spread = (
        {"--nnodes": hosts, "--node-rank": str(rank), "--dist-init-addr": f"{_HEAD}:5000"}
        for rank in range(hosts)
    )
    return [_command(program, flags, host if hosts > 1 else {}) for host in spread]


def _trtllm(worker: _EngineProcess, whole: Replica) -> list[str]:
    """One command, which an MPI launcher spreads over the hosts. It first writes its config, as JSON."""
    deployment, drafts = worker.replica.deployment, whole.deployment.draft_tokens
    drafter = (
        {"decoding_type": "MTP"}
        if whole.model.draft_layers
        else {"decoding_type": "Eagle3", "speculative_model": "DRAFT_MODEL"}
    )
    options = {
        "enable_chunked_prefill": True,
        "enable_attention_dp": worker.attention_ranks > 1,
        "kv_cache_config": deployment.kv_dtype == "fp8" and {"dtype": "fp8"},
        "speculative_config": drafts and drafter | {"max_draft_len": drafts},
        "cache_transceiver_config": worker.pool and {"backend": "DEFAULT"},
    }
    config, path = (
        json.dumps({key: value for key, value in options.items() if value}),
        f"{worker.pool or 'serve'}.yaml",
    )
    flags = {
        "--tp_size": deployment.tp,
        "--pp_size": deployment.pp > 1 and deployment.pp,
        "--ep_size": deployment.ep > 1 and deployment.ep,
        "--max_batch_size": max(1, worker.replica.max_batch // worker.attention_ranks),
        "--max_num_tokens": worker.replica.max_step_tokens,
        "--config": path,
    }
    launcher = ["mpirun", "-n", str(deployment.gpus), "--hostfile", "HOSTS", "trtllm-llmapi-launch"] * (
        worker.hosts > 1
    )
    serve = _command([*launcher, "trtllm-serve", worker.weights], flags)
    return [f"echo {shlex.quote(config)} > {path} && {serve}"]


def _atom(worker: _EngineProcess, whole: Replica) -> list[str]:
    """ATOM's flags for pools and for several hosts are not known here, so those layouts get no command."""
    deployment = worker.replica.deployment
    flags = {
        "--model": worker.weights,
        "--kv_cache_dtype": deployment.kv_dtype == "fp8" and "fp8",
        "--tensor-parallel-size": deployment.tp,
        "--pipeline-parallel-size": deployment.pp > 1 and deployment.pp,
        "--enable-expert-parallel": deployment.ep > 1,
        "--enable-dp-attention": worker.attention_ranks > 1,
        "--method": deployment.draft_tokens and "mtp",
        "--num-speculative-tokens": deployment.draft_tokens,
        "--max-num-seqs": max(1, worker.replica.max_batch // worker.attention_ranks),
        "--max-num-batched-tokens": worker.replica.max_step_tokens,
    }
    known = worker.hosts == 1 and not whole.deployment.prefill
    return [_command(["python", "-m", "atom.entrypoints.openai_server"], flags)] if known else []


_ENGINES: dict[Engine, Callable[[_EngineProcess, Replica], list[str]]] = {
    "vllm": _vllm,
    "sglang": _sglang,
    "trtllm": _trtllm,
    "atom": _atom,
}


def _command(program: list[str], *flag_sets: Flags) -> str:
    words = list(program)
    for flag, value in (pair for flags in flag_sets for pair in flags.items()):
        if value is True:
            words.append(flag)
        elif value:
            words += [
                flag,
                json.dumps(value, separators=(",", ":")) if isinstance(value, dict) else str(value),
            ]
    return shlex.join(words)
