"""`POST /v1/observations`: calls that the baseline has answered elsewhere. Only the candidates are run."""

import asyncio
import time
from collections import Counter
from concurrent.futures import Future
from contextlib import nullcontext
from copy import copy

import msgspec

from router.attempts.attempt import Attempt
from router.attempts.recorded import RecordedReply
from router.attempts.recorder import Recorder
from router.attempts.task import Task, new_id
from router.ledger.observed_ids import IdIndex, KnownCall, ObservedIds
from router.ledger.schema.rows import Row, TextRow
from router.protocols.documents import Document
from router.protocols.request import Request
from router.proxy.active_config import ActiveConfig
from router.proxy.client import Client
from router.proxy.observations.formats import Observation, read_observations
from router.proxy.observations.storing import PATIENCE_S, stored_by
from router.proxy.state import State
from router.proxy.task_labels import clean_tags


class Observations:
    def __init__(self, state: State) -> None:
        self._state, self._index = state, IdIndex()

    async def take(self, config: ActiveConfig, client: Client, body: bytes) -> Document:
        """Store the observations and start their copies. It answers only once they are on the disk."""
        batch = _ObservationBatch(
            self._state, config, client, await asyncio.to_thread(read_observations, body)
        )
        await stored_by(lambda: batch.store(self._index))
        config.runner.recorder.announce(batch.rows)
        for task, attempt, request_bytes, copied_before in batch.pairs:
            self._state.shadows.start(config, task, [attempt], request_bytes, only_grade=copied_before)
            await asyncio.sleep(0)
        if batch.texts:
            await asyncio.wait([asyncio.wrap_future(each) for each in batch.texts], timeout=PATIENCE_S)
        return {**batch.counts, "task_ids": batch.task_ids}


class _ObservationBatch:
    """The observations of one request. Their rows are held back, and then stored all together or
    not at all."""

    def __init__(
        self, state: State, config: ActiveConfig, client: Client, observations: list[Observation]
    ) -> None:
        self._state, self._config, self._client, self._observations = state, config, client, observations
        self.counts = Counter(recorded=0, paired=0, unmatched=0, skipped=0, repeated=0)
        self.task_ids: list[str | None] = [None] * len(observations)
        self.rows: list[Row] = []
        self.pairs: list[tuple[Task, Attempt, int, bool]] = []
        self.texts: list[Future[None]] = []
        self._runner = copy(config.runner)
        self._runner.recorder = Recorder(state.journal, config.settings.storage, self.rows.append)
        self._first_tries: dict[str, Attempt] = {}

    def store(self, index: IdIndex) -> None:
        journal, observations = self._state.journal, self._observations
        has_ids = any(each.call.call_id and not each.call.skipped for each in observations)
        with index.opened(self._config.settings) if has_ids else nullcontext() as ids:
            # Successes go first, since a gateway logs a retried call as a failure and a success under one id.
            for position in sorted(range(len(observations)), key=lambda at: _failed(observations[at])):
                self.task_ids[position] = self._take(observations[position], ids)
            journal.store([row for row in self.rows if not isinstance(row, TextRow)])
        for row in self.rows:
            if isinstance(row, TextRow) and (written := journal.queue_text(row)):
                self.texts.append(written)

    def _take(self, observation: Observation, ids: ObservedIds | None) -> str | None:
        call = observation.call
        if call.skipped:
            self.counts["skipped"] += 1
            return None
        known = ids.find(call.call_id) if ids and call.call_id else None
        if known and (known.succeeded or _failed(observation)):
            self.counts["repeated"] += 1
            if _failed(observation) and (success := self._first_tries.pop(known.task_id, None)):
                self._record_later_try(observation, known).row.final = False
                success.row.retry = 1
            return None
        if known:
            attempt = self._record_later_try(observation, known)
            attempt.row.retry = 1
        else:
            attempt = self._record(observation)
        self.counts["recorded"] += 1
        if ids and call.call_id:
            ids.note(
                call.call_id, KnownCall(attempt.row.task_id, attempt.row.in_pair, not _failed(observation))
            )
        return attempt.row.task_id

    def _record(self, observation: Observation) -> Attempt:
        task = _task_for(self._config, self._client, observation)
        if task.experiment is None:
            message = (
                f"Observed calls to {task.request.model!r:.100} match no experiment and are only counted. "
                "To compare them, list that name in an experiment's match.models."
            )
            self._state.notices.warn("unmatched", "observed", message)
        else:
            experiment = self._config.settings.experiments[task.experiment]
            task.draw_pair(experiment.sample if _is_whole(observation) else 0, experiment.sample_by)
        attempt = self._runner.take_recorded(task, self._endpoint(task), _recorded(observation))
        self.counts.update(paired=int(task.paired), unmatched=int(task.experiment is None))
        if not _failed(observation):
            self._first_tries[task.task_id] = attempt
        if task.paired:
            self.pairs.append((task, attempt, len(msgspec.json.encode(task.request.body)), False))
        return attempt

    def _record_later_try(self, observation: Observation, known: KnownCall) -> Attempt:
        """Add another try to a task that has its row already."""
        task = _task_for(self._config, self._client, observation)
        task.task_id, task.paired = known.task_id, known.paired and task.experiment is not None
        attempt = self._runner.take_recorded(
            task, self._endpoint(task), _recorded(observation), new_task=False
        )
        if task.paired and not _failed(observation) and _is_whole(observation):
            self.pairs.append((task, attempt, len(msgspec.json.encode(task.request.body)), True))
        return attempt

    def _endpoint(self, task: Task) -> str:
        if task.experiment is None:
            return self._config.matcher.endpoint_for_unmatched(task.request.model)
        return self._config.settings.experiments[task.experiment].baseline


def _failed(observation: Observation) -> bool:
    return observation.call.reply.error is not None or (observation.call.http_status or 200) >= 300


def _is_whole(observation: Observation) -> bool:
    return observation.call.request is not None and observation.call.answer_known


def _recorded(observation: Observation) -> RecordedReply:
    call = observation.call
    return RecordedReply(
        call.reply, call.latency_ms, call.ttft_ms, call.cost_usd, call.http_status, _is_whole(observation)
    )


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
