"""Serve each tag from the proven candidate with the lowest marginal cost per accepted output."""

import time

from router.attempts.task import Task
from router.policies.evidence import UNTAGGED, PolicyEvidence, TagStanding
from router.policies.policy import Policy, Route
from router.protocols.documents import Document

UNSEEN = TagStanding("unproven")


class Cheapest(Policy):
    reads_ledger = True

    def choose(self, task: Task) -> Route:
        reading = self.reading()
        if isinstance(reading, str):
            return self.baseline(reading)
        standings = {name: self._weakest(reading, task.tags or [UNTAGGED], name) for name in self.candidates}
        proven = [name for name, standing in standings.items() if standing.state == "proven"]
        if not proven:
            return self.baseline(next(iter(standings.values())).state)
        proven.sort(key=lambda name: (standings[name].usd_per_accepted, -standings[name].lead))
        return self.first_with_room(task, tuple(proven), "cheapest")

    def status(self) -> Document:
        if isinstance(reading := self.reading(), str):
            return super().status()
        tags = {
            tag: {name: self._weakest(reading, [tag], name).state for name in self.candidates}
            for tag in reading.standings
        }
        return super().status() | {"tags": tags}

    def _weakest(self, reading: PolicyEvidence, tags: list[str], name: str) -> TagStanding:
        """Return a candidate's worst standing on these tags, since a request needs a proof on each."""
        standings = [reading.standings.get(tag, {}).get(name, UNSEEN) for tag in tags]
        for standing in standings:
            if standing.state != "proven":
                return standing
            if time.time() - standing.last_pair_at > self.experiment.proof_expires_s:
                return TagStanding("proof_expired")
        return max(standings, key=lambda standing: standing.usd_per_accepted or 0)
