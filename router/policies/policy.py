"""What the serving path asks of a policy. It runs on the event loop, so nothing here may wait."""

import time
from abc import ABC, abstractmethod
from collections import defaultdict
from typing import NamedTuple

from models.serving.capacity.admission import InFlight
from router.attempts.task import Task
from router.policies.candidate import Admission, Candidate
from router.policies.evidence import PolicyEvidence
from router.protocols.documents import Document
from router.settings.settings import Settings

STALE_AFTER_READINGS = 3
READING_S = 60
"""The time allowed for reading the ledger, before evidence counts as stale."""


class Route(NamedTuple):
    endpoint: str
    reason: str
    """A word for the ledger and the `x-breakeven-route` header."""
    admission: Admission | None = None
    """The slot on a candidate. Whoever gets the route must free it."""
    canary_arm: str | None = None


class Policy(ABC):
    reads_ledger = False

    def __init__(self, settings: Settings, name: str, flights: defaultdict[str, InFlight]) -> None:
        """`flights` is this process's work on each endpoint, which experiments share and reloads keep."""
        self.name, self.experiment = name, settings.experiments[name]
        serving = () if self.experiment.policy == "shadow" else self.experiment.serving
        self.candidates = {each: Candidate(settings, name, each, flights[each]) for each in serving}
        self._reading: PolicyEvidence | None = None

    @abstractmethod
    def choose(self, task: Task) -> Route:
        """Choose who serves a task. If a candidate fails before its first byte, the baseline serves."""

    def take_reading(self, reading: PolicyEvidence) -> None:
        if self._reading is None or reading.read_at > self._reading.read_at:
            self._reading = reading
            for name, candidate in self.candidates.items():
                candidate.set_capacity(reading.capacities.get(name))

    def status(self) -> Document:
        """Describe the policy and its candidates for /health."""
        status: Document = {"policy": self.experiment.policy}
        if self.reads_ledger:
            status["evidence"] = "fresh" if isinstance(found := self.reading(), PolicyEvidence) else found
        return status | {"candidates": {name: each.status() for name, each in self.candidates.items()}}

    def reading(self) -> PolicyEvidence | str:
        """Return the latest evidence, or the reason why none can be used."""
        if self._reading is None or self._reading.error:
            return "no_evidence"
        age_s = time.time() - self._reading.read_at
        stale = age_s > STALE_AFTER_READINGS * self.experiment.reread_s + READING_S
        return "stale_evidence" if stale else self._reading

    def baseline(self, reason: str) -> Route:
        return Route(self.experiment.baseline, reason)

    def first_with_room(self, task: Task, names: tuple[str, ...], reason: str) -> Route:
        """Route to the first candidate that admits the task, or else give the first one's reason."""
        refusals = []
        for name in names:
            admission = self.candidates[name].admit(task.request)
            if isinstance(admission, Admission):
                return Route(name, reason, admission)
            refusals.append(admission)
        return self.baseline(refusals[0])
