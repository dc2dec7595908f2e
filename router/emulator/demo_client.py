"""The demo's application: it sends tasks to the router at a steady pace, and reads the streamed replies."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from itertools import product
from threading import Event

import aiohttp

from models.errors import BreakevenError
from router.emulator.answers.demo_tasks import DemoTask

REQUESTS_PER_S = 16
"""This is near the PCIe deployment's capacity, so that its latency rises and the demo still ends soon."""
MOST_REQUESTS_PER_S = 40


async def send_tasks(
    base_url: str,
    tasks: Sequence[DemoTask],
    models: Mapping[str, str],
    stop: Event,
    on_reply: Callable[[], object],
) -> None:
    """Send each task once for every workload. `models` gives the model that each workload asks for."""
    pace = min(MOST_REQUESTS_PER_S, REQUESTS_PER_S * len(models))
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:

        async def send(task: DemoTask, workload: str) -> None:
            body = {
                "model": models[workload],
                "messages": task.messages,
                "stream": True,
                "stream_options": {"include_usage": True},
            }
            headers = {"x-breakeven-tags": task.tag, "x-breakeven-expected": str(task.expected)}
            headers["x-demo-workload"] = workload
            async with session.post(f"{base_url}/chat/completions", json=body, headers=headers) as response:
                response.raise_for_status()
                await response.read()
            on_reply()

        try:
            async with asyncio.TaskGroup() as requests:
                for task, workload in product(tasks, models):
                    if stop.is_set():
                        break
                    requests.create_task(send(task, workload))
                    await asyncio.sleep(1 / pace)
        except* aiohttp.ClientError as failures:
            raise BreakevenError(
                f"The demo's router failed a request: {failures.exceptions[0]}. Run the demo again."
            ) from None
