"""A large ledger of synthetic traffic: two weeks, conversations of two tasks, three tags, one candidate."""

from pathlib import Path

import tomli_w

from router.ledger.schema.columns import columns_of
from router.ledger.storage.location import locate
from router.ledger.storage.segments import write_segment
from router.ledger.storage.workspace import open_workspace
from router.settings.load import load_settings

DAYS = 14
START_S = 1_767_225_600  # 2026-01-01
MODEL = "meta-llama/Llama-3.3-70B-Instruct"
CONFIG = {
    "endpoints": {
        "api": {"base_url": "http://127.0.0.1:1/v1", "model": "big", "price": {"input": 2.5, "output": 10}},
        "trial": {"base_url": "http://127.0.0.1:2/v1", "model": MODEL, "deployment": "nvswitch"},
    },
    "deployments": {
        "nvswitch": {"model": MODEL, "dtype": "fp8", "system": "hgx-h100", "tp": 4},
        "pcie": {"model": MODEL, "dtype": "fp8", "system": "pcie-8x-h100", "tp": 4},
    },
    "experiments": {
        "support": {"baseline": "api", "candidates": ["trial"], "slo": {"ttft_ms": 1500, "tpot_ms": 50}}
    },
}

_TASK = {
    "task_id": "id",
    "run_id": "'run'",
    "started_at": "moment",
    "origin": "'live'",
    "cluster_id": "md5((n // 2)::VARCHAR)",
    "experiment": "'support'",
    "tags": "[['billing', 'search', 'chat'][1 + n // 2 % 3]]",
    "paired": "drawn",
    "drawn_singly": "true",
    "pair_probability": "share",
    "policy": "'shadow'",
    "served_by": "'api'",
}
_ATTEMPT = {
    "attempt_id": "id || arm",
    "task_id": "id",
    "endpoint": "arm",
    "role": "if(arm = 'api', 'served', 'shadow')",
    "started_at": "moment",
    "outcome": "if(hash(n, arm, 1) % 200 = 0, 'error', 'ok')",
    "experiment": "'support'",
    "in_pair": "drawn",
    "input_tokens": "200 + hash(n, 2) % 1600",
    "output_tokens": "20 + hash(n, arm, 3) % 400",
    "usage_source": "'reported'",
    "ttft_ms": "150 + hash(n, arm, 4) % 100000 / 100",
    "tpot_ms": "10 + hash(n, arm, 5) % 2000 / 100",
    "latency_ms": "1200 + hash(n, arm, 6) % 600000 / 100",
}
_ACCEPTED = "hash(n, arm, 7) % 10 > 0"
_GRADING = {
    "attempt_id": "id || arm",
    "task_id": "id",
    "endpoint": "arm",
    "graded_at": "moment",
    "checks_hash": "'checks'",
    "accepted": _ACCEPTED,
    "results": f"[{{'check': 'exact', 'kind': 'exact', 'passed': {_ACCEPTED}, "
    "'reason': '', 'content': true}]",
}
_ARMS = ", (VALUES ('api'), ('trial')) AS arms(arm)"
_TABLES = {
    "tasks": (_TASK, ""),
    "attempts": (_ATTEMPT, f"{_ARMS} WHERE drawn OR arm = 'api'"),
    "gradings": (_GRADING, f"{_ARMS} WHERE drawn"),
}


def write_ledger(folder: Path, tasks: int, paired_share: float, *, own_tags: bool = False) -> Path:
    """Write the ledger, and return its config's path. With `own_tags`, no two tasks share a tag."""
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / "breakeven.toml"
    path.write_text(tomli_w.dumps(CONFIG))
    location = locate(load_settings(path))
    location.create()
    with open_workspace(location) as workspace:
        for day in range(DAYS):
            traffic = f"""(
                SELECT n, {paired_share} AS share, hash(n, 'pair') % 10000 < 10000 * share AS drawn,
                    {START_S} + (n + 0.5) / {tasks} * {DAYS * 86_400} AS seconds,
                    make_timestamp((seconds * 1e6)::BIGINT) AS moment,
                    printf('%012x%016x', (seconds * 1000)::BIGINT, hash(n)) AS id
                FROM range({day * tasks // DAYS}, {(day + 1) * tasks // DAYS}) AS numbers(n))"""
            for table, (values, rest) in _TABLES.items():
                values = values | {"tags": "[id]"} if own_tags else values
                columns = ", ".join(
                    f'({values.get(each.name, each.default_sql)})::{each.sql_type} AS "{each.name}"'
                    for each in columns_of(table)
                )
                select = f"SELECT {columns}, {day}::BIGINT AS batch FROM {traffic}{rest} ORDER BY task_id"
                partition = (table, f"2026-01-{day + 1:02}")
                write_segment(workspace.connection, location, partition, select, ((day, day),), 0)
    return path
