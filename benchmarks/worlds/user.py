"""A simulated user, who writes the config, looks at the verdict and does what its next steps say."""

import math
import re
import time
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from benchmarks.worlds import truth
from benchmarks.worlds.facts import Facts
from benchmarks.worlds.traffic import DAY_S, Recording, Sender
from models.decision.results.decision import Decision
from models.evidence.sweep import LengthSpread, SweepResult
from models.portfolio.results import PortfolioDecision
from router.checks.plan import checks_hash, named_checks
from router.ledger.schema.rows import AnyRow, MeasurementRow, RunRow
from router.settings.settings import Settings
from router.verdicts.whole_bill import decide_named_or_all
from tests.support.configs import settings_from
from tests.support.ledgers import write_rows

MODEL = "meta-llama/Llama-3.3-70B-Instruct"
LAST_DAY = 170
"""Each world begins this many days ago, so that none of its looks is in the future."""
LIST_OVER_PAID = 1.6
SWEPT_REQUESTS = 2000
_WAITING = r"[Cc]ollect|week of traffic|more traffic|[Ss]end |[Ll]abel|sample_by|excluded_periods"


class User:
    def __init__(self, facts: Facts, folder: Path) -> None:
        self.facts, self.folder, self.day = facts, folder, 0
        self._random = np.random.default_rng([facts.seed, 2])
        self._start_s = (time.time() // (7 * DAY_S) * 7 - LAST_DAY - facts.seed % 7) * DAY_S
        self._prices, traits = truth.prices_of(facts), facts.traits
        self._senders = [Sender(facts, each, self._start_s, self._random) for each in facts.workloads]
        self._recording = Recording(
            candidates=("trial", "host") if self._prices.host_usd_per_million else ("trial",),
            drawn_singly="drawn by conversation" not in traits,
            crashing="crashing check" in traits,
        )
        self._document = self._first_config()
        self._start()

    def look(self) -> Decision | PortfolioDecision:
        """Return what a bare `breakeven verdict` shows."""
        return decide_named_or_all(self._settings(), None)

    def follow(self, decision: Decision | PortfolioDecision, most_days: int) -> bool:
        """Do what the verdict asks, and say whether it asked for anything that a user can do."""
        still_open = [each for each in decision.reasons if each.status == "unsure"]
        steps = " ".join([decision.next_step, *(each.next_step or "" for each in still_open)])
        actions = {
            r"price\.cached_input|Correct the API's price": self._correct_the_price,
            "api_price_change_per_year": self._state_the_outlook,
            "breakeven grade": self._mend_the_check,
            "sample_by": self._sample_singly,
            "excluded_periods": self._exclude_old_pairs,
            "sweep": self._sweep,
        }
        asked = [action for words, action in actions.items() if re.search(words, steps)]
        for action in asked:
            action()
        if waits := bool(re.search(_WAITING, steps)):
            self.collect(max((each.more_clusters or 0 for each in still_open), default=0), most_days)
        return bool(asked) or waits

    def collect(self, pairs: int, most_days: int) -> None:
        """Wait at least a week for this many more pairs, or replay as many as that would have brought."""
        per_day = min(each.requests_per_day * each.sample for each in self.facts.workloads)
        per_day = per_day if self.facts.metered else 200
        days = min(max(7, math.ceil(pairs / per_day)), most_days, LAST_DAY - self.day)
        self._run(days)

    def _start(self) -> None:
        traits, days = self.facts.traits, self.facts.first_look_day
        if "changed model" in traits:
            earlier = days - int(self._random.integers(1, 5))
            self._document["deployments"]["node"]["dtype"], self._recording.earlier_model = "bf16", True
            self._run(earlier)
            self._document["deployments"]["node"]["dtype"], self._recording.earlier_model = "fp8", False
        self._run(days - self.day)
        for sender in self._senders:
            if "easy replay" in traits:
                self._write(sender.replay(self.day - 0.9, 2000, self._recording, tilt=-1))
            if "wrong clock" in traits:
                self._write(sender.strays(self._recording))
        if "unlisted discount" in traits:
            tokens = sum(each.billed_tokens[day] for each in self._senders for day in range(7))
            self._document["costs"]["invoice"] = {
                "total_usd": tokens / 1e6 * self._prices.api_usd_per_million,
                "start": self._moment(0).date(),
                "end": self._moment(6).date(),
            }
        if "no sweep" not in traits:
            flaws = ["warm cache", "short requests", "old"]
            self._sweep(self._random.choice(flaws) if "flattering sweep" in traits else None)

    def _run(self, days: int) -> None:
        settings, recording = self._settings(), self._recording
        recording.run_id = f"run{self.day}"
        recording.checks_hash = checks_hash(settings, named_checks(settings, self.facts.workloads[0].name))
        rows: list[AnyRow] = [
            RunRow(
                run_id=recording.run_id,
                started_at=self._moment(self.day).timestamp(),
                command="serve",
                version="",
                settings_hash=settings.fingerprint(),
                settings_json=settings.public_json(),
            )
        ]
        for sender in self._senders:
            if self.facts.metered:
                rows += (row for day in range(days) for row in sender.live(self.day + day, recording))
            else:
                rows += sender.replay(self.day, 200 * days, recording)
        self._write(rows)
        self.day += days

    def _sweep(self, flaw: str | None = None) -> None:
        """Store a sweep of each workload, whose range of 5% either way holds the true rate."""
        settings = self._settings()
        for workload in self.facts.workloads:
            requests = workload.requests
            able = ~requests.has_image & (requests.size < (0 if flaw == "short requests" else np.inf))
            sent = self._random.choice(np.flatnonzero(able), SWEPT_REQUESTS)
            cached_share = 0.95 if flaw == "warm cache" else workload.cached_share
            rate = self._random.uniform(0.96, 1.04) / workload.replica_seconds(sent, cached_share)
            rate *= 1.5 if flaw == "old" else 1
            reads, writes = requests.input_tokens[sent], requests.output_tokens[sent] * workload.wordiness
            result = SweepResult(
                endpoint="trial",
                deployment_name="node",
                deployment=settings.deployments["node"],
                slo=settings.experiments[workload.name].slo,
                measured_at=self._moment(-400 if flaw == "old" else self.day).timestamp(),
                requests_per_s=rate,
                low_requests_per_s=0.95 * rate,
                high_requests_per_s=1.05 * rate,
                input_tokens=reads.mean(),
                output_tokens=writes.mean(),
                input_spread=LengthSpread.of(reads),
                output_spread=LengthSpread.of(writes),
                cached_share=cached_share,
                requests=SWEPT_REQUESTS,
            )
            row = MeasurementRow(
                measurement_id=f"sweep{self._random.integers(2**60)}",
                written_at=result.measured_at,
                kind="sweep",
                endpoint="trial",
                result_json=result.model_dump_json(),
                experiment=workload.name,
                deployment="node",
            )
            self._write([row])

    def _correct_the_price(self) -> None:
        price = self._document["endpoints"]["api"]["price"]
        price |= _rates(self._prices.api_usd_per_million)

    def _state_the_outlook(self) -> None:
        change = self.facts.api_price_change_per_year
        self._document["costs"] |= {"api_price_change_per_year": change, "rent_change_per_year": 0}

    def _mend_the_check(self) -> None:
        self._recording.crashing = False
        self._write(row for each in self._senders for row in each.regraded(self.day + 1, self._recording))

    def _sample_singly(self) -> None:
        self._recording.drawn_singly = True

    def _exclude_old_pairs(self) -> None:
        for experiment in self._document["experiments"].values():
            experiment["excluded_periods"] = [{"start": self._moment(0), "end": self._moment(self.day)}]

    def _first_config(self) -> dict:
        facts, prices, traits = self.facts, self._prices, self.facts.traits
        price = _rates(prices.api_usd_per_million * (LIST_OVER_PAID if "unlisted discount" in traits else 1))
        if "no cached rate" in traits:
            del price["cached_input"]
        address = {"base_url": "http://127.0.0.1:1/v1", "model": MODEL}
        endpoints = {
            "api": address | {"model": "big", "price": price},
            "trial": address | {"deployment": "node"},
        }
        if prices.host_usd_per_million:
            endpoints["host"] = address | {"price": _rates(prices.host_usd_per_million)}
        quote = {
            "system": "hgx-h100",
            "purchase_usd": facts.server_usd,
            "power_kw": truth.NODE_KW,
            "reserved_usd_per_gpu_hour": prices.reserved_usd_per_gpu_hour,
            "on_demand_usd_per_gpu_hour": 1.5 * truth.DEAR_RENT_USD_PER_GPU_HOUR,
        }
        outlook = {"api_price_change_per_year": facts.api_price_change_per_year, "rent_change_per_year": 0}
        return {
            "endpoints": endpoints,
            "deployments": {"node": {"model": MODEL, "dtype": "fp8", "system": "hgx-h100", "tp": 4}},
            "costs": truth.COSTS
            | {"quotes": {"vendor": quote}}
            | ({} if "no outlook" in traits else outlook),
            "experiments": {
                each.name: {
                    "baseline": "api",
                    "candidates": list(self._recording.candidates),
                    "checks": [{"kind": "final_number"}],
                    "slo": {"ttft_ms": 20_000, "tpot_ms": 100},
                    "ruled_out_hosts": ["*"],
                    "demand": self._declared(each.requests_per_day, each.peak_to_mean),
                }
                for each in facts.workloads
            },
        }

    def _declared(self, requests_per_day: float, peak_to_mean: float) -> dict[str, float]:
        if self.facts.metered:
            return (
                {"requests_per_day": 20 * requests_per_day}
                if "overstated volume" in self.facts.traits
                else {}
            )
        # The guess is within the 10% that the config allows a declared volume by default.
        guess = requests_per_day * self._random.uniform(0.91, 1.1)
        return {"requests_per_day": guess, "peak_to_mean": peak_to_mean}

    def _settings(self) -> Settings:
        return settings_from(self.folder, self._document)

    def _write(self, rows: Iterable[AnyRow]) -> None:
        write_rows(self.folder / "ledger", rows)

    def _moment(self, day: float) -> datetime:
        return datetime.fromtimestamp(self._start_s + day * DAY_S, UTC)


def _rates(input_usd: float) -> dict[str, float]:
    rates = {"input": 1, "cached_input": truth.CACHED_RATE, "output": truth.OUTPUT_RATE}
    return {key: float(input_usd * multiple) for key, multiple in rates.items()}
