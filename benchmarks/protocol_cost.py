"""The router's CPU time for chat beside an earlier release's, and for Messages beside chat.

Run: python -m benchmarks.protocol_cost PATH    (PATH is a checkout of the release; about four minutes)
Exits 1 if a target is missed.
"""

import argparse
import asyncio
import sys
import tempfile
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import uvloop

from benchmarks.relay import targets
from benchmarks.relay.load import closed_loop

CLIENTS = 16
SHAPES = {"whole": 0, "stream": 200}
"""The number of chunks in each kind of reply."""
ROUTES = {"release": "/chat/completions", "chat": "/chat/completions", "Messages": "/messages"}
LIMITS = (("chat", "release", 1.1), ("Messages", "chat", 1.2))


async def cpu_ms_per_request(
    routers: dict[str, targets.Target], rounds: int, duration_s: float
) -> dict[tuple[str, str], float]:
    """Load the routers at the same time, so that a slow spell of the machine falls on them all."""
    cpu_s: Counter[tuple[str, str]] = Counter()
    requests: Counter[tuple[str, str]] = Counter()

    async def load(name: str, shape: str, seconds: float) -> None:
        router, before_s = routers[name], routers[name].cpu_s()
        done = await closed_loop(router.base_url, CLIENTS, seconds, SHAPES[shape], ROUTES[name])
        await asyncio.sleep(1.5)  # Shadow calls and logging outlast the last reply.
        cpu_s[name, shape] += router.cpu_s() - before_s
        requests[name, shape] += len(done)

    await asyncio.gather(*(load(name, shape, 2) for name in routers for shape in SHAPES))
    cpu_s.clear()
    requests.clear()
    for shape in list(SHAPES) * rounds:
        await asyncio.gather(*(load(name, shape, duration_s) for name in routers))
    return {key: 1000 * cpu_s[key] / requests[key] for key in requests}


def report(cpu_ms: dict[tuple[str, str], float]) -> bool:
    print(f"| CPU ms per request | {' | '.join(SHAPES)} |\n|---|{'--:|' * len(SHAPES)}")
    for name in ROUTES:
        print(f"| {name} | {' | '.join(f'{cpu_ms[name, shape]:.3g}' for shape in SHAPES)} |")
    print()
    all_met = True
    for name, peer, limit in LIMITS:
        for shape in SHAPES:
            ratio = cpu_ms[name, shape] / cpu_ms[peer, shape]
            all_met &= ratio <= limit
            outcome = "met" if ratio <= limit else "MISSED"
            print(f"{name} over {peer}, {shape}: {ratio:.2f} (at most {limit}: {outcome})")
    return all_met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("release", type=Path, help="a checkout of the release to compare with")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=30, help="the length of each load")
    options = parser.parse_args()
    if not (options.release / "router").is_dir():
        parser.error(f"{options.release} is no checkout. Make one with `git worktree add PATH 39eafc7`.")
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        mock = stack.enter_context(targets.mock_endpoint(folder))
        routers = {}
        for name in ROUTES:
            checkout = options.release.resolve() if name == "release" else targets.REPOSITORY
            started = targets.breakeven(Path(tempfile.mkdtemp(dir=folder)), mock.base_url, checkout=checkout)
            routers[name] = stack.enter_context(started)
        cpu_ms = uvloop.run(cpu_ms_per_request(routers, options.rounds, options.seconds))
    return 0 if report(cpu_ms) else 1


if __name__ == "__main__":
    sys.exit(main())
