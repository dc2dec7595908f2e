"""Pacers on a virtual clock, so that their times can be checked exactly on any machine."""

import asyncio
import selectors
from statistics import mean

import pytest

from models.catalogue.catalogue import load_catalogue
from models.serving.deployment import Deployment
from models.serving.engine.replica import resolve
from models.serving.engine.step import Batch, intake_s
from router.emulator.pacing.deployed import DeployedPacer
from router.emulator.pacing.generation import Generation
from router.emulator.pacing.managed import ManagedPacer
from router.emulator.pacing.prefix_cache import PrefixCache
from router.settings.emulate import Emulate


class Clock(selectors.SelectSelector):
    """Waiting takes no real time, and overruns by `late_s`, as on a busy machine."""

    def __init__(self, late_s):
        super().__init__()
        self.now, self.late_s = 0.0, late_s

    def select(self, timeout):
        assert timeout is not None, "nothing will ever happen"
        self.now += timeout + self.late_s if timeout else 0
        return []


def virtually(coroutine, late_s=0.0):
    clock = Clock(late_s)
    loop = asyncio.SelectorEventLoop(clock)
    loop.time = lambda: clock.now
    with asyncio.Runner(loop_factory=lambda: loop) as runner:
        return runner.run(coroutine)


def replica(**keys):
    keys = {
        "model": "meta-llama/Llama-3.3-70B-Instruct",
        "dtype": "fp8",
        "system": "hgx-h100",
        "tp": 8,
    } | keys
    return resolve(Deployment(**keys), load_catalogue())


async def ask(pacer, prompt="", input_tokens=1000, output_tokens=100, after_s=0):
    """The seconds to the first token and to the last."""
    await asyncio.sleep(after_s)
    now = asyncio.get_running_loop().time
    generation = Generation(prompt, input_tokens, output_tokens, now(), chunk_s=0)
    pacer.start(generation)
    try:
        times = [now() - generation.arrived_at async for _ in generation.spans()]
    finally:
        pacer.release(generation)
    return times[0], times[-1]


async def latencies(replica, requests=1, slowdown=1, **keys):
    pacer = DeployedPacer(replica, Emulate(**keys))
    pacer.slow_links(slowdown)
    return [last for _, last in await asyncio.gather(*(ask(pacer) for _ in range(requests)))]


def test_a_lone_request_takes_the_models_steps():
    copy = replica()
    steps = [Batch(0, 0, 1000, 500, 1), *(Batch(1, 1000 + token) for token in range(1, 100))]
    modelled_s = intake_s(copy.step_model, 1000) + sum(copy.step_time(step).total_s for step in steps)
    assert virtually(latencies(copy)) == pytest.approx([modelled_s])
    assert virtually(latencies(copy, speed=10)) == pytest.approx([modelled_s / 10])


def test_late_wake_ups_do_not_add_up():
    punctual, late = (virtually(latencies(replica(), 8), late_s) for late_s in (0, 0.05))
    assert all(0 <= slow - exact <= 0.0501 for slow, exact in zip(late, punctual, strict=True))

    async def managed():
        return await ask(ManagedPacer(Emulate(ttft_ms=200, tpot_ms=10, jitter=0)))

    assert virtually(managed()) == pytest.approx((0.2, 1.19))
    assert 1.19 <= virtually(managed(), late_s=0.05)[1] <= 1.2401


def test_latency_rises_with_load_and_with_worse_wiring():
    nvswitch = mean(virtually(latencies(replica(), 16)))
    assert nvswitch > 1.2 * mean(virtually(latencies(replica())))
    assert mean(virtually(latencies(replica(fabric="pcie5"), 16))) > 1.2 * nvswitch
    assert mean(virtually(latencies(replica(nodes=2, network="ethernet-100g"), 16))) > 1.2 * nvswitch
    assert mean(virtually(latencies(replica(), 16, slowdown=10))) > 1.2 * nvswitch


def test_a_full_kv_cache_makes_requests_wait_until_one_hangs_up():
    async def scenario():
        pacer = DeployedPacer(replica(tp=2), Emulate())
        half = pacer.context_tokens // 2
        holder = asyncio.create_task(ask(pacer, input_tokens=10, output_tokens=2 * half - 100))
        waiter = asyncio.create_task(ask(pacer, after_s=1))
        await asyncio.sleep(5)
        load = pacer.load()
        holder.cancel()
        return load, await waiter, pacer.load()

    full, (first_s, _), afterwards = virtually(scenario())
    assert (full.running, full.waiting, round(full.kv_share, 2)) == (1, 1, 1)
    assert 4 < first_s < 5
    assert (afterwards.running, afterwards.waiting, afterwards.kv_share) == (0, 0, 0)


def test_a_cached_prefix_brings_the_first_token_sooner_until_a_restart():
    async def scenario():
        pacer, prompt = DeployedPacer(replica(), Emulate()), "word" * 8000
        times = [await ask(pacer, each, 8000) for each in (prompt, prompt, "x" + prompt)]
        pacer.forget_prefixes()
        return [first for first, _ in (*times, await ask(pacer, prompt, 8000))]

    cold, warm, other, restarted = virtually(scenario())
    assert warm < cold / 2
    assert other == pytest.approx(cold) == restarted


def test_the_cache_drops_the_end_of_its_oldest_prompt_first():
    cache, old, new = PrefixCache(), "a" * 256, "b" * 128
    cache.keep(old, room_tokens=64)
    cache.keep(new, room_tokens=64)
    assert (cache.share_held(old), cache.share_held(new), cache.share_held("")) == (0.5, 1, 0)
