"""What the routing policies are told of the ledger. The serving process imports this, so it stays light."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from models.provenance import Basis
from models.serving.capacity.admission import Limits

UNTAGGED = ""
"""Requests with no tag are a group of their own. They are not all requests."""
ROOMS_EVERY = 10
"""Capacity takes as long as a verdict to work out, and changes slowly: it is read once in so many times."""


class AdmissionLimits(NamedTuple):
    """One replica's capacity."""

    limits: Limits | None
    """None where it is unknown, or the SLO is missed at any load."""
    source: str
    basis: Basis | None = None
    requests_per_s: float | None = None
    found_for: tuple[float, ...] = ()
    """What the limits were simulated for. While that is the same, they are kept."""


class TagStanding(NamedTuple):
    """One candidate on one tag."""

    state: str
    """`proven`, or the reason why the baseline serves instead."""
    usd_per_accepted: float | None = None
    """Marginal, and so nothing on a fleet that is paid for."""
    lead: float = 0
    """Its acceptance less the baseline's."""
    last_pair_at: float = 0


@dataclass(frozen=True, kw_only=True)
class PolicyEvidence:
    read_at: float
    """When reading began, in seconds since the Unix epoch."""
    rooms: Mapping[str, AdmissionLimits] = field(default_factory=dict)
    """By self-hosted candidate."""
    rooms_read_at: float = 0
    merits: Mapping[str, Mapping[str, TagStanding]] = field(default_factory=dict)
    """By tag, and then by candidate."""
    error: str | None = None
    """Why nothing could be read."""

    def rooms_are_due(self, now: float, reread_s: float) -> bool:
        unknown = any(room.limits is None for room in self.rooms.values())
        return unknown or now - self.rooms_read_at > ROOMS_EVERY * reread_s
