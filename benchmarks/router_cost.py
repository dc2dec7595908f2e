"""What the router costs beside a bare relay on its stack, nginx, vllm-router and LiteLLM, with one mock.

Run: python -m benchmarks.router_cost    (after scripts/install-peers; about ten minutes)
Exits 1 if a target is missed.
"""

import argparse
import asyncio
import resource
import sys
import tempfile
from collections import defaultdict
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import mean, median, quantiles

import uvloop

from benchmarks.relay import targets
from benchmarks.relay.bodies import AGENT_BYTES, SHORT_BYTES
from benchmarks.relay.load import closed_loop, open_streams

POLICIES = ("shadow", "canary", "overflow", "cheapest")
PEERS = {
    "bare relay": targets.bare_relay,
    "nginx": targets.nginx,
    "vllm-router": targets.vllm_router,
    "LiteLLM": targets.litellm,
}
CLIENTS, CHUNKS, OPEN_STREAMS = 16, 200, 1000
COLUMNS = {
    "request": "CPU ms per 1 kB request",
    "agent": "CPU ms per 400 kB request",
    "chunk": "CPU µs per chunk",
    "p50": "Added ms, p50",
    "p99": "Added ms, p99",
    "idle": "MB at rest",
    "streams": f"MB with {OPEN_STREAMS:,} streams",
}
LIMITS = (
    ("request", "LiteLLM", 1 / 20),
    ("chunk", "LiteLLM", 1 / 15),
    ("request", "bare relay", 1.75),
    ("chunk", "bare relay", 1.3),
)
MAX_MB = 200
PEER_SECONDS = 6
"""Only Breakeven has periodic work that a short round would miss."""


async def cpu_s_per_request(
    target: targets.Target, duration_s: float, chunks: int = 0, size_bytes: int = SHORT_BYTES
) -> float:
    before = target.cpu_s()
    requests = len(await closed_loop(target.base_url, CLIENTS, duration_s, chunks, size_bytes=size_bytes))
    await asyncio.sleep(1.5)  # Shadow calls and logging outlast the last reply.
    return (target.cpu_s() - before) / requests


async def one_round(target: targets.Target, mock: targets.Target, duration_s: float) -> dict[str, float]:
    request_s = await cpu_s_per_request(target, duration_s)
    stream_s = await cpu_s_per_request(target, duration_s, CHUNKS)
    agent_s = await cpu_s_per_request(target, duration_s, size_bytes=AGENT_BYTES)
    direct = quantiles(await closed_loop(mock.base_url, 1, 1), n=100)
    relayed = quantiles(await closed_loop(target.base_url, 1, 3), n=100)
    return {
        "request": request_s * 1e3,
        "agent": agent_s * 1e3,
        "chunk": (stream_s - request_s) / CHUNKS * 1e6,
        "p50": (relayed[49] - direct[49]) * 1e3,
        "p99": (relayed[98] - direct[98]) * 1e3,
    }


async def measure(
    running: dict[str, targets.Target], mock: targets.Target, rounds: int, duration_s: float
) -> dict:
    """The routers take turns, so that a slow spell of the machine falls on them all."""
    samples = {name: defaultdict(list) for name in running}
    for name, target in running.items():
        await closed_loop(target.base_url, CLIENTS, 2)
        await closed_loop(target.base_url, CLIENTS, 0.1, chunks=10)
        samples[name]["idle"].append(target.memory_mb())
    for number in range(1, rounds + 1):
        for name, target in running.items():
            figures = await one_round(
                target, mock, min(duration_s, PEER_SECONDS) if name in PEERS else duration_s
            )
            print(f"round {number}, {name}:", *(f"{k} {v:.3g}" for k, v in figures.items()), file=sys.stderr)
            for key, value in figures.items():
                samples[name][key].append(value)
    for name, target in running.items():
        async with open_streams(target.base_url, OPEN_STREAMS):
            await asyncio.sleep(5)
            samples[name]["streams"].append(target.memory_mb())
    # A median of CPU times would hide the rounds in which the ledger was sealed or read.
    return {
        name: {
            key: (mean if key in ("request", "agent", "chunk") else median)(values)
            for key, values in each.items()
        }
        for name, each in samples.items()
    }


def report(figures: dict[str, dict[str, float]]) -> bool:
    print(f"| | {' | '.join(COLUMNS.values())} |\n|---|{'--:|' * len(COLUMNS)}")
    for name, row in figures.items():
        cells = (f"{row[key]:,.0f}" if row[key] >= 100 else f"{row[key]:.3g}" for key in COLUMNS)
        print(f"| {name} | {' | '.join(cells)} |")
    results = []
    for name in [name for name in figures if name not in PEERS]:
        results.append((f"{name}: MB with {OPEN_STREAMS:,} streams", figures[name]["streams"], MAX_MB))
        results += [
            (f"{name}: CPU per {key} over that of {peer}", figures[name][key] / figures[peer][key], limit)
            for key, peer, limit in LIMITS
            if peer in figures
        ]
    print()
    for what, value, limit in results:
        print(f"{what}: {value:.3g} (at most {limit:.3g}: {'met' if value <= limit else 'MISSED'})")
    return all(value <= limit for _, value, limit in results)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument(
        "--seconds", type=float, default=30, help="of each load; the ledger is sealed every 30"
    )
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS))
    parser.add_argument("--policies", nargs="+", choices=POLICIES, default=["shadow"])
    options = parser.parse_args()
    routers = {f"Breakeven, {name}": partial(targets.breakeven, policy=name) for name in options.policies}
    routers |= {name: PEERS[name] for name in options.peers}
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 2**16), most_files))
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        mock = stack.enter_context(targets.mock_endpoint(folder))
        running = {
            name: stack.enter_context(start(Path(tempfile.mkdtemp(dir=folder)), mock.base_url))
            for name, start in routers.items()
        }
        figures = uvloop.run(measure(running, mock, options.rounds, options.seconds))
    return 0 if report(figures) else 1


if __name__ == "__main__":
    sys.exit(main())
