"""Keep the policies' evidence fresh. The ledger is read in a child process, away from any request."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import replace

from models.errors import BreakevenError
from models.wording import brief
from router.policies import POLICIES
from router.policies.evidence import PolicyEvidence
from router.processes.offload import in_child_process
from router.settings.settings import Settings

log = logging.getLogger(__name__)

Tell = Callable[[str, PolicyEvidence], Awaitable[None]]


async def keep_reading(settings: Settings, tell: Tell) -> None:
    """Read until cancelled, and give `tell` each experiment's name and its latest evidence."""
    names = [name for name, each in settings.experiments.items() if POLICIES[each.policy].reads_ledger]
    await asyncio.gather(*(_follow(settings, name, tell) for name in names))


async def _follow(settings: Settings, name: str, tell: Tell) -> None:
    good: PolicyEvidence | None = None
    said: set[str] = set()
    while True:
        try:
            reading = good = await _next_reading(settings, name, good)
        except BreakevenError as error:
            reading = PolicyEvidence(read_at=time.time(), error=str(error))
        await tell(name, reading)
        lines = set(_describe(reading))
        for line in sorted(lines - said):
            log.info("Experiment %s: %s", name, line)
        said = lines
        await asyncio.sleep(settings.experiments[name].reread_s)


async def _next_reading(settings: Settings, name: str, before: PolicyEvidence | None) -> PolicyEvidence:
    experiment, now = settings.experiments[name], time.time()
    if experiment.policy == "overflow" and before and not before.limits_are_due(now, experiment.reread_s):
        return replace(before, read_at=now)
    return await asyncio.to_thread(in_child_process, _read, settings, name, before)


def _read(settings: Settings, name: str, before: PolicyEvidence | None) -> PolicyEvidence:
    from router.policies.read_evidence import read_for_policy

    return read_for_policy(settings, name, before)


def _describe(reading: PolicyEvidence) -> Iterator[str]:
    if reading.error:
        yield f"the evidence cannot be read, so the baseline serves what depends on it. {reading.error}"
    for name, capacity in reading.capacities.items():
        if capacity.limits is None:
            yield f"{name} serves nobody: {capacity.source}."
        else:
            rate = brief(capacity.requests_per_s or 0)
            yield f"a replica of {name} takes {rate} requests a second ({capacity.basis})."
    for tag, standings in reading.standings.items():
        for name, standing in standings.items():
            yield f"{name} is {standing.state} on {f'tag {tag!r}' if tag else 'untagged requests'}."
