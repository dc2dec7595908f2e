"""Draw the facts of a world from a seed: its requests, and what makes them hard to measure.

Nothing here or in truth.py imports the product, so that the truth cannot share its mistakes.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

Outcome = Literal["cost", "quality", "host", "rent", "wins"]
"""What owning loses on or loses to, unless it wins."""
Floats, Flags = NDArray[np.float64], NDArray[np.bool_]

MARGIN = 0.02
POPULATION = 40_000
LONGEST_PROMPT, LONGEST_ANSWER, LONGEST_CONVERSATION = 30_000, 4000, 150
_TRAITS = {
    "heavy lengths": 0.35,
    "heavy conversations": 0.25,
    "drawn by conversation": 0.2,
    "crashing check": 0.25,
    "cache": 0.35,
    "no cached rate": 0.15,
    "changed model": 0.2,
    "images": 0.15,
    "no sweep": 0.1,
    "flattering sweep": 0.2,
    "no outlook": 0.3,
}
_TRAITS_OF_LIVE_TRAFFIC = {
    "drift": 0.35,
    "one long day": 0.15,
    "quiet weekends": 0.4,
    "retries": 0.3,
    "meter gap": 0.3,
    "wrong clock": 0.15,
    "overstated volume": 0.15,
    "unlisted discount": 0.1,
    "easy replay": 0.15,
}
"""The chance of each trait. They are drawn independently."""


@dataclass(frozen=True)
class Requests:
    """Every request that a workload could send, each as likely as any other, and how each model answers."""

    conversation: NDArray[np.intp]
    """Ascending, so that a conversation's turns stand together."""
    size: Floats
    """The standard score of the conversation's length."""
    input_tokens: NDArray[np.intp]
    output_tokens: NDArray[np.intp]
    has_image: Flags
    is_niche: Flags
    api_accepted: Flags
    own_accepted: Flags


@dataclass(frozen=True)
class TrueWorkload:
    name: str
    requests: Requests
    requests_per_day: float
    peak_to_mean: float
    cached_share: float
    wordiness: float
    """The open model's output tokens for each of the API's."""
    sample: float
    tagged: bool

    def replica_seconds(self, chosen: Flags | NDArray[np.intp], cached_share: float | None = None) -> float:
        """Return the time that a busy replica spends on the mean of these requests."""
        fresh = 1 - (self.cached_share if cached_share is None else cached_share)
        reads, writes = self.requests.input_tokens[chosen], self.requests.output_tokens[chosen]
        return float(reads.mean() * (0.1 + 0.9 * fresh) / 10_000 + writes.mean() * self.wordiness / 2500)


@dataclass(frozen=True)
class Facts:
    seed: int
    outcome: Outcome
    excess: float
    """The share by which owning misses on cost or, if it wins, by which the bill is above twice its cost."""
    traits: frozenset[str]
    metered: bool
    """Whether the router sees the traffic. Otherwise there is only a replay and a declared volume."""
    first_look_day: int
    api_price_change_per_year: float
    server_usd: float
    workloads: tuple[TrueWorkload, ...]

    @property
    def narrow(self) -> bool:
        return self.excess < 0.1


def draw_facts(seed: int, *, wins: bool) -> Facts:
    random = np.random.default_rng([seed, wins])
    metered, count = random.random() < 0.75, int(random.choice([1, 2, 3], p=[0.85, 0.1, 0.05]))
    chances = _TRAITS | (_TRAITS_OF_LIVE_TRAFFIC if metered else {})
    traits = frozenset(name for name, chance in chances.items() if random.random() < chance)
    losses: list[Outcome] = ["cost", "quality", "host" if count == 1 else "cost", "rent"]
    outcome = "wins" if wins else losses[random.choice(4, p=[0.43, 0.47, 0.06, 0.04])]
    excess = random.uniform(0.001, 0.1) if random.random() < 0.65 else random.uniform(0.1, 1)
    # An excess of 0.1 is half a point beyond the margin, and one of 1 is five points.
    shortfall = MARGIN + excess * 0.05
    workloads = tuple(
        _workload(random, f"load{at}", traits, metered, shortfall * (outcome == "quality" and at == 0))
        for at in range(count)
    )
    return Facts(
        seed=seed,
        outcome=outcome,
        excess=float(excess),
        traits=traits,
        metered=bool(metered),
        first_look_day=int(random.choice([10, 14, 21] if "meter gap" in traits else [7, 10, 14, 21])),
        api_price_change_per_year=-0.3 if wins else float(random.choice([0, 0, -0.15, -0.3])),
        server_usd=round(random.uniform(200_000, 320_000)),
        workloads=workloads,
    )


def _workload(
    random: np.random.Generator, name: str, traits: frozenset[str], metered: bool, shortfall: float
) -> TrueWorkload:
    requests = _requests(random, traits, shortfall)
    # A ledger of real volume would take too long to write, so metered requests are few and dear.
    per_day = random.uniform(120, 280) if metered else np.exp(random.uniform(np.log(1e5), np.log(2e6)))
    return TrueWorkload(
        name=name,
        requests=requests,
        requests_per_day=float(per_day),
        peak_to_mean=random.uniform(1.1, 2),
        cached_share=random.uniform(0.3, 0.9) if traits & {"cache", "no cached rate"} else 0,
        wordiness=random.uniform(0.8, 1.6),
        sample=float(random.choice([0.4, 0.7, 1])),
        tagged=random.random() < 0.3,
    )


def _requests(random: np.random.Generator, traits: frozenset[str], shortfall: float) -> Requests:
    if "heavy conversations" in traits:
        turns = np.minimum(LONGEST_CONVERSATION, 1 + random.pareto(1.3, POPULATION)).astype(int)
    else:
        turns = random.geometric(0.6, POPULATION)
    conversation = np.repeat(np.arange(POPULATION), turns)[:POPULATION]
    size, lot, sort = (
        each[conversation] for each in (random.normal(size=POPULATION), *random.random((2, POPULATION)))
    )
    sigma = random.uniform(1, 1.5) if "heavy lengths" in traits else random.uniform(0.2, 0.6)
    reads = random.uniform(400, 2000) * np.exp(sigma * size)
    writes = random.uniform(80, 300) * np.exp(sigma * (0.5 * size + 0.5 * random.normal(size=POPULATION)))
    has_image, is_niche = sort < random.uniform(0.1, 0.5) * ("images" in traits), lot < 0.15
    # The open model's extra failures gather in long requests, in the niche and in long conversations.
    hardness = random.uniform(0, 1.5) * size + random.uniform(0, 2) * is_niche
    hardness += random.uniform(0, 0.6) * np.log(turns[conversation])
    hardness = hardness * bool(shortfall) + random.gumbel(size=POPULATION)
    api_accepted = random.random(POPULATION) < random.uniform(0.75, 0.97)
    swapped, able = random.uniform(0, 0.025), np.count_nonzero(~has_image)
    own_accepted = api_accepted & ~has_image
    worse = np.argsort(-np.where(own_accepted, hardness, -np.inf))
    better = random.permutation(np.flatnonzero(~api_accepted & ~has_image))[: round(swapped * able)]
    own_accepted[worse[: len(better) + int(np.ceil(shortfall * able))]] = False
    own_accepted[better] = True
    return Requests(
        conversation=conversation,
        size=size,
        input_tokens=np.clip(reads, 8, LONGEST_PROMPT).astype(int),
        output_tokens=np.clip(writes, 2, LONGEST_ANSWER).astype(int),
        has_image=has_image,
        is_niche=is_niche,
        api_accepted=api_accepted,
        own_accepted=own_accepted,
    )
