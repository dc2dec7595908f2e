"""Run the shadow calls and checks of a sampled task, after its client has had the reply."""

import asyncio
import logging
import time
from collections import defaultdict

from router.attempts.attempt import Attempt
from router.attempts.pair import Pair
from router.attempts.task import Task
from router.ledger.schema.rows import AttemptRow, Excuse
from router.proxy.active_config import ActiveConfig
from router.proxy.budget import ShadowBudget

BYTES_PER_PAIR = 16 * 2**10
COPIES_OF_A_REQUEST = 3
"""A request is held as received, as decoded, and as sent on."""

log = logging.getLogger(__name__)


class Shadows:
    def __init__(self) -> None:
        self.budgets: defaultdict[str, ShadowBudget] = defaultdict(ShadowBudget)
        self.held_bytes = 0
        self.running: set[asyncio.Task[None]] = set()
        self._last_checking_usd: defaultdict[str, float] = defaultdict(float)

    def __len__(self) -> int:
        return len(self.running)

    def start(self, config: ActiveConfig, task: Task, answered: list[Attempt], request_bytes: int) -> None:
        """Start the task's shadow work, or shed it. `answered` holds each endpoint's last try for the
        client."""
        assert task.experiment is not None
        name = task.experiment
        pair = Pair(
            config.runner, task, name, lambda api: config.shadow_queues[name, api].answer(task, "judge")
        )
        pair.arms |= {attempt.row.endpoint: attempt for attempt in answered if attempt.row.in_pair}
        size = BYTES_PER_PAIR + COPIES_OF_A_REQUEST * request_bytes
        size += sum(len(attempt.reply.answer) + len(attempt.body or b"") for attempt in answered)
        if excuse := self._why_not(config, name, size):
            self.shed(config, task, excuse, except_for=list(pair.arms))
            return
        budget = self.budgets[name]
        expected_usd = self._expected_usd(config, pair, name)
        budget.reserved_usd += expected_usd
        self.held_bytes += size
        config.users += 1

        def release(done: asyncio.Task[None]) -> None:
            self.running.discard(done)
            budget.reserved_usd = max(0.0, budget.reserved_usd - expected_usd)
            self.held_bytes -= size
            config.users -= 1

        running = asyncio.create_task(self._complete(config, pair, name))
        running.add_done_callback(release)
        self.running.add(running)

    def shed(self, config: ActiveConfig, task: Task, excuse: Excuse, except_for: list[str]) -> None:
        experiment = config.settings.experiments[task.experiment or ""]
        for endpoint in experiment.arms:
            if endpoint not in except_for:
                config.runner.shed(task, endpoint, excuse)

    def charge(self, config: ActiveConfig, row: AttemptRow) -> None:
        cost_usd = row.cost_usd or row.cost_high_usd
        if row.role == "served" or not cost_usd or row.experiment is None:
            return
        if config.settings.experiments[row.experiment].budget_usd is not None:
            self.budgets[row.experiment].charge(cost_usd, time.time())

    def _why_not(self, config: ActiveConfig, experiment: str, size: int) -> Excuse | None:
        budget_usd = config.settings.experiments[experiment].budget_usd
        if budget_usd is not None and self.budgets[experiment].left_usd(budget_usd, config.processes) <= 0:
            return "budget"
        # One pair always fits, so that long prompts are not left out of the sample for their size alone.
        if self.running and self.held_bytes + size > config.settings.server.shadow_memory_mib * 2**20:
            return "backlog"
        return None

    def _expected_usd(self, config: ActiveConfig, pair: Pair, name: str) -> float:
        """Estimate the cost of the remaining arms, assuming that each uses as many tokens as the one that
        answered."""
        experiment = config.settings.experiments[name]
        if experiment.budget_usd is None:
            return 0.0
        rows = [attempt.row for attempt in pair.arms.values() if attempt.row.input_tokens is not None]
        input_tokens = (rows[0].input_tokens if rows else None) or pair.task.request.estimated_input_tokens
        output_tokens = (rows[0].output_tokens if rows else None) or 0
        waiting = (arm for arm in experiment.arms if arm not in pair.arms)
        prices = filter(None, map(config.runner.price, waiting))
        return self._last_checking_usd[name] + sum(
            price.cost_usd(input_tokens, output_tokens) for price in prices
        )

    async def _complete(self, config: ActiveConfig, pair: Pair, experiment: str) -> None:
        try:
            await pair.complete(lambda endpoint: config.shadow_queues[experiment, endpoint].answer(pair.task))
        except Exception:
            log.exception("Shadow work on task %s failed. Please report this.", pair.task.task_id)
        self._last_checking_usd[experiment] = pair.checking_cost_usd
