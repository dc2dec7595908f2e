"""Settings that bear on quality and were not the same for the whole paired sample, or differ today."""

import json
from typing import Any

from models.errors import InputError
from router.checks.plan import checks_hash, named_checks
from router.rollup.calls import Calls
from router.settings.settings import Settings

_ENDPOINT_KEYS = ("model", "body", "drop")
_DEPLOYMENT_KEYS = ("model", "dtype", "kv_dtype")


def changed_settings(calls: Calls, settings: Settings, name: str) -> tuple[str, ...]:
    sample = calls.rows(
        "SELECT DISTINCT run_id, endpoint, checks_hash FROM answer_groups WHERE accepted IS NOT NULL"
    )
    runs = calls.rows(f"SELECT DISTINCT run_id, settings_json FROM {calls.ledger.relation('runs')}")
    today = settings.public()
    answered = {(row["run_id"], row["endpoint"]) for row in sample}
    changed = set()
    for run in runs:
        then = json.loads(run["settings_json"])
        for arm in today["endpoints"].keys() & then.get("endpoints", {}).keys():
            if (run["run_id"], arm) in answered:
                before, now = bearing_on_quality(then, arm), bearing_on_quality(today, arm)
                changed |= {key for key in before.keys() & now.keys() if before[key] != now[key]}
    if len({row["checks_hash"] for row in sample} - {None} | checks_today(settings, name)) > 1:
        changed.add(f"experiments.{name}.checks")
    return tuple(sorted(changed))


def bearing_on_quality(settings: dict[str, Any], arm: str) -> dict[str, object]:
    endpoint = settings["endpoints"][arm]
    values = {f"endpoints.{arm}.{key}": endpoint.get(key) for key in _ENDPOINT_KEYS}
    if deployment := settings.get("deployments", {}).get(endpoint.get("deployment")):
        values |= {
            f"deployments.{endpoint['deployment']}.{key}": deployment.get(key) for key in _DEPLOYMENT_KEYS
        }
    return values


def checks_today(settings: Settings, name: str) -> set[str]:
    try:
        return {checks_hash(settings, named_checks(settings, name))}
    except InputError:
        return set()  # A ledger can be read where the rubric or schema that graded it is not at hand.
