"""Tell the answers that were given and graded under today's settings from those that were not."""

import json
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from models.errors import InputError
from router.checks.plan import OPERATING_KEYS, checks_hash, named_checks
from router.ledger.schema.columns import literal
from router.rollup.calls import Calls
from router.settings.secrets import hide_secrets
from router.settings.settings import Settings

Document = dict[str, Any]

_ENDPOINT_KEYS = ("model", "body", "drop")
_DEPLOYMENT_KEYS = ("model", "dtype", "kv_dtype")
_RUNS = """
SELECT run_id, settings_json, if(row_number() OVER run > 1, epoch(started_at), NULL) AS from_s,
    lead(epoch(started_at)) OVER run AS until_s
FROM {} WINDOW run AS (PARTITION BY run_id ORDER BY started_at) ORDER BY run_id, started_at
"""


class _SettingChange(NamedTuple):
    keys: tuple[str, ...]
    """The settings that have changed since."""
    answers_sql: str


def outdated_sql(calls: Calls, settings: Settings, name: str) -> str:
    """Return SQL for the settings that have changed since a call, joined by commas, or NULL if none has.

    A call is kept unless the ledger shows that something changed.
    """
    today, scrubber, by_keys = settings.public(), settings.scrubber(), defaultdict(list)
    fingerprint, checks = checks_today(settings, name), (f"experiments.{name}.checks",)
    other_checks = f"checks_hash != {literal(fingerprint)}" if fingerprint else "false"
    for run in calls.rows(_RUNS.format(calls.ledger.relation("runs"))):
        then = json.loads(run["settings_json"])
        # Earlier releases hid less, and what is hidden today must not look like a change.
        hide_secrets(then, scrubber)
        # A reload keeps the run, so each of its configs holds for a span of time.
        during = f"run_id = {literal(run['run_id'])}"
        during += f" AND started_s >= {run['from_s']}" if run["from_s"] else ""
        during += f" AND started_s < {run['until_s']}" if run["until_s"] else ""
        for arm in settings.experiments[name].arms:
            for keys, which in _changes(then, today, arm):
                by_keys[keys].append(f"{during} AND endpoint = {literal(arm)} AND {which}")
        if not _same_checks(then, today, name):
            by_keys[checks].append(f"{during} AND {other_checks}")
    if fingerprint and any(map(_reads_a_file, today["experiments"][name].get("checks", ()))):
        # The settings do not show that a script or rubric was edited. Only a like fingerprint does.
        by_keys[checks].append(f"{other_checks} AND length(checks_hash) = {len(fingerprint)}")
    cases = "".join(
        f" WHEN {' OR '.join(by_keys[keys])} THEN {literal(','.join(keys))}"
        for keys in sorted(by_keys, key=lambda keys: (keys == checks, keys))
    )
    return f"CASE{cases} END" if cases else "NULL::VARCHAR"


def checks_today(settings: Settings, name: str) -> str | None:
    try:
        return checks_hash(settings, named_checks(settings, name))
    except InputError:
        return None  # A ledger can be read where the rubric or schema that graded it is not at hand.


def _changes(then: Document, today: Document, arm: str) -> Iterator[_SettingChange]:
    before, now = then.get("endpoints", {}).get(arm), today["endpoints"][arm]
    if before is None:
        return
    keys = [f"endpoints.{arm}.{key}" for key in _ENDPOINT_KEYS if _differs(before, now, key)]
    ran = then.get("deployments", {}).get(before.get("deployment"))
    runs = today.get("deployments", {}).get(now.get("deployment"))
    moved = _differs(before, now, "base_url")
    if ran and runs:
        changed = [key for key in _DEPLOYMENT_KEYS if _differs(ran, runs, key)]
        keys += [f"deployments.{now['deployment']}.{key}" for key in changed]
    elif moved and (ran or runs):
        keys.append(f"endpoints.{arm}.deployment")
    if keys:
        yield _SettingChange(tuple(keys), "true")
    elif moved and now.get("emulate") is None:
        yield _SettingChange((f"endpoints.{arm}.base_url",), "emulated")


def _differs(before: Document, now: Document, key: str) -> bool:
    return (before.get(key) or None) != (now.get(key) or None)


def _same_checks(then: Document, today: Document, name: str) -> bool:
    if name not in then.get("experiments", {}):
        return True
    before, now = (
        [
            {key: value for key, value in check.items() if key not in OPERATING_KEYS}
            | {"judge": each["endpoints"].get(check.get("endpoint"), {}).get("model")}
            for check in each["experiments"][name].get("checks", ())
        ]
        for each in (then, today)
    )
    return before == now


def _reads_a_file(check: Document) -> bool:
    schema = check.get("schema", check.get("schema_"))
    return bool(check.get("command") or check.get("rubric_file") or isinstance(schema, str))
