"""Replicas from the shipped catalogue, and a strategy that draws any of them."""

from functools import cache

from hypothesis import strategies as st

from models.catalogue.catalogue import load_catalogue
from models.serving.deployment import Deployment
from models.serving.engine.replica import resolve
from models.serving.studies.layout_search import SearchLimits, search_of

CATALOGUE = load_catalogue()
LLAMA_8B = "meta-llama/Llama-3.1-8B-Instruct"
LLAMA_70B = "meta-llama/Llama-3.3-70B-Instruct"
R1 = "deepseek-ai/DeepSeek-R1-0528"
QWEN_MOE = "Qwen/Qwen3-235B-A22B"


def replica(model=LLAMA_70B, system="hgx-h100", dtype="fp8", **keys):
    return resolve(Deployment(model=model, system=system, dtype=dtype, **keys), CATALOGUE, "deployments.big")


@cache
def _layouts(base):
    return search_of(base, CATALOGUE, SearchLimits(max_gpus=32)).layouts


any_replica = (
    st.builds(
        Deployment,
        model=st.sampled_from(sorted(CATALOGUE.models)),
        system=st.sampled_from(sorted(CATALOGUE.systems)),
        dtype=st.sampled_from(["bf16", "fp8", "nvfp4", "mxfp4", "int4"]),
        kv_dtype=st.sampled_from(["bf16", "fp8"]),
        engine=st.sampled_from(["vllm", "sglang", "trtllm", "atom"]),
    )
    .map(_layouts)
    .filter(bool)
    .flatmap(st.sampled_from)
)
