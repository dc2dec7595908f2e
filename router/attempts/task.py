"""One client request, and the draw that decides whether every arm answers it."""

import random
import time
from dataclasses import dataclass, field
from hashlib import blake2b
from typing import Literal

from router.ledger.schema.rows import Origin
from router.protocols.request import Request, cluster_named

_chance = random.Random()
"""It is seeded by the system once, which spares each request two system calls."""


def new_id() -> str:
    """Make an id that is unique across machines. Ids sort by time, so they compress well."""
    return f"{time.time_ns() // 1_000_000:012x}{_chance.getrandbits(64):016x}"


@dataclass(slots=True)
class Task:
    request: Request
    origin: Origin
    experiment: str | None = None
    tags: list[str] = field(default_factory=list)
    expected: object = None
    """The right answer, as any JSON value, for the checks that need one."""
    source_id: str | None = None
    conversation: str | None = None
    """The caller's own name for the conversation, which replaces the hash of its opening messages."""
    paired: bool = False
    pair_probability: float = 0.0
    drawn_singly: bool = False
    task_id: str = field(default_factory=new_id)
    started_at: float = field(default_factory=time.time)
    deployment: str | None = None
    """The Azure deployment in the client's path."""
    keep_model: bool = False
    """Send the model that the client named, because no experiment has a claim on this request."""

    @property
    def cluster_id(self) -> str:
        if self.conversation is None:
            return self.request.cluster_id
        return cluster_named(self.conversation)

    def draw_pair(self, probability: float, sample_by: Literal["task", "conversation"]) -> None:
        """Decide whether every arm answers. Every process reaches the same decision."""
        if probability > 0 and self.request.unmirrorable is None:
            self.pair_probability, self.drawn_singly = probability, sample_by == "task"
            unit = self.task_id if self.drawn_singly else self.cluster_id
            self.paired = uniform(f"{self.experiment}\n{unit}") < probability


def uniform(seed: str) -> float:
    """A number in [0, 1) that depends on the seed alone."""
    return int.from_bytes(blake2b(seed.encode(), digest_size=6).digest()) / 2**48
