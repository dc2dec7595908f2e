"""Play one world from its first look to its last."""

import math
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import TypedDict
from unittest.mock import patch

from benchmarks.worlds.facts import MARGIN, draw_facts
from benchmarks.worlds.user import User
from models.decision.results.decision import Decision
from models.portfolio.results import PortfolioDecision
from models.serving.capacity.search import Capacity, capacity
from models.serving.engine.replica import Replica
from models.serving.lengths import RequestLengths
from models.serving.slo import Slo

LOSING_LOOKS, WINNING_LOOKS = 4, 8
LOSING_WAIT_DAYS, WINNING_WAIT_DAYS = 14, 42


class Played(TypedDict):
    seed: int
    outcome: str
    narrow: bool
    workloads: int
    metered: bool
    traits: list[str]
    verdicts: list[str]
    steps: list[str]
    tempting: bool
    """Whether the central estimates said to buy at some look."""


def play(seed: int, *, wins: bool) -> Played:
    """Look until a verdict is given, or until the user gives up."""
    facts, decisions = draw_facts(seed, wins=wins), []
    with tempfile.TemporaryDirectory() as folder, _shortcuts():
        user = User(facts, Path(folder))
        decisions.append(user.look())
        while decisions[-1].verdict == "undecided" and _goes_on(user, decisions):
            decisions.append(user.look())
    return Played(
        seed=seed,
        outcome=facts.outcome,
        narrow=facts.narrow,
        workloads=len(facts.workloads),
        metered=facts.metered,
        traits=sorted(facts.traits),
        verdicts=[each.verdict for each in decisions],
        steps=[each.next_step for each in decisions],
        tempting=any(map(_estimates_say_buy, decisions)),
    )


def _goes_on(user: User, decisions: list[Decision | PortfolioDecision]) -> bool:
    """Take the next steps. Where owning loses, the user also waits on, for as long as it looks tempting."""
    latest, looks = decisions[-1], len(decisions)
    if user.facts.outcome == "wins":
        return looks < WINNING_LOOKS and user.follow(latest, WINNING_WAIT_DAYS)
    if looks == LOSING_LOOKS or (looks > 1 and not _estimates_say_buy(latest)):
        return False
    if not user.follow(latest, LOSING_WAIT_DAYS):
        user.collect(0, LOSING_WAIT_DAYS)
    return True


def _estimates_say_buy(decision: Decision | PortfolioDecision) -> bool:
    if isinstance(decision, PortfolioDecision):
        return decision.leading.purchase is not None
    own = decision.headline
    difference = decision.arms[own.arm].difference if own else None
    cheapest = own and own.ratio and own.ratio.value < 1 and decision.best_option == own.id
    return bool(cheapest and difference and difference.value > -MARGIN)


@contextmanager
def _shortcuts() -> Iterator[None]:
    """Leave out work that cannot make a verdict justified, which would otherwise take most of the time."""
    with (
        patch("router.evidence.capacity_cache.capacity", _shared),
        patch("models.decision.decide.sensitivity_of", return_value=()),
        patch("models.decision.decide.fabric_proofs", return_value=()),
        patch("router.ledger.storage.workspace.MAX_THREADS", 1),
    ):
        yield


_simulated = cache(capacity)


def _shared(replica: Replica, mix: RequestLengths, slo: Slo | None) -> Capacity:
    """Simulate rounded lengths, so that worlds share simulations. No purchase can rest on a simulation."""
    means = (sum(column) / len(column) for column in zip(*mix.requests, strict=True))
    reads, writes = (4 ** round(math.log(each, 4)) for each in means)
    return _simulated(replica, RequestLengths.of([(reads, writes)]), slo)
