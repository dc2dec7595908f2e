"""Decide again on the ledger and the config as they were, to say what has changed since."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import datetime
from functools import partial
from typing import Any

from pydantic import ValidationError

from models.decision.results.decision import Decision
from models.errors import InputError
from models.portfolio.changes import AnyDecision, Changes, changes_between, differences
from router.evidence.decide import decide_experiment
from router.ledger.reader import open_ledger
from router.rollup.calls import Window
from router.settings.references import broken_references
from router.settings.settings import Settings
from router.verdicts.whole_bill import decide_whole_bill

_DECIDING_TABLES = ("endpoints", "deployments", "experiments", "costs", "catalogue")


def changes_since(
    since: datetime, settings: Settings, now: AnyDecision, overrides: Sequence[str] = ()
) -> Changes:
    """Compare `now` with the decision on the tasks before `since`, under the config of the last run then."""
    decide: Callable[[Settings], AnyDecision] = partial(
        decide_whole_bill, overrides=overrides, window=Window(until=since)
    )
    if isinstance(now, Decision):
        decide = partial(
            decide_experiment, name=now.experiment, overrides=overrides, window=Window(until=since)
        )
    stored = _stored_settings(settings, since)
    edits = differences(*(dict(_flattened(each)) for each in (stored, settings.public()))) if stored else ()
    then = reconfigured = decide(settings)
    if stored and edits:
        try:
            then = decide(_restored(stored, settings))
        except (InputError, ValidationError):
            note = "That day's config can no longer be used, so the earlier figures use today's."
            changes = changes_between(since, then, reconfigured, now, edits)
            return changes.model_copy(update={"causes": (*changes.causes, note)})
    return changes_between(since, then, reconfigured, now, edits)


def _stored_settings(settings: Settings, moment: datetime) -> dict[str, Any] | None:
    with open_ledger(settings) as ledger:
        rows = ledger.connection.execute(
            "SELECT settings_json FROM runs WHERE epoch(started_at) < ? "
            "ORDER BY started_at DESC, run_id DESC LIMIT 1",
            [moment.timestamp()],
        ).fetchall()
    return dict(json.loads(rows[0][0])) if rows else None


def _restored(stored: Mapping[str, Any], settings: Settings) -> Settings:
    # A stored config omits defaults, but a price outlook that is stated as flat differs from none.
    flat = {key: 0 for key in settings.costs.model_fields_set if key.endswith("_change_per_year")}
    document = {key: stored[key] for key in _DECIDING_TABLES if key in stored}
    document["costs"] = flat | document.get("costs", {})
    then = Settings.model_validate(document, context={"folder": settings.folder})
    if problem := next(broken_references(then), None):
        raise InputError(problem)
    return settings.model_copy(update={key: getattr(then, key) for key in _DECIDING_TABLES})


def _flattened(document: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in document.items():
        if prefix or key in _DECIDING_TABLES:
            if isinstance(value, dict):
                yield from _flattened(value, f"{prefix}{key}.")
            else:
                yield prefix + key, f"{value:,.10g}" if isinstance(value, float) else json.dumps(value)
