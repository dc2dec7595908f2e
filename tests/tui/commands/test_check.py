import json

import pytest

from tests.support.cli import free_port, run
from tests.support.configs import write_config
from tests.support.grading import judgement
from tests.support.servers.emulator import INSTANT
from tests.support.servers.upstream import DONE, Script, Upstream, completion, delta

DEPLOYMENT = {"model": "meta-llama/Llama-3.3-70B-Instruct", "dtype": "fp8", "system": "hgx-h100", "tp": 4}
USAGE = {"prompt_tokens": 20, "completion_tokens": 2, "prompt_tokens_details": {"cached_tokens": 0}}


def refusal(message, status=400):
    return Script.json({"error": {"message": message}}, status=status)


class Vllm(Upstream):
    """Set up properly, except for the kinds of request that `faults` has another reply to."""

    def __init__(self, **faults):
        super().__init__()
        self.respond, self.faults = self._respond, faults

    def _respond(self, received):
        if received.method == "GET":
            return Script.json({"data": [{"id": "llama", "owned_by": "vllm", "max_model_len": 4096}]})
        body = received.json
        kind = next((key for key in ("tools", "response_format", "stream") if key in body), "plain")
        kind = "long" if len(received.body) > 4000 else kind
        if kind in self.faults:
            return self.faults[kind]
        if kind == "stream":
            return self.ordinary(received)
        whole = completion('{"probe": "held"}', USAGE | {"prompt_tokens": len(received.body) // 4})
        if kind == "tools":
            call = {"function": {"name": "get_weather", "arguments": '{"city": "Paris"}'}}
            whole["choices"][0]["message"] = {"tool_calls": [call]}
        return Script.json(whole)


def check(folder, url, *flags, checks=("exact",), others=None, tables=None, **keys):
    endpoints = {"own": {"base_url": url, "model": "llama", "deployment": "node"} | keys} | (others or {})
    document = {
        "endpoints": endpoints,
        "deployments": {"node": DEPLOYMENT},
        "experiments": {"trial": {"baseline": "own", "checks": list(checks)}},
    }
    return run("check", "--config", write_config(folder, document | (tables or {})), *flags)


def notes_of(result, endpoint="own"):
    return {note["probe"]: note for note in json.loads(result.stdout)["endpoints"][endpoint]}


def test_a_sound_server_passes_and_nothing_is_recorded(tmp_path):
    with Vllm() as server:
        result = check(tmp_path, server.base_url, "--json")
    statuses = {probe: note["status"] for probe, note in notes_of(result).items()}
    passed = dict.fromkeys(["key", "model", "usage", "streaming", "tools", "schema", "price"], "ok")
    assert (result.exit_code, statuses) == (0, passed | {"length": "skipped"})
    assert not (tmp_path / "ledger").exists()


@pytest.mark.parametrize(
    ("faults", "probe", "status", "remedy"),
    [
        ({"tools": refusal('"auto" tool choice is off')}, "tools", "fault", "--enable-auto-tool-choice"),
        ({"tools": Script.json(completion("<tool_call>{}"))}, "tools", "fault", "--tool-call-parser"),
        ({"tools": Script.json(completion("It is sunny."))}, "tools", "fault", "--tool-call-parser"),
        (
            {"response_format": Script.json(completion("Ready!"))},
            "schema",
            "fault",
            "--structured-outputs-config",
        ),
        (
            {"plain": Script.json(completion("<think>So</think>ready"))},
            "reasoning",
            "fault",
            "--reasoning-parser",
        ),
        ({"plain": refusal("you must provide a chat template")}, "model", "fault", "--chat-template"),
        ({"plain": refusal("Unauthorized", 401)}, "key", "fault", "api_key_env"),
        ({"plain": refusal("Loading", 503)}, "model", "fault", "has loaded"),
        ({"plain": Script.json(b"<html>", 404)}, "address", "fault", "ends in /v1"),
        ({"plain": Script.json(completion(usage=None))}, "usage", "warning", "drops `usage`"),
        ({"plain": Script.json(completion())}, "cache", "warning", "--enable-prompt-tokens-details"),
        ({"stream": refusal("unknown field stream_options")}, "streaming", "fault", "stream_usage = false"),
        ({"stream": Script.stream(delta("re"))}, "streaming", "fault", "proxy"),
        (
            {"stream": Script.stream(delta("a", "stop"), DONE)},
            "streaming",
            "warning",
            "--enable-force-include",
        ),
    ],
)
def test_each_fault_comes_with_its_remedy(tmp_path, faults, probe, status, remedy):
    with Vllm(**faults) as server:
        result = check(tmp_path, server.base_url, "--json", checks=["valid_tool_call", "json_schema"])
    note = notes_of(result)[probe]
    assert (note["status"], result.exit_code) == (status, int(status == "fault"))
    assert remedy in note["remedy"]


def test_a_feature_that_nothing_needs_is_only_a_warning(tmp_path):
    with Vllm(tools=refusal("off")) as server:
        result = check(tmp_path, server.base_url, "--json")
    assert (notes_of(result)["tools"]["status"], result.exit_code) == ("warning", 0)


def test_a_wrong_model_name_and_a_quoted_key(tmp_path, monkeypatch):
    monkeypatch.setenv("OWN_KEY", "hunter2hunter2")
    with Vllm(plain=refusal("hunter2hunter2 has no such model \x1b[2J", 404)) as server:
        result = check(tmp_path, server.base_url, model="lama", api_key_env="OWN_KEY")
    shown = " ".join(result.stdout.split())
    assert "--served-model-name lama" in shown and "Did you mean 'llama'?" in shown
    assert "hunter2" not in shown and "\x1b" not in shown


@pytest.mark.parametrize(
    ("words", "limit", "faults", "status", "said"),
    [
        (2000, 100, {}, "ok", "the longest prompt fits"),
        (2000, 3000, {}, "fault", "--max-model-len"),
        (4000, 100, {"long": refusal("maximum context length is 4096 tokens")}, "fault", "--max-model-len"),
        (50_000, 100, {}, "fault", "it holds 4,096"),
        (2000, 100, {"long": Script.json(completion(usage=USAGE))}, "warning", "cut prompts silently"),
    ],
)
def test_the_longest_prompt_is_tried_redacted(tmp_path, words, limit, faults, status, said):
    long = {"messages": [{"role": "user", "content": "PIN 1234 " + "word " * words}], "max_tokens": limit}
    workload = tmp_path / "work.jsonl"
    workload.write_text(
        json.dumps({"messages": [{"role": "user", "content": "Hi"}]}) + "\n" + json.dumps(long)
    )
    with Vllm(**faults) as server:
        tables = {"storage": {"redact": [r"PIN \d+"]}}
        note = notes_of(check(tmp_path, server.base_url, "--json", "--workload", workload, tables=tables))[
            "length"
        ]
    assert note["status"] == status and said in f"{note['detail']} {note['remedy']}"
    assert not any(b"PIN 1234" in each.body for each in server.received)


def test_a_dear_prompt_is_not_sent(tmp_path):
    (tmp_path / "work.csv").write_text("prompt\n" + "word " * 2000)
    with Vllm() as server:
        price = {"input": 1000, "output": 1000}
        result = check(tmp_path, server.base_url, "--json", "--workload", tmp_path / "work.csv", price=price)
    assert "--budget" in notes_of(result)["length"]["remedy"]
    assert max(len(each.body) for each in server.received) < 4000


def test_the_judge_is_tried_and_listed_among_the_recipients(tmp_path):
    with Upstream(judgement("accept")) as judge:
        others = {"referee": {"base_url": judge.base_url, "model": "mock"}}
        closed = f"http://127.0.0.1:{free_port()}/v1"
        result = check(
            tmp_path, closed, "--json", checks=[{"kind": "judge", "endpoint": "referee"}], others=others
        )
    assert result.exit_code == 1 and "connection refused" in notes_of(result)["address"]["detail"]
    assert "accepted a wrong sum" in notes_of(result, "referee")["judge"]["detail"]
    hosts = {each["host"]: each["receives"] for each in json.loads(result.stdout)["recipients"]}
    assert "as the judge" in hosts[judge.base_url.split("/")[2]][0]


def test_offline_it_finds_every_fault_of_the_config_and_calls_nothing(tmp_path):
    tables = {"deployments": {"node": DEPLOYMENT | {"tp": 3}}, "storage": {"text": False}}
    checks = [{"kind": "program", "command": ["./gone"]}]
    with Vllm() as server:
        keys = {"api_key_env": "UNSET_KEY", "provider": "openai"}
        result = check(tmp_path, server.base_url, "--offline", checks=checks, tables=tables, **keys)
    shown = " ".join(result.stdout.split())
    assert (result.exit_code, server.received) == (2, [])
    for part in (
        "tp = 3",
        "'./gone' is not a program",
        "UNSET_KEY",
        "lists no price",
        "No prompt or",
        "4 faults",
    ):
        assert part in shown


def test_an_emulated_endpoint_is_started_and_said_to_be_emulated(tmp_path):
    endpoint = {"model": "m", "price": {"input": 1, "output": 1}, "emulate": INSTANT}
    result = run("check", "--config", write_config(tmp_path, {"endpoints": {"own": endpoint}}), "--json")
    assert (result.exit_code, notes_of(result)["model"]["detail"]) == (0, "m answers (emulated)")


def test_seconds_for_milliseconds_and_a_price_per_thousand_are_questioned(tmp_path):
    tables = {"experiments": {"trial": {"baseline": "own", "slo": {"ttft_ms": 1.5}}}}
    price = {"input": 0.0025, "output": 0.01}
    shown = check(tmp_path, "http://127.0.0.1:1/v1", "--offline", "--json", tables=tables, price=price).stdout
    assert "write 1500" in shown and "per thousand" in shown
