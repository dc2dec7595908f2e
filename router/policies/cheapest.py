"""Per tag, the lowest marginal cost per accepted output among the candidates whose quality is proven."""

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
        merits = {name: self._weakest(reading, task.tags or [UNTAGGED], name) for name in self.candidates}
        proven = [name for name, merit in merits.items() if merit.state == "proven"]
        if not proven:
            return self.baseline(next(iter(merits.values())).state)
        proven.sort(key=lambda name: (merits[name].usd_per_accepted, -merits[name].lead))
        return self.first_with_room(task, tuple(proven), "cheapest")

    def status(self) -> Document:
        if isinstance(reading := self.reading(), str):
            return super().status()
        tags = {
            tag: {name: self._weakest(reading, [tag], name).state for name in self.candidates}
            for tag in reading.merits
        }
        return super().status() | {"tags": tags}

    def _weakest(self, reading: PolicyEvidence, tags: list[str], name: str) -> TagStanding:
        """A request with several tags needs a proof on each."""
        merits = [reading.merits.get(tag, {}).get(name, UNSEEN) for tag in tags]
        for merit in merits:
            if merit.state != "proven":
                return merit
            if time.time() - merit.last_pair_at > self.experiment.proof_expires_s:
                return TagStanding("proof_expired")
        return max(merits, key=lambda merit: merit.usd_per_accepted or 0)
