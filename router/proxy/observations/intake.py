"""`POST /v1/observations`: calls that the baseline has answered elsewhere. Only the candidates are run."""

import asyncio
import time
from collections import Counter, OrderedDict

import msgspec

from router.attempts.recorded import RecordedReply
from router.attempts.task import Task, new_id
from router.protocols.documents import Document
from router.protocols.request import Request
from router.proxy.active_config import ActiveConfig
from router.proxy.client import Client
from router.proxy.observations.formats import Observation, read_observations
from router.proxy.state import State
from router.proxy.task_labels import clean_tags

REMEMBERED_IDS = 20_000


class Observations:
    def __init__(self, state: State) -> None:
        self._state = state
        self._seen: OrderedDict[int, None] = OrderedDict()

    async def take(self, config: ActiveConfig, client: Client, body: bytes) -> Document:
        counts = Counter(recorded=0, paired=0, unmatched=0, skipped=0, repeated=0)
        task_ids: list[str | None] = []
        for observation in await asyncio.to_thread(read_observations, body):
            if observation.call.skipped or self._is_repeat(observation.call.call_id):
                counts["skipped" if observation.call.skipped else "repeated"] += 1
                task_ids.append(None)
                continue
            task = self._record(config, client, observation)
            counts.update(recorded=1, paired=int(task.paired), unmatched=int(task.experiment is None))
            task_ids.append(task.task_id)
            await asyncio.sleep(0)
        return {**counts, "task_ids": task_ids}

    def _is_repeat(self, call_id: str | None) -> bool:
        """Say whether this call has been seen, since a sender that missed the reply sends its batch again."""
        if call_id is None:
            return False
        if hash(call_id) in self._seen:
            return True
        self._seen[hash(call_id)] = None
        if len(self._seen) > REMEMBERED_IDS:
            self._seen.popitem(last=False)
        return False

    def _record(self, config: ActiveConfig, client: Client, observation: Observation) -> Task:
        call, task = observation.call, _task_for(config, client, observation)
        whole = call.request is not None and call.answer_known
        if task.experiment is None:
            endpoint = config.matcher.endpoint_for_unmatched(task.request.model)
            message = (
                f"Observed calls to {task.request.model!r:.100} match no experiment and are only counted. "
                "To compare them, list that name in an experiment's match.models."
            )
            self._state.notices.warn("unmatched", "observed", message)
        else:
            experiment = config.settings.experiments[task.experiment]
            endpoint = experiment.baseline
            task.draw_pair(experiment.sample if whole else 0, experiment.sample_by)
        recorded = RecordedReply(
            call.reply, call.latency_ms, call.ttft_ms, call.cost_usd, call.http_status, whole
        )
        attempt = config.runner.take_recorded(task, endpoint, recorded)
        if task.paired:
            self._state.shadows.start(config, task, [attempt], len(msgspec.json.encode(task.request.body)))
        return task


def _task_for(config: ActiveConfig, client: Client, observation: Observation) -> Task:
    call, server = observation.call, config.settings.server
    request = call.request or Request("chat", {"model": call.model})
    experiment = config.matcher.experiment_observed(
        list(filter(None, (request.model, call.model))), client.headers
    )
    conversation = call.conversation or client.header(server.conversation_header)
    return Task(
        request,
        "observed",
        experiment,
        tags=clean_tags([*call.tags, *(client.header(server.tags_header) or "").split(",")]),
        expected=observation.expected,
        source_id=call.call_id,
        # Calls whose prompts were left out would otherwise all be one cluster.
        conversation=conversation or (new_id() if call.request is None else None),
        started_at=call.started_at or time.time() - (call.latency_ms or 0) / 1000,
        keep_model=experiment is None,
    )
