import pytest

from models.catalogue.catalogue import load_catalogue
from models.decision.fabrics.job import FabricJob
from models.decision.fabrics.proof import prove_fabric
from models.economics.costs import Costs
from models.economics.demand import Demand
from models.economics.load import plan_load
from models.serving.deployment import Deployment
from models.serving.lengths import RequestLengths

DENSE, EXPERTS = "meta-llama/Llama-3.1-8B-Instruct", "deepseek-ai/DeepSeek-R1-0528"


def proof(model=DENSE, demand=None, api_first=False, **layout):
    job = FabricJob(
        name="own",
        deployment=Deployment(model=model, system="hgx-h200", dtype="fp8", **layout),
        catalogue=load_catalogue(),
        mix=RequestLengths.of([(100, 10)]),
        slo=None,
        load=plan_load(demand),
        costs=Costs(),
    )
    return prove_fabric(job, None, api_first=api_first)


@pytest.mark.parametrize(
    ("given", "kind", "benchmark"),
    [
        ({}, "one_gpu", "all_reduce on 8 GPUs in one node"),
        ({"tp": 2}, "tensor_parallel", "all_reduce on 2 GPUs in one node"),
        ({"tp": 2, "nodes": 2}, "across_nodes", "all_reduce on 2 GPUs over 2 nodes"),
        ({"tp": 2, "demand": Demand(deadline_hours=24)}, "batch", "all_reduce on 2 GPUs"),
        ({"model": EXPERTS, "tp": 8, "ep": 8}, "expert_parallel", "alltoall on 8 GPUs"),
        ({"api_first": True}, "api_first", "all_reduce"),
    ],
)
def test_the_advice_and_the_benchmark_follow_the_workload(given, kind, benchmark):
    checklist = proof(**given).checklist
    assert (checklist.workload_kind, benchmark in checklist.items[-1].question) == (kind, True)


def test_without_evidence_nothing_is_settled_or_measured():
    found = proof(tp=2, nodes=2)
    assert {(item.state, item.basis) for item in found.checklist.items} == {("open", "assumed")}
    assert (found.verification, found.drawing_basis, found.drawing[-1]) == (
        None,
        "assumed",
        "[node 2: the same]",
    )
