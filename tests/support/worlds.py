"""A real ledger and config from a short description of the traffic, and the verdict on them.

    World(folder).add(Stream(1400), Stream(600, tags=["long"], input_tokens=9000, paired=0)).swept().verdict()

Prices are so high that a few thousand tasks make a bill worth a server: an ordinary task costs $50, and 1,400
of them in two weeks are $150,000 a month. By default, owning one node is justified.
"""

import time
from dataclasses import dataclass, field

import numpy as np

from models.serving.deployment import Deployment
from router.checks.plan import checks_hash, named_checks
from router.evidence.decide import decide_experiment
from router.ledger.schema.rows import CheckResult, MeasurementRow, RunRow
from tests.support.configs import settings_from
from tests.support.evidence import SLO, sweep
from tests.support.experiments import config
from tests.support.ledgers import attempt, grading, task, write_rows

DAY_S = 86_400
TODAY_S = time.time() // DAY_S * DAY_S
PRICE = {"input": 25_000, "cached_input": 2_500, "output": 100_000}


@dataclass(frozen=True)
class Stream:
    """Tasks of one kind, evenly spread over some days. Shares are met exactly, in an order set by the seed.

    `task`, `api` and `trial` change the fields of the task's row and of the two arms' attempts. Each is a
    dict, or a function from the task's number to one.
    """

    tasks: int = 1400
    days: float = 14
    ended_days_ago: float = 0
    origin: str = "live"
    tags: list = field(default_factory=list)
    input_tokens: int = 1000
    output_tokens: int = 250
    paired: float = 1
    api_accepts: float | None = 0.9
    """None leaves the API's answers ungraded."""
    trial_accepts: float | None = 0.9
    """The arms find the same tasks hard, so at equal shares they always agree."""
    candidates: tuple = ("trial",)
    check: dict = field(default_factory=dict)
    """Changes to the check's result, such as its `kind`, `content` or the `reason` for a missing grade."""
    task: object = field(default_factory=dict)
    api: object = field(default_factory=dict)
    trial: object = field(default_factory=dict)


class World:
    """`document` is the config, which may be changed between calls. Keywords are keys of the experiment."""

    experiment, baseline = "support", "api"

    def __init__(self, folder, seed=0, **experiment):
        usual = {"checks": [{"kind": "final_number"}], "slo": SLO.model_dump(exclude_none=True)}
        self.document = config(**usual | {"ruled_out_hosts": ["*"]} | experiment)
        self.document["endpoints"]["api"]["price"] = dict(PRICE)
        self.document["costs"] = {"api_price_change_per_year": 0, "rent_change_per_year": 0}
        self.folder, self._random, self._runs = folder, np.random.default_rng(seed), 0

    @property
    def settings(self):
        return settings_from(self.folder, self.document)

    def add(self, *streams, sealed=False):
        """Write the streams as one run, under the config as it is now."""
        settings, self._runs = self.settings, self._runs + 1
        run = RunRow(
            run_id=f"run{self._runs}",
            started_at=TODAY_S - max(each.days + each.ended_days_ago for each in streams) * DAY_S,
            command="serve",
            version="",
            settings_hash=settings.fingerprint(),
            settings_json=settings.public_json(),
        )
        checks = checks_hash(settings, named_checks(settings, self.experiment))
        rows = [
            row
            for number, stream in enumerate(streams)
            for row in self._rows(stream, run.run_id, f"{run.run_id}-{number}", checks)
        ]
        write_rows(settings, [run, *rows], sealed=sealed)
        return self

    def swept(self, requests_per_s=10.0, deployment="nvswitch", **changes):
        """Store yesterday's sweep of a deployment as it is now. Keywords change the SweepResult."""
        settings = self.settings
        usual = {
            "deployment_name": deployment,
            "deployment": Deployment(**self.document["deployments"][deployment]),
            "slo": settings.experiments[self.experiment].slo,
            "measured_at": TODAY_S - DAY_S,
        }
        result = sweep(requests_per_s, **usual | changes)
        row = MeasurementRow(
            measurement_id=f"sweep{self._random.integers(2**60)}",
            written_at=result.measured_at,
            kind="sweep",
            endpoint=result.endpoint,
            result_json=result.model_dump_json(),
            experiment=self.experiment,
            deployment=deployment,
        )
        write_rows(settings, [row])
        return self

    def verdict(self):
        """The Decision that `breakeven verdict` shows."""
        return decide_experiment(self.settings, self.experiment)

    def _rows(self, stream, run_id, prefix, checks):
        drawn = self._random.permutation(stream.tasks) < round(stream.paired * stream.tasks)
        hardness = iter((self._random.permutation(drawn.sum()) + 0.5) / max(1, drawn.sum()))
        end_s, step_s = TODAY_S - stream.ended_days_ago * DAY_S, stream.days * DAY_S / stream.tasks
        usage = {"input_tokens": stream.input_tokens, "output_tokens": stream.output_tokens}
        for number, paired in enumerate(drawn.tolist()):
            name, at = f"{prefix}-{number:07}", end_s - (stream.tasks - number - 0.5) * step_s
            shared = {"experiment": self.experiment, "started_at": at}
            draw = {"paired": paired, "pair_probability": float(stream.paired), "served_by": self.baseline}
            draw["drawn_singly"] = stream.origin != "replay"
            about = {"run_id": run_id, "origin": stream.origin, "tags": stream.tags}
            yield task(name, **shared | draw | about | _changes(stream.task, number))
            answer = shared | usage | {"usage_source": "reported", "in_pair": paired}
            yield attempt(name, **answer | {"endpoint": self.baseline} | _changes(stream.api, number))
            if not paired:
                continue
            for arm in stream.candidates:
                yield attempt(name, arm, **answer | {"role": "shadow"} | _changes(stream.trial, number))
            hard = next(hardness)
            for arm in (self.baseline, *stream.candidates):
                share = stream.api_accepts if arm == self.baseline else stream.trial_accepts
                accepted = None if share is None else bool(hard < share)
                found = {"check": "answer", "kind": "final_number", "content": accepted is not None}
                results = [CheckResult(passed=accepted, **found | stream.check)]
                yield grading(name, arm, accepted, graded_at=at, checks_hash=checks, results=results)


def _changes(given, number):
    return given(number) if callable(given) else given


def open_topics(decision):
    """The topics of the reasons that do not pass."""
    return [reason.topic for reason in decision.reasons if reason.status != "pass"]


def warning_codes(decision):
    return {warning.code for warning in decision.warnings}
