"""`cheapest` on the arrivals of an Azure trace, with a candidate that is good on one tag until half-way.

Run: python -m benchmarks.cheapest    (in real time, so 10 minutes)
Exits 1 unless it moves that tag, keeps the other, and withdraws the candidate.
"""

import argparse
import asyncio
import sys
import tempfile
from itertools import groupby
from pathlib import Path

import aiohttp

from router.emulator.answers.demo_tasks import demo_tasks
from router.emulator.faults import set_faults
from router.emulator.launch import emulated
from router.experiments.open_loop import run_open_loop
from tests.support.configs import settings_from
from tests.support.experiments import MODEL
from tests.support.servers.router import Router, chat_body
from tests.support.servers.traces import read_trace

GOOD_TAG, BAD_TAG = "invoice", "logs"
ROUTES = """SELECT tags[1] AS tag, route_reason AS reason, epoch(started_at) AS at_s FROM tasks
    WHERE route_reason IN ('unproven', 'worse', 'cheapest', 'withdrawn') ORDER BY tag, at_s"""


def config() -> dict:
    api = {"model": "big", "price": {"input": 2.5, "output": 10}, "emulate": {"accuracy": 0.9}}
    own = {"accuracy": 0.9, "accuracy_by_tag": {BAD_TAG: 0.4}}
    experiment = {"baseline": "api", "candidates": ["trial"], "policy": "cheapest", "sample": 0.5}
    experiment |= {"checks": [{"kind": "final_number"}], "quality_margin": 0.1}
    return {
        "endpoints": {"api": api, "trial": {"model": MODEL, "deployment": "node", "emulate": own}},
        "deployments": {"node": {"model": MODEL, "dtype": "fp8", "system": "hgx-h100", "tp": 4}},
        "experiments": {"support": experiment | {"slo": {"ttft_ms": 2000, "tpot_ms": 60}}},
    }


async def play(base_url: str, trial_url: str, seconds: float) -> None:
    arrivals_s = [at_s for at_s, _, _ in read_trace("conv", seconds=seconds)]
    tasks = (task for task in demo_tasks(3 * len(arrivals_s)) if task.tag in (GOOD_TAG, BAD_TAG))

    async def send(task) -> None:
        headers = {"x-breakeven-tags": task.tag, "x-breakeven-expected": str(task.expected)}
        body = chat_body(messages=task.messages, stream=True)
        async with session.post(f"{base_url}/chat/completions", json=body, headers=headers) as reply:
            await reply.read()

    async def degrade() -> None:
        await asyncio.sleep(seconds / 2)
        await asyncio.to_thread(set_faults, trial_url, accuracy=0.3)

    async with aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0), raise_for_status=True
    ) as session:
        schedule = zip(arrivals_s, tasks, strict=False)
        await asyncio.gather(run_open_loop(schedule, send, max_in_flight=1000), degrade())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=10, help="from the start of the trace")
    seconds, document = parser.parse_args().minutes * 60, config()
    with tempfile.TemporaryDirectory() as name, emulated(settings_from(Path(name), document)) as settings:
        for endpoint, running in settings.endpoints.items():
            document["endpoints"][endpoint]["base_url"] = running.base_url
        with Router(Path(name), document) as router:
            asyncio.run(play(router.base_url, settings.endpoints["trial"].base_url, seconds))
            rows = router.query(ROUTES)
            print(*router.query("SELECT route_reason, count(*) AS tasks FROM tasks GROUP BY ALL"), sep="\n")
    began_s, reasons = min(row["at_s"] for row in rows), {GOOD_TAG: [], BAD_TAG: []}
    for (tag, reason), group in groupby(rows, lambda row: (row["tag"], row["reason"])):
        times_s = [row["at_s"] - began_s for row in group]
        reasons[tag].append(reason)
        print(f"{tag}: {reason} from {times_s[0]:.0f} s to {times_s[-1]:.0f} s, {len(times_s):,} requests")
    withdrawn = reasons[GOOD_TAG][-2:] == ["cheapest", "withdrawn"]
    return 0 if withdrawn and "cheapest" not in reasons[BAD_TAG] else 1


if __name__ == "__main__":
    sys.exit(main())
