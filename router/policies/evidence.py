"""What the routing policies are told of the ledger. The serving process imports this, so it stays light."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from models.provenance import Basis
from models.serving.capacity.admission import Limits

UNTAGGED = ""
"""The group of requests that have no tag."""
READINGS_PER_CAPACITY = 10
"""Capacity is slow to work out and changes slowly, so it is renewed once in this many readings."""


class AdmissionLimits(NamedTuple):
    """One replica's capacity."""

    limits: Limits | None
    """None if the capacity is unknown, or if the SLO is missed at any load."""
    source: str
    basis: Basis | None = None
    requests_per_s: float | None = None
    found_for: tuple[float, ...] = ()
    """The rate and mean lengths that were simulated. The limits are kept while these hold."""


class TagStanding(NamedTuple):
    """How one candidate compares with the baseline on one tag."""

    state: str
    """`proven`, or the reason why the baseline serves instead."""
    usd_per_accepted: float | None = None
    """The marginal cost, which is zero on a fleet that is already paid for."""
    lead: float = 0
    """The candidate's acceptance rate minus the baseline's."""
    last_pair_at: float = 0


@dataclass(frozen=True, kw_only=True)
class PolicyEvidence:
    read_at: float
    """When reading began, in seconds since the Unix epoch."""
    capacities: Mapping[str, AdmissionLimits] = field(default_factory=dict)
    """The limits of each self-hosted candidate, by name."""
    limits_read_at: float = 0
    standings: Mapping[str, Mapping[str, TagStanding]] = field(default_factory=dict)
    """The standings by tag, and then by candidate."""
    error: str | None = None
    """Why nothing could be read."""

    def limits_are_due(self, now: float, reread_s: float) -> bool:
        unknown = any(capacity.limits is None for capacity in self.capacities.values())
        return unknown or now - self.limits_read_at > READINGS_PER_CAPACITY * reread_s
