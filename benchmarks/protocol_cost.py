"""The router's CPU time for chat beside an earlier release's, and for Messages beside chat.

Run: python -m benchmarks.protocol_cost PATH    (PATH is a checkout of the release; about three minutes)
Exits 1 if a target is missed.
"""

import argparse
import asyncio
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import uvloop

from benchmarks.relay import targets
from benchmarks.relay.load import closed_loop

CLIENTS, EVERY_S = 16, 0.1
"""The clients are paced, so that every router spreads its periodic work over as many requests."""
SHAPES = {"whole": 0, "stream": 200}
"""The number of chunks in each kind of reply."""
ROUTES = {"release": "/chat/completions", "chat": "/chat/completions", "Messages": "/messages"}
LIMITS = (("chat", "release", 1.1), ("Messages", "chat", 1.2))


async def cpu_ms_per_request(router: targets.Target, route: str, chunks: int, duration_s: float) -> float:
    await closed_loop(router.base_url, CLIENTS, 5, chunks, route, EVERY_S)
    before_s = router.cpu_s()
    requests = len(await closed_loop(router.base_url, CLIENTS, duration_s, chunks, route, EVERY_S))
    await asyncio.sleep(1.5)  # Shadow calls and logging outlast the last reply.
    return 1000 * (router.cpu_s() - before_s) / requests


async def measure(release: Path, shape: str, duration_s: float) -> dict[tuple[str, str], float]:
    """Load new routers at the same time, so that a slow spell of the machine falls on them all."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        mock = stack.enter_context(targets.mock_endpoint(folder))
        routers = {}
        for name in ROUTES:
            checkout = release if name == "release" else targets.REPOSITORY
            started = targets.breakeven(Path(tempfile.mkdtemp(dir=folder)), mock.base_url, checkout=checkout)
            routers[name] = stack.enter_context(started)
        loads = (
            cpu_ms_per_request(routers[name], ROUTES[name], SHAPES[shape], duration_s) for name in ROUTES
        )
        return dict(zip(((name, shape) for name in ROUTES), await asyncio.gather(*loads), strict=True))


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
    parser.add_argument(
        "--seconds", type=float, default=60, help="of each load; the ledger is sealed every 30"
    )
    options = parser.parse_args()
    if not (options.release / "router").is_dir():
        parser.error(f"{options.release} is no checkout. Make one with `git worktree add PATH 39eafc7`.")
    cpu_ms: dict[tuple[str, str], float] = {}
    for shape in SHAPES:
        cpu_ms |= uvloop.run(measure(options.release.resolve(), shape, options.seconds))
    return 0 if report(cpu_ms) else 1


if __name__ == "__main__":
    sys.exit(main())
