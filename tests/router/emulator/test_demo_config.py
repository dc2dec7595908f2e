import tomllib
from importlib.resources import files

import openai
import pytest

from models.errors import InputError
from router.emulator.answers.demo_tasks import demo_tasks
from router.emulator.faults import set_faults
from tests.support.cli import wait_until
from tests.support.servers.emulator import emulating

FABRICS = ("nvswitch", "pcie", "ethernet")


def demo_config():
    document = tomllib.loads((files("configs") / "demo.toml").read_text())
    for endpoint in document["endpoints"].values():
        endpoint["emulate"] |= {"speed": 300, "accuracy": 0.5}
    return document


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with emulating(tmp_path_factory.mktemp("demo"), demo_config()) as served:
        yield served


def test_every_fabric_gives_the_same_answers(served):
    tasks = demo_tasks(12)
    first, *others = ([served[name].text(task.messages) for task in tasks] for name in FABRICS)
    assert others == [first, first]
    assert 0 < sum(text == task.answer(correct=True) for text, task in zip(first, tasks, strict=True)) < 12


def test_usage_and_metrics_agree_on_tokens_and_cache_hits(served):
    endpoint = served["pcie"]
    names = (
        "prompt_tokens_total",
        "generation_tokens_total",
        "prefix_cache_hits_total",
        "request_success_total",
    )
    before = [endpoint.metric(name) for name in names]
    usages = [endpoint.chat("A long opening. " * 100, max_tokens=7).usage for _ in range(2)]
    cold, warm = (usage.prompt_tokens_details.cached_tokens for usage in usages)
    assert cold == 0
    assert 0.9 * usages[1].prompt_tokens < warm < usages[1].prompt_tokens
    counted = [endpoint.metric(name) - earlier for name, earlier in zip(names, before, strict=True)]
    assert counted == [2 * usages[0].prompt_tokens, 14, warm, 2]


def test_hanging_up_frees_the_kv_cache_even_on_a_degraded_link(served):
    endpoint = served["nvswitch"]
    set_faults(endpoint.url, link_slowdown=4)
    with endpoint.chat(max_tokens=1_000_000, stream=True) as stream:
        next(stream)
        assert endpoint.metric("kv_cache_usage_perc") > 0
    wait_until(lambda: endpoint.metric("kv_cache_usage_perc") == 0)
    assert endpoint.metric("num_requests_running") == 0


def test_a_request_past_the_kv_cache_is_refused(served):
    with pytest.raises(openai.BadRequestError, match="maximum context length"):
        served["nvswitch"].chat(max_tokens=1_000_000_000)


def test_a_deployment_that_cannot_run_is_named(tmp_path):
    document = demo_config()
    document["deployments"]["pcie"] |= {"tp": 1, "pp": 1, "dtype": "bf16"}
    with pytest.raises(InputError, match=r"deployments\.pcie.*no room"), emulating(tmp_path, document):
        pass
