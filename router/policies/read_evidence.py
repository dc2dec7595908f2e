"""From the ledger to a Reading. The router runs this in a child process."""

import time

from router.ledger.storage.location import EmptyLedgerError
from router.policies.admission_limits import read_rooms
from router.policies.evidence import AdmissionLimits, PolicyEvidence
from router.policies.tag_standings import read_merits
from router.rollup.calls import open_calls
from router.settings.settings import Settings


def read_for_policy(settings: Settings, name: str, before: PolicyEvidence | None) -> PolicyEvidence:
    experiment, now = settings.experiments[name], time.time()
    rooms: dict[str, AdmissionLimits] = dict(before.rooms) if before else {}
    rooms_read_at = before.rooms_read_at if before else 0
    try:
        with open_calls(settings) as calls:
            if before is None or before.rooms_are_due(now, experiment.reread_s):
                rooms, rooms_read_at = read_rooms(calls, settings, name, rooms), now
            merits = read_merits(calls, settings, name) if experiment.policy == "cheapest" else {}
    except EmptyLedgerError:
        return PolicyEvidence(read_at=now)
    return PolicyEvidence(read_at=now, rooms=rooms, rooms_read_at=rooms_read_at, merits=merits)
