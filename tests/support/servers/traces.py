"""A stretch of an Azure trace, sent through the real router to the emulator at its own pace.

Each request is sent twice: to one replica under `overflow`, and to another that has to serve it alone.
"""

import asyncio
import csv
import json
from dataclasses import dataclass
from datetime import datetime

import aiohttp

from router.evidence.answers import late_sql
from router.evidence.decide import decide_experiment
from router.experiments.open_loop import run_open_loop
from tests.support.cli import wait_until
from tests.support.experiments import MODEL
from tests.support.outside import shared_data
from tests.support.servers.router import Router

_JSON = {"content-type": "application/json"}


@dataclass(frozen=True)
class Served:
    tasks: int
    in_time: float
    """The share of clients whose reply met the SLO. An error or a missed deadline does not."""
    reasons: dict


def read_trace(name, start_s=0, seconds=float("inf")):
    """(seconds from the first, prompt tokens, answer tokens)."""
    with shared_data(f"workloads/AzureLLMInferenceTrace_{name}.csv").open(newline="") as file:
        _, *rows = csv.reader(file)
    rows = [(datetime.fromisoformat(at[:26]).timestamp(), int(read), int(wrote)) for at, read, wrote in rows]
    rows = [row for row in rows if 0 <= row[0] - rows[0][0] - start_s < seconds]
    return [(at - rows[0][0], read, wrote) for at, read, wrote in rows]


def play_trace(folder, arrivals, tp, slo, judged_by=None):
    """What each experiment's clients got, by the SLO or else `judged_by`, and the Decision on `overflow`."""
    lines = (f"{1_700_000_000 + at:.3f},{read},{wrote}\n" for at, read, wrote in arrivals)
    (folder / "trace.csv").write_text("timestamp,input_tokens,output_tokens\n" + "".join(lines))
    with Router(folder, _config(tp, slo)) as router:
        wait_until(lambda: router.health()["routing"]["overflow"]["evidence"] == "fresh", timeout_s=300)
        asyncio.run(_send(router.base_url, arrivals))
        late = late_sql(judged_by or router.settings.experiments["overflow"].slo)
        served = {name: _served(router, name, late) for name in ("alone", "overflow")}
    return served, decide_experiment(router.settings, "overflow")


def _config(tp, slo):
    own = {"model": MODEL, "emulate": {"chunk_ms": 500}}
    deployment = {"model": MODEL, "dtype": "fp8", "system": "hgx-h100", "tp": tp}
    api = {"model": "big", "price": {"input": 2.5, "output": 10}, "emulate": {"chunk_ms": 500}}
    policies = {
        "overflow": {"policy": "overflow", "sample": 0.02, "reread_s": 600, "demand": {"file": "trace.csv"}},
        "alone": {"policy": "canary", "sample": 0, "canary_share": 1, "fallback_after_ms": 600_000},
    }
    return {
        "endpoints": {"api": api} | {name: own | {"deployment": name} for name in policies},
        "deployments": dict.fromkeys(policies, deployment),
        "costs": {"running": {"overflow": {"replicas": 1}}},
        "experiments": {
            name: {"baseline": "api", "candidates": [name], "match": {"models": [name]}, "slo": slo} | keys
            for name, keys in policies.items()
        },
    }


async def _send(base_url, arrivals):
    connector, patience = aiohttp.TCPConnector(limit=0), aiohttp.ClientTimeout()
    async with aiohttp.ClientSession(connector=connector, timeout=patience) as session:

        async def send(item):
            number, model, read, wrote = item
            # Numbered first, so that no prefix is cached.
            message = {"role": "user", "content": f"{number:08}" + " the" * max(1, read - 6)}
            body = {"model": model, "messages": [message], "max_tokens": max(1, wrote), "stream": True}
            url = f"{base_url}/chat/completions"
            async with session.post(url, data=json.dumps(body), headers=_JSON) as response:
                await response.read()

        schedule = (
            (at, (number, model, read, wrote))
            for number, (at, read, wrote) in enumerate(arrivals)
            for model in ("overflow", "alone")
        )
        await run_open_loop(schedule, send, max_in_flight=20_000)


def _served(router, name, late):
    rows = router.query(
        f"""SELECT route_reason, count(*) AS tasks,
            count(*) FILTER (outcome = 'ok' AND NOT {late} AND route_reason != 'fallback_late') AS in_time
        FROM tasks JOIN attempts USING (task_id, experiment)
        WHERE experiment = ? AND role = 'served' AND endpoint = served_by GROUP BY ALL ORDER BY ALL""",
        name,
    )
    tasks = sum(row["tasks"] for row in rows)
    reasons = {row["route_reason"]: row["tasks"] for row in rows}
    return Served(tasks, sum(row["in_time"] for row in rows) / tasks, reasons)
