"""Latency against load for one replica, simulated at as few rates as the question needs."""

import math

import numpy as np

from models.frozen import Frozen
from models.serving.capacity.estimate import most_in_batch, steady_of
from models.serving.capacity.simulation import Latency, simulate
from models.serving.engine.replica import Replica
from models.serving.lengths import RequestLengths
from models.serving.slo import Slo

_REQUESTS = 800
_LARGE_BATCH = 1024
"""A batch larger than this would take too long to build up, so its run begins with it under way."""
_LIGHTEST, _HEAVIEST = 0.002, 0.97
"""The loads tried, as shares of saturation. Nearer to it, a queue settles more slowly than any run lasts."""


class ModelledPoint(Frozen):
    requests_per_s: float
    attainment: float
    """The share of requests that met every limit."""
    ttft_p50_ms: float
    ttft_p99_ms: float
    tpot_p50_ms: float
    tpot_p99_ms: float
    latency_p50_ms: float
    latency_p99_ms: float


class LoadCurve:
    """Simulated runs at several rates. Only `fitting_share` of requests fit the cache; the rest count as
    late."""

    def __init__(
        self,
        replica: Replica,
        sample: RequestLengths,
        slo: Slo,
        saturation: float,
        fitting_share: float,
        seed: int,
    ) -> None:
        self._replica, self._sample, self._seed = replica, sample, seed
        self._lightest, self._heaviest = _LIGHTEST * saturation, _HEAVIEST * saturation
        self._fitting_share = fitting_share
        self._tail_share = min(1, slo.attainment / fitting_share)
        self._limits_s = slo.limits_s
        self._runs: dict[float, list[Latency]] = {}
        self._strains: dict[float, float] = {}

    def highest_rate(self, allowed_strain: float, guess: float, tolerance: float) -> float:
        """The rate at which latency reaches `allowed_strain` times the limits; 0 if it always does."""
        if not self._runs:
            self._run(min(max(guess, self._lightest), self._heaviest))
        stride = max(1.25, tolerance - 0.01)
        while True:
            met, missed = self._bracket(allowed_strain)
            if met >= self._heaviest or missed <= self._lightest:
                return met
            # Far below saturation a rate is needed only as a share of it.
            if met and missed - met <= (tolerance - 1) * max(met, self._heaviest / 10):
                along = (allowed_strain - self._strains[met]) / (self._strains[missed] - self._strains[met])
                return met + along * (missed - met)
            if met and missed < math.inf:
                self._run(math.sqrt(max(met, missed / 6) * missed))
            elif met:
                self._run(min(max(met * stride, self._heaviest / 10), self._heaviest))
            else:
                # Latency far over its limit needs about that many times less load.
                lighter = missed / max(stride, self._strains[missed] / allowed_strain)
                self._run(lighter if lighter > self._heaviest / 50 else self._lightest)
            stride **= 2

    def _bracket(self, allowed_strain: float) -> tuple[float, float]:
        """The lowest rate tried that missed, and the highest below it: 0 and infinity for none."""
        missed = min(
            (rate for rate, strain in self._strains.items() if strain > allowed_strain), default=math.inf
        )
        return max((rate for rate in self._strains if rate < missed), default=0.0), missed

    def points(self, around: float) -> tuple[ModelledPoint, ...]:
        """Every rate tried so far, and enough lighter ones to draw a curve."""
        for share in (0.3, 0.6, 0.9):
            rate = share * (around or self._heaviest)
            if not any(rate / 1.35 < tried < rate * 1.35 for tried in self._runs):
                self._run(rate)
        return tuple(self._point(rate) for rate in sorted(self._runs))

    def running_at(self, rate: float) -> float:
        """The mean number of requests in the engine, by formula."""
        low, high = 1.0, most_in_batch(self._replica, self._sample)
        if rate <= (alone := steady_of(self._replica, self._sample, low).requests_per_s):
            return rate / alone
        for _ in range(12):
            middle = math.sqrt(low * high)
            served = steady_of(self._replica, self._sample, middle).requests_per_s
            low, high = (middle, high) if served < rate else (low, middle)
        return high

    def why_missed(self) -> str:
        """Say which limit is missed even at the lightest load."""
        tails = np.quantile(self._runs[min(self._runs)], self._tail_share, axis=0, method="inverted_cdf")
        names = ("time to first token", "time per output token", "latency")
        name, tail_s, limit_s = max(
            zip(names, tails, self._limits_s, strict=True), key=lambda row: row[1] / row[2]
        )
        met = self._point(min(self._runs)).attainment
        return (
            f"even when nearly idle {1 - met:.1%} of requests are late: the slowest have a {name} of "
            f"{tail_s * 1e3:,.0f} ms against a limit of {limit_s * 1e3:,g} ms"
        )

    def _run(self, rate: float) -> None:
        running = self.running_at(rate)
        if running > _LARGE_BATCH:
            requests, warm_up, under_way = (
                max(_REQUESTS, round(running / 5)),
                round(running / 5),
                round(running),
            )
        else:
            # The batch settles as fast as its long answers come and go.
            lengths = self._sample.lengths
            turnovers = min(8, 1.5 + 1.5 * lengths.held_output_tokens / lengths.output_tokens)
            requests, warm_up, under_way = max(_REQUESTS, round(running)), round(turnovers * running), 0
        self._runs[rate] = simulate(
            self._replica, self._sample, rate, requests, warm_up, self._seed, under_way=under_way
        )
        self._strains[rate] = float(
            np.quantile(self._each_strain(rate), self._tail_share, method="inverted_cdf")
        )

    def _each_strain(self, rate: float) -> list[float]:
        """Each request's worst latency, as a share of its limit."""
        ttft_s, tpot_s, total_s = self._limits_s
        return [max(ttft / ttft_s, tpot / tpot_s, total / total_s) for ttft, tpot, total in self._runs[rate]]

    def _point(self, rate: float) -> ModelledPoint:
        strains = self._each_strain(rate)
        columns = zip(("ttft", "tpot", "latency"), zip(*self._runs[rate], strict=True), strict=True)
        return ModelledPoint(
            requests_per_s=rate,
            attainment=self._fitting_share * sum(strain <= 1 for strain in strains) / len(strains),
            **{
                f"{name}_p{at}_ms": np.quantile(column, at / 100, method="inverted_cdf") * 1e3
                for name, column in columns
                for at in (50, 99)
            },
        )
