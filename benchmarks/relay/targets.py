"""Start each program under test on loopback, and read what its processes use."""

import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx
import psutil
import tomli_w

from tests.support.cli import free_port

REPOSITORY = Path(__file__).resolve().parents[2]
KEY = "sk-benchmark-0123456789abcdefghijklmnopqrstuvwxyz"
START_LIMIT_S = 300
_LITELLM_OFFLINE = (
    "MODEL_COST_MAP",
    "ANTHROPIC_BETA_HEADERS",
    "AUTOROUTER_PRESETS",
    "BLOG_POSTS",
    "POLICY_TEMPLATES",
)


@dataclass(frozen=True)
class Target:
    base_url: str
    process: psutil.Process

    def cpu_s(self) -> float:
        """Of the process, its children, and those that have ended."""
        total = 0.0
        for process in (self.process, *self.process.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                total += sum(process.cpu_times()[:4])
        return total

    def own_cpu_s(self) -> float:
        return sum(self.process.cpu_times()[:2])

    def memory_mb(self) -> float:
        return self.process.memory_info().rss / 1e6


@contextmanager
def _started(command: list[object], port: int, folder: Path, **env: str) -> Iterator[Target]:
    log_path = folder / f"{port}.log"
    with log_path.open("w") as log:
        child = subprocess.Popen(
            list(map(str, command)), stdout=log, stderr=log, env=os.environ | env, cwd=folder
        )
    try:
        target, deadline = (
            Target(f"http://127.0.0.1:{port}/v1", psutil.Process(child.pid)),
            time.monotonic() + START_LIMIT_S,
        )
        while not _answers(target):
            if child.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"{command[0]} did not start:\n{log_path.read_text()[-2000:]}")
            time.sleep(0.1)
        yield target
    finally:
        child.terminate()
        with suppress(subprocess.TimeoutExpired):
            child.wait(90)
        child.kill()
        child.wait()


def _answers(target: Target) -> bool:
    try:
        httpx.get(f"{target.base_url}/models", headers={"authorization": f"Bearer {KEY}"}, trust_env=False)
    except httpx.TransportError:
        return False
    return True


def _module(name: str, folder: Path, *arguments: str) -> AbstractContextManager[Target]:
    port = free_port()
    command = [sys.executable, "-P", "-m", f"benchmarks.relay.{name}", port, *arguments]
    return _started(command, port, folder, PYTHONPATH=str(REPOSITORY))


def _peer(name: str) -> str:
    places = [str(REPOSITORY / ".tools" / name / "bin"), *os.get_exec_path(), "/usr/sbin"]
    if not (program := shutil.which(name, path=os.pathsep.join(places))):
        raise SystemExit(f"{name} is not installed. Run scripts/install-peers, and install nginx.")
    return program


def mock_endpoint(folder: Path) -> AbstractContextManager[Target]:
    return _module("mock_endpoint", folder)


def bare_relay(folder: Path, upstream: str) -> AbstractContextManager[Target]:
    return _module("bare_relay", folder, upstream)


def breakeven(
    folder: Path,
    upstream: str,
    sample: float = 0.1,
    candidate_timeout_s: float = 600,
    policy: str = "shadow",
    checkout: Path = REPOSITORY,
) -> AbstractContextManager[Target]:
    """With client keys, the ledger and its text on, and the sample shadowed and checked."""
    endpoint = {"base_url": upstream}
    checks = [{"kind": "regex", "pattern": "word"}]
    config = {
        "server": {"client_keys_env": "ROUTER_KEYS"},
        "endpoints": {
            "api": {**endpoint, "model": "big", "price": {"input": 2.5, "output": 10}},
            "trial": {**endpoint, "model": "small", "timeout_s": candidate_timeout_s},
        },
        "experiments": {
            "bench": {"baseline": "api", "candidates": ["trial"], "sample": sample, "checks": checks}
        },
    }
    # The limits are never reached, so that a policy does all of its work for every request.
    limits = {"trial": {"requests": 10**5, "tokens": 10**9}}
    config["experiments"]["bench"] |= {"shadow_concurrency": 256, "policy": policy, "max_in_flight": limits}
    (folder / "breakeven.toml").write_text(tomli_w.dumps(config))
    port = free_port()
    command = [sys.executable, "-P", "-m", "tui", "serve", "--port", port]
    return _started(command, port, folder, ROUTER_KEYS=KEY, PYTHONPATH=str(checkout))


def litellm(folder: Path, upstream: str, more_yaml: str = "", **env: str) -> AbstractContextManager[Target]:
    """With a master key and no database. It fetches nothing, and sends no telemetry."""
    model = {"model": "openai/big", "api_base": upstream, "api_key": "unused"}
    model |= {"input_cost_per_token": 0.0002, "output_cost_per_token": 0.001}
    config = {
        "model_list": [{"model_name": "big", "litellm_params": model}],
        "general_settings": {"master_key": KEY},
    }
    lines = [f"{key}: {json.dumps(value)}" for key, value in config.items()]
    (folder / "litellm.yaml").write_text("\n".join([*lines, more_yaml]))
    env |= {f"LITELLM_LOCAL_{name}": "True" for name in _LITELLM_OFFLINE} | {
        "LITELLM_TELEMETRY_DISABLED": "true"
    }
    # It opens at most 500 connections to a host otherwise.
    env |= {"AIOHTTP_CONNECTOR_LIMIT": "4000", "AIOHTTP_CONNECTOR_LIMIT_PER_HOST": "4000"}
    port = free_port()
    command = [_peer("litellm"), "--config", "litellm.yaml", "--host", "127.0.0.1", "--port", port]
    return _started(command, port, folder, **env)


def nginx(folder: Path, upstream: str) -> AbstractContextManager[Target]:
    """With one worker, kept connections, and no buffering or access log."""
    port = free_port()
    paths = (f"{kind}_temp_path {folder};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (folder / "nginx.conf").write_text(f"""
        daemon off; master_process off; pid {folder}/nginx.pid; events {{ worker_connections 4096; }}
        http {{
            access_log off; {" ".join(paths)}
            upstream mock {{ server {httpx.URL(upstream).netloc.decode()}; keepalive 64; }}
            server {{ listen 127.0.0.1:{port} backlog=4096; location / {{
                proxy_pass http://mock; proxy_http_version 1.1; proxy_set_header Connection "";
                proxy_buffering off; proxy_request_buffering off; client_max_body_size 0;
            }} }}
        }}""")
    return _started([_peer("nginx"), "-e", "stderr", "-c", folder / "nginx.conf"], port, folder)


def vllm_router(folder: Path, upstream: str) -> AbstractContextManager[Target]:
    port = free_port()
    command = [_peer("vllm-router"), "--host", "127.0.0.1", "--port", port, "--log-level", "error"]
    command += ["--prometheus-host", "127.0.0.1", "--prometheus-port", free_port()]
    command += ["--policy", "round_robin", "--worker-urls", upstream.removesuffix("/v1")]
    return _started(command, port, folder)
