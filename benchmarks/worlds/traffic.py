"""The rows that a world's live traffic and replays leave in the ledger."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count

import numpy as np
from numpy.typing import NDArray

from benchmarks.worlds.facts import POPULATION, Facts, TrueWorkload
from benchmarks.worlds.truth import CACHED_RATE, OUTPUT_RATE
from router.ledger.schema.rows import AnyRow, AttemptRow, CheckResult, GradingRow, TaskRow

DAY_S, TURN_S = 86_400, 40
_REFUSED = {"outcome": "error", "http_status": 400}
Indices = NDArray[np.intp]


@dataclass
class Recording:
    """How the router is set up while it writes, which the user may change between looks."""

    run_id: str = ""
    checks_hash: str = ""
    candidates: tuple[str, ...] = ("trial",)
    drawn_singly: bool = True
    crashing: bool = False
    earlier_model: bool = False
    """Whether the trial still runs a more exact model, which is as good as the API."""


@dataclass
class Sender:
    """Sends one workload's requests. Days are counted from `start_s`."""

    facts: Facts
    workload: TrueWorkload
    start_s: float
    random: np.random.Generator
    ungraded: list[tuple[str, str, bool]] = field(default_factory=list)
    """The task, the arm and the right grade of each answer on which the check crashed."""
    billed_tokens: dict[int, float] = field(default_factory=dict)
    """Each day's usage in input tokens' worth, whether or not the meter saw it."""

    def __post_init__(self) -> None:
        random, traits = self.random, self.facts.traits
        self._numbers = count()
        self._firsts = np.flatnonzero(np.diff(self.workload.requests.conversation, prepend=-1))
        self._turns = np.diff(self._firsts, append=POPULATION)
        self._drift = random.uniform(-1, 1, 2) * ("drift" in traits)
        self._long_day = random.integers(self.facts.first_look_day) if "one long day" in traits else None
        self._retried = random.uniform(0.03, 0.15) * ("retries" in traits)
        self._crashes = random.uniform(0.1, 0.9)
        gap_day = 1 + np.random.default_rng(self.facts.seed).uniform(0, self.facts.first_look_day - 5)
        self._gap_days = gap_day, gap_day + (0.5 + self.facts.seed % 3) * ("meter gap" in traits)

    def live(self, day: int, recording: Recording) -> Iterator[AnyRow]:
        # Traffic that drifts has settled a week before the first look, and then stays as it is.
        tilt, growth = self._drift * max(0, 1 - day / max(1, self.facts.first_look_day - 7)) ** 0.5
        per_day = self.workload.requests_per_day * 2**growth
        if "quiet weekends" in self.facts.traits:
            weekend = (self.start_s // DAY_S + day + 3) % 7 >= 5
            per_day *= (0.1 if weekend else 1) * 7 / 5.2
        chosen, conversation, turn = self._conversations(per_day, tilt)
        hours = 1 + (self.workload.peak_to_mean - 1) * np.cos(2 * np.pi * (np.arange(24) / 24 - 0.5))
        begun = self.random.choice(24, len(chosen), p=hours / hours.sum()) + self.random.random(len(chosen))
        at_days = day + (begun[conversation] / 24 + turn * TURN_S / DAY_S) % 1
        draws = self.random.random(len(chosen))
        paired = (draws if recording.drawn_singly else draws[conversation]) < self.workload.sample
        stretch, requests = 4 if day == self._long_day else 1, self.workload.requests
        reads = requests.input_tokens[chosen].sum() * (1 - self.workload.cached_share * (1 - CACHED_RATE))
        self.billed_tokens[day] = float(reads * stretch + OUTPUT_RATE * requests.output_tokens[chosen].sum())
        for index in np.flatnonzero((at_days < self._gap_days[0]) | (at_days >= self._gap_days[1])):
            about = self._about(recording, "live", f"{day}-{conversation[index]}", at_days[index])
            drawn = bool(paired[index])
            if self.random.random() < self._retried:
                yield from self._task(
                    recording, about | {"client_retry": 0}, chosen[index], drawn, failed=True
                )
                about |= {"client_retry": 1, "started_at": about["started_at"] + 2}
                drawn = self.random.random() < self.workload.sample if recording.drawn_singly else drawn
            yield from self._task(recording, about, chosen[index], drawn, stretch=stretch)

    def replay(self, day: float, tasks: int, recording: Recording, *, tilt: float = 0) -> Iterator[AnyRow]:
        if recording.drawn_singly and not tilt:
            chosen, conversation = self.random.integers(POPULATION, size=tasks), np.arange(tasks)
        else:
            chosen, conversation, _ = self._conversations(tasks, tilt)
        for index, request in enumerate(chosen):
            about = self._about(recording, "replay", f"r{day}-{conversation[index]}", day + index / DAY_S)
            yield from self._task(recording, about, request, paired=True)

    def strays(self, recording: Recording) -> Iterator[AnyRow]:
        """Yield a few requests from a test long ago, and from clocks that are years out."""
        for day in (-20, -9000, 900):
            for request in self.random.integers(POPULATION, size=3):
                yield from self._task(recording, self._about(recording, "live", "stray", day), request, False)

    def regraded(self, day: float, recording: Recording) -> Iterator[GradingRow]:
        while self.ungraded:
            yield _grading(*self.ungraded.pop(), self.start_s + day * DAY_S, recording)

    def _conversations(self, tasks: float, tilt: float) -> tuple[Indices, Indices, Indices]:
        """Draw whole conversations, longer ones if `tilt` is above 0. Number each task's, and its turn."""
        weights = np.exp(tilt * self.workload.requests.size[self._firsts])
        drawn = self.random.poisson(tasks / self._turns.mean())
        picked = self.random.choice(len(weights), drawn, p=weights / weights.sum())
        turns = self._turns[picked]
        conversation = np.repeat(np.arange(drawn), turns)
        turn = np.arange(turns.sum()) - (turns.cumsum() - turns)[conversation]
        return self._firsts[picked][conversation] + turn, conversation, turn

    def _about(self, recording: Recording, origin: str, conversation: str, day: float) -> dict:
        return {
            "run_id": recording.run_id,
            "origin": origin,
            "cluster_id": f"{self.workload.name}-{conversation}",
            "started_at": self.start_s + float(day) * DAY_S,
            "pair_probability": self.workload.sample if origin == "live" else 1.0,
            "drawn_singly": recording.drawn_singly and origin == "live",
        }

    def _task(
        self,
        recording: Recording,
        about: dict,
        at: int,
        paired: bool,
        *,
        failed: bool = False,
        stretch: int = 1,
    ) -> Iterator[AnyRow]:
        workload, requests = self.workload, self.workload.requests
        name, image = f"{next(self._numbers):08}-{workload.name}", requests.has_image[at]
        shared = {"task_id": name, "experiment": workload.name}
        tags = ["niche" if requests.is_niche[at] else "main"] if workload.tagged else []
        yield TaskRow(
            **shared, **about, paired=paired, served_by="api", tags=tags, needs="images" * int(image)
        )
        shared |= {"started_at": about["started_at"], "in_pair": paired}
        reads = int(requests.input_tokens[at]) * stretch
        for arm in ("api", *recording.candidates) if paired else ("api",):
            call = shared | {"attempt_id": f"{name}-{arm}", "endpoint": arm}
            call["role"] = "served" if arm == "api" else "shadow"
            if failed and arm == "api":
                yield AttemptRow(**call, outcome="error", http_status=429 if at % 2 else 503)
                continue
            if image and arm != "api":
                yield AttemptRow(**call, **_REFUSED)
                continue
            yield AttemptRow(
                **call,
                outcome="ok",
                usage_source="reported",
                input_tokens=reads,
                cached_input_tokens=round(reads * workload.cached_share),
                output_tokens=round(requests.output_tokens[at] * (1 if arm == "api" else workload.wordiness)),
            )
            if paired:
                yield self._graded(recording, name, arm, at, about["started_at"])

    def _graded(self, recording: Recording, task: str, arm: str, at: int, at_s: float) -> GradingRow:
        requests = self.workload.requests
        like_api = arm == "api" or recording.earlier_model
        accepted = bool((requests.api_accepted if like_api else requests.own_accepted)[at])
        if recording.crashing and arm != "api" and not accepted and self.random.random() < self._crashes:
            self.ungraded.append((task, arm, accepted))
            return _grading(task, arm, None, at_s, recording)
        return _grading(task, arm, accepted, at_s, recording)


def _grading(task: str, arm: str, accepted: bool | None, at_s: float, recording: Recording) -> GradingRow:
    graded = accepted is not None
    reason = "" if graded else "the check crashed"
    return GradingRow(
        attempt_id=f"{task}-{arm}",
        task_id=task,
        endpoint=arm,
        graded_at=at_s,
        checks_hash=recording.checks_hash,
        accepted=accepted,
        results=[
            CheckResult(check="answer", kind="final_number", passed=accepted, reason=reason, content=graded)
        ],
    )
