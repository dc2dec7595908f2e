"""Turn a workload's requests into tasks, whose ids are the same in every run so that a replay can resume."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from hashlib import blake2b

import msgspec

from router.attempts.recorded import RecordedReply
from router.attempts.task import Task
from router.experiments.replay.options import ReplayOptions
from router.ledger.disk_index import DiskIndex
from router.settings.settings import Settings
from router.workloads.entry import Entry
from router.workloads.rewrite import streamed
from router.workloads.sources import open_workload

_DATED_BUILD = re.compile(r"[-@](\d{4}-\d\d-\d\d|\d{8}|\d{4}|latest)$")


@dataclass(frozen=True)
class ReplayJob:
    task: Task
    entry: Entry
    recorded: RecordedReply | None
    """The baseline's logged answer, which stands in for a call."""


class Jobs:
    """One pass over the file. A row's jobs are the turns of one conversation, in order."""

    def __init__(self, settings: Settings, options: ReplayOptions) -> None:
        self.workload = open_workload(options.file, options.hints)
        self.left_out: Counter[str] = Counter()
        self.other_models: Counter[str] = Counter()
        """Logged answers that were not used, because another model than the baseline gave them."""
        experiment = settings.experiments[options.experiment]
        self._options, self._model = options, settings.endpoints[experiment.baseline].model
        slo = experiment.slo
        times_tokens = True if slo and (slo.ttft_ms or slo.tpot_ms) else None
        self._stream = times_tokens if options.stream is None else options.stream
        self._occurrences = DiskIndex()

    def __iter__(self) -> Iterator[list[ReplayJob]]:
        room = self._options.limit
        for row in self.workload.rows:
            if jobs := [job for entry in row[:room] if (job := self._job(entry))]:
                yield jobs
            if room is not None and not (room := room - len(jobs)):
                return

    def _job(self, entry: Entry) -> ReplayJob | None:
        if entry.request is None or entry.skipped or entry.request.unmirrorable:
            reason = "it holds no prompt" if entry.request is None else "only the baseline can answer it"
            self.left_out[entry.skipped or reason] += 1
            return None
        call_id = entry.logged.call_id if entry.logged else None
        identity = self._identity([entry.request.body, entry.expected, call_id])
        task = Task(
            entry.request if self._stream is None else streamed(entry.request, self._stream),
            "replay",
            self._options.experiment,
            tags=list(entry.tags),
            expected=entry.expected,
            source_id=call_id or identity,
            conversation=entry.conversation,
            paired=True,
            pair_probability=1.0,
            task_id=identity,
        )
        return ReplayJob(task, entry, self._recorded(entry))

    def _identity(self, content: object) -> str:
        """Derive a task id from content, so that rows may be added, removed or reordered between runs."""
        named = [self._options.experiment, self._options.round, content]
        digest = blake2b(msgspec.json.encode(named, order="sorted"), digest_size=12).hexdigest()
        return f"{digest}{self._occurrences.count_up(digest):04x}"

    def _recorded(self, entry: Entry) -> RecordedReply | None:
        call, use = entry.logged, self._options.logged_answers
        # A refusal such as 401 or 429 was never paid for, and says nothing of the model.
        if not call or not call.answer_known or use == "never" or 400 <= (call.http_status or 200) < 500:
            return None
        if use == "same-model" and call.model and plain_name(call.model) != plain_name(self._model):
            self.other_models[call.model] += 1
            return None
        return RecordedReply(call.reply, call.latency_ms, call.ttft_ms, call.cost_usd, call.http_status)


def plain_name(model: str) -> str:
    """Strip the provider that a gateway puts before a model's name, and the date that follows it."""
    return _DATED_BUILD.sub("", model.rpartition("/")[2].lower())
