"""Read the policies' evidence from the ledger. The router runs this in a child process."""

import time

from router.ledger.storage.location import EmptyLedgerError
from router.policies.admission_limits import read_admission_limits
from router.policies.evidence import AdmissionLimits, PolicyEvidence
from router.policies.tag_standings import read_standings
from router.rollup.calls import open_calls
from router.settings.settings import Settings


def read_for_policy(settings: Settings, name: str, before: PolicyEvidence | None) -> PolicyEvidence:
    experiment, now = settings.experiments[name], time.time()
    capacities: dict[str, AdmissionLimits] = dict(before.capacities) if before else {}
    limits_read_at = before.limits_read_at if before else 0
    try:
        with open_calls(settings) as calls:
            if before is None or before.limits_are_due(now, experiment.reread_s):
                capacities, limits_read_at = read_admission_limits(calls, settings, name, capacities), now
            standings = read_standings(calls, settings, name) if experiment.policy == "cheapest" else {}
    except EmptyLedgerError:
        return PolicyEvidence(read_at=now)
    return PolicyEvidence(
        read_at=now, capacities=capacities, limits_read_at=limits_read_at, standings=standings
    )
