"""Which wiring each kind of workload needs."""

from typing import Literal

WorkloadKind = Literal["one_gpu", "tensor_parallel", "expert_parallel", "across_nodes", "batch", "api_first"]

ADVICE: dict[WorkloadKind, str] = {
    "one_gpu": (
        "Each replica runs on one GPU, so no collective crosses the fabric. Do not pay for NVSwitch or "
        "InfiniBand: compare offers on GPU memory, memory bandwidth and price."
    ),
    "tensor_parallel": (
        "The GPUs of a replica exchange activations twice in every layer. Keep them inside one NVLink "
        "domain, on a node that you do not share. A bridge is enough for two GPUs; for four or eight, "
        "compare a switch with PCIe on your own SLO. The network between nodes hardly matters."
    ),
    "expert_parallel": (
        "Tokens travel to their experts and back in every layer, between all pairs of GPUs. Prefer one "
        "switched domain that holds the whole replica, and make all-to-all, not all-reduce, the test that "
        "must pass."
    ),
    "across_nodes": (
        "A replica spans nodes, so the network is part of every token. Keep tensor groups inside a domain "
        "and cross nodes with pipeline stages. Ask for RDMA with a NIC for each GPU, on aligned rails, and "
        "judge it by all-to-all: a two-node all-reduce flatters it."
    ),
    "batch": (
        "The work has a deadline but no latency limit, so large batches and pipelines hide a slow fabric. "
        "Compare PCIe and on-demand offers by cost per accepted output before paying for a switch."
    ),
    "api_first": (
        "The evidence does not support a commitment, so stay on the API. Rent by the hour for a trial, and "
        "use these questions if the verdict changes."
    ),
}
