"""Run the shadow calls and checks of a sampled task, after its client has had the reply."""

import asyncio
import logging

from router.attempts.attempt import Attempt
from router.attempts.pair import Pair
from router.attempts.task import Task
from router.ledger.schema.rows import Excuse
from router.proxy.active_config import ActiveConfig

BYTES_PER_PAIR = 16 * 2**10
COPIES_OF_A_REQUEST = 3
"""A request is held as received, as decoded, and as sent on."""

log = logging.getLogger(__name__)


class Shadows:
    def __init__(self) -> None:
        self.held_bytes = 0
        self.running: set[asyncio.Task[None]] = set()

    def __len__(self) -> int:
        return len(self.running)

    def start(
        self,
        config: ActiveConfig,
        task: Task,
        answered: list[Attempt],
        request_bytes: int,
        *,
        only_grade: bool = False,
    ) -> None:
        """Start the task's shadow work, or shed it. `answered` holds each endpoint's last try for the
        client. With `only_grade`, the other endpoints have been asked already."""
        assert task.experiment is not None
        name = task.experiment
        pair = Pair(
            config.runner, task, name, lambda api: config.shadow_queues[name, api].answer(task, "judge")
        )
        pair.arms |= {attempt.row.endpoint: attempt for attempt in answered if attempt.row.in_pair}
        size = BYTES_PER_PAIR + COPIES_OF_A_REQUEST * request_bytes
        size += sum(len(attempt.reply.answer) + len(attempt.body or b"") for attempt in answered)
        # One pair always fits, so that long prompts are not left out of the sample for their size alone.
        if self.running and self.held_bytes + size > config.settings.server.shadow_memory_mib * 2**20:
            if not only_grade:
                self.shed(config, task, "backlog", except_for=list(pair.arms))
            return
        self.held_bytes += size
        config.users += 1

        def release(done: asyncio.Task[None]) -> None:
            self.running.discard(done)
            self.held_bytes -= size
            config.users -= 1

        running = asyncio.create_task(self._complete(config, pair, name, only_grade))
        running.add_done_callback(release)
        self.running.add(running)

    def shed(self, config: ActiveConfig, task: Task, excuse: Excuse, except_for: list[str]) -> None:
        experiment = config.settings.experiments[task.experiment or ""]
        for endpoint in experiment.arms:
            if endpoint not in except_for:
                config.runner.shed(task, endpoint, excuse)

    async def _complete(self, config: ActiveConfig, pair: Pair, experiment: str, only_grade: bool) -> None:
        try:
            await pair.complete(
                lambda endpoint: config.shadow_queues[experiment, endpoint].answer(pair.task),
                list(pair.arms) if only_grade else None,
            )
        except Exception:
            log.exception("Shadow work on task %s failed. Please report this.", pair.task.task_id)
