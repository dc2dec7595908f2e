"""How closely the emulator keeps the serving model's pace over real sockets, and what that costs in CPU.

The peer is the same scheduler in virtual time, on the same arrivals. Run: python benchmarks/emulator.py
"""

import asyncio
import time
from importlib.resources import files
from itertools import islice
from pathlib import Path
from statistics import median

import aiohttp
import psutil

from models.catalogue.catalogue import load_catalogue
from models.serving.capacity.simulation import Latency, poisson_arrivals, simulate
from models.serving.engine.replica import resolve
from models.serving.engine.scheduler import ScheduledRequest
from models.serving.lengths import RequestLengths
from router.emulator.launch import emulated
from router.settings.load import load_settings

MIX = RequestLengths(((1000, 100),))
ENDPOINT, RATE, TIMED, SENT = "nvswitch", 12, 150, 220


async def ask(
    session: aiohttp.ClientSession, url: str, number: int, due: float, lengths: ScheduledRequest
) -> Latency:
    body = {"prompt": [number] * lengths.input_tokens, "max_tokens": lengths.output_tokens, "stream": True}
    await asyncio.sleep(due - time.monotonic())
    async with session.post(f"{url}/completions", json=body, raise_for_status=True) as response:
        times = [time.monotonic() - due async for _ in response.content.iter_any()]
    return Latency(times[0], (times[-1] - times[0]) / (lengths.output_tokens - 1), times[-1])


async def load(url: str) -> list[Latency]:
    start, arrivals = time.monotonic() + 0.5, islice(poisson_arrivals(MIX, RATE, seed=0), SENT)
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
        calls = [ask(session, url, number, start + due, lengths) for number, due, lengths in arrivals]
        return (await asyncio.gather(*calls))[:TIMED]


def main() -> None:
    with emulated(load_settings(Path(str(files("configs") / "demo.toml")))) as settings:
        (child,) = psutil.Process().children()
        cpu_s = sum(child.cpu_times()[:2])
        seen = asyncio.run(load(settings.endpoints[ENDPOINT].base_url or ""))
        print(f"{(sum(child.cpu_times()[:2]) - cpu_s) * 1000 / SENT:.1f} ms of CPU a request")
    modelled = simulate(
        resolve(settings.deployments[ENDPOINT], load_catalogue()), MIX, RATE, TIMED, warm_up=0
    )
    for index, label in enumerate(("first token", "per token", "whole reply")):
        got, due = (1000 * median(each[index] for each in run) for run in (seen, modelled))
        print(f"median {label}: {got:.1f} ms emulated, {due:.1f} ms modelled, ratio {got / due:.3f}")


if __name__ == "__main__":
    main()
