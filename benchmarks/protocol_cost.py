"""The router's CPU time for a request in each protocol, beside a bare relay's and an earlier release's.

Run: python -m benchmarks.protocol_cost [--release PATH] [CASE ...]    (100 seconds for each case)
Exits 1 if a target is missed.
"""

import argparse
import asyncio
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import uvloop

from benchmarks.relay import targets
from benchmarks.relay.bodies import AGENT_BYTES, ROUTES, SHORT_BYTES
from benchmarks.relay.load import closed_loop

CLIENTS = 16
WARM_UP_S = 33
"""This takes in the first sealing, so that every child that stays has started before the count begins."""
BARE, RELEASE = "bare relay", "chat at the release"


class Case(NamedTuple):
    size_bytes: int
    sample: float
    requests_per_s: float
    """The clients are paced, so that every router spreads its periodic work over as many requests."""
    most_over_bare: float | None = None
    chunks: int = 0
    real_text: bool = False


class Cpu(NamedTuple):
    all_ms: float
    serving_ms: float
    """Without the child processes that check answers and seal the ledger."""


CASES = {
    "short-unsampled": Case(SHORT_BYTES, 0, 100),
    "short-sampled": Case(SHORT_BYTES, 1, 100, 2),
    "agent-unsampled": Case(AGENT_BYTES, 0, 20),
    "agent-sampled": Case(AGENT_BYTES, 1, 20, 3),
    "agent-real-text": Case(AGENT_BYTES, 1, 20, real_text=True),
    "short-tenth": Case(SHORT_BYTES, 0.1, 100),
    "stream-tenth": Case(SHORT_BYTES, 0.1, 10, chunks=200),
}
MOST_OVER_RELEASE, MOST_OVER_CHAT = 1.1, 1.2


async def cpu_ms_per_request(
    router: targets.Target, api: str, case: Case, duration_s: float, phase: float
) -> Cpu:
    async def load(seconds: float) -> int:
        every_s = CLIENTS / case.requests_per_s
        sent = await closed_loop(
            router.base_url,
            CLIENTS,
            seconds,
            case.chunks,
            api,
            every_s,
            case.size_bytes,
            case.real_text,
            phase,
        )
        await asyncio.sleep(1.5)  # Shadow calls and logging outlast the last reply.
        return len(sent)

    await load(WARM_UP_S)
    before_s, own_before_s = router.cpu_s(), router.own_cpu_s()
    share = 1000 / await load(duration_s)
    return Cpu(share * (router.cpu_s() - before_s), share * (router.own_cpu_s() - own_before_s))


async def measure(case: Case, release: Path | None, duration_s: float) -> dict[str, Cpu]:
    """Load new routers at the same time, so that a slow spell of the machine falls on them all.

    Their bursts take turns. If they coincided, the same routers would lose the cores and caches each time.
    """
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        mock = stack.enter_context(targets.mock_endpoint(folder))
        # The mock does not stream Responses.
        checkouts = {api: targets.REPOSITORY for api in ROUTES if not (case.chunks and api == "responses")}
        routers = {BARE: stack.enter_context(targets.bare_relay(folder, mock.base_url))}
        for name, checkout in (checkouts | ({RELEASE: release.resolve()} if release else {})).items():
            own = Path(tempfile.mkdtemp(dir=folder))
            routers[name] = stack.enter_context(
                targets.breakeven(own, mock.base_url, case.sample, checkout=checkout)
            )
        loads = (
            cpu_ms_per_request(
                router, name if name in ROUTES else "chat", case, duration_s, at / len(routers)
            )
            for at, (name, router) in enumerate(routers.items())
        )
        return dict(zip(routers, await asyncio.gather(*loads), strict=True))


def limits(case: Case) -> Iterator[tuple[str, str, float]]:
    if case.most_over_bare:
        yield from ((api, BARE, case.most_over_bare) for api in ROUTES)
    if not case.sample:
        yield from ((api, RELEASE, 1) for api in ROUTES)
    yield "chat", RELEASE, MOST_OVER_RELEASE
    yield "messages", "chat", MOST_OVER_CHAT


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=CASES, help=", ".join(CASES))
    parser.add_argument("--release", type=Path, help="a checkout of the release to compare with")
    parser.add_argument(
        "--seconds", type=float, default=60, help="of load; give a multiple of the 30 between sealings"
    )
    options, all_met = parser.parse_args(), True
    if options.release and not (options.release / "router").is_dir():
        parser.error(f"{options.release} is no checkout. Make one with `git worktree add PATH 39eafc7`.")
    for title in options.cases:
        cpu_ms = uvloop.run(measure(CASES[title], options.release, options.seconds))
        print(f"{title}, CPU ms per request (and in the serving process alone)")
        print(" ", ", ".join(f"{name} {ms.all_ms:.3g} ({ms.serving_ms:.3g})" for name, ms in cpu_ms.items()))
        for name, peer, limit in limits(CASES[title]):
            if name in cpu_ms and peer in cpu_ms:
                all_met &= (met := (ratio := cpu_ms[name].all_ms / cpu_ms[peer].all_ms) <= limit)
                outcome = "met" if met else "MISSED"
                print(f"  {name} over {peer}: {ratio:.2f} (at most {limit}: {outcome})", flush=True)
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
