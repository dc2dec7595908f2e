"""What earlier gradings found, check by check, so that only the checks which changed are run again."""

import json
from contextlib import suppress
from typing import NamedTuple

from msgspec import convert
from pydantic import TypeAdapter, ValidationError

from models.errors import InputError
from router.checks.plan import check_hash, checks_hash, named_checks
from router.ledger.disk_index import DiskIndex
from router.ledger.reader import Ledger
from router.ledger.schema.rows import CheckResult
from router.settings.checks import AnyCheck, Check
from router.settings.settings import Settings

_GRADINGS = """
    SELECT attempt_id, epoch(graded_at), checks_hash, check_hashes, results FROM gradings
    WHERE task_id IN (SELECT task_id FROM tasks WHERE experiment = ? AND paired)
"""


class GradingHistory(NamedTuple):
    checks_hash: str | None
    """The hash of the checks behind the latest grading."""
    results: dict[str, CheckResult]
    """Each check's latest pass or rejection, by the check's own hash."""


class EarlierGradings:
    def __init__(self, ledger: Ledger, settings: Settings, experiment: str) -> None:
        self._hashes_by_name = _recorded_check_hashes(ledger, settings, experiment)
        self._index = DiskIndex()
        for attempt_id, *grading in ledger.rows(_GRADINGS, [experiment]):
            self._index.add(attempt_id, grading)

    def of(self, attempt_id: str) -> GradingHistory:
        latest = None
        decided: dict[str, CheckResult] = {}
        for _, latest, hashes, rows in sorted(self._index.find(attempt_id), key=lambda row: row[0] or 0):
            results = convert(rows, list[CheckResult])
            # Older versions stored no hash for each check.
            hashes = hashes or [self._hashes_by_name.get(latest, {}).get(each.check) for each in results]
            decided |= {
                key: each for key, each in zip(hashes, results, strict=True) if each.passed is not None
            }
        return GradingHistory(latest, decided)


def _recorded_check_hashes(ledger: Ledger, settings: Settings, experiment: str) -> dict[str, dict[str, str]]:
    """Return each check's hash by its name, under the `checks_hash` of every config that the ledger records.

    Those configs are read with today's files and models. If any has changed, no grading has the hash.
    """
    found = {}
    adapter, context = TypeAdapter(tuple[Check, ...]), {"folder": settings.folder}
    for (settings_json,) in ledger.rows("SELECT DISTINCT settings_json FROM runs"):
        with suppress(KeyError, ValidationError, InputError):
            written = json.loads(settings_json)["experiments"][experiment]["checks"]
            then = settings.experiments[experiment].model_copy(
                update={"checks": adapter.validate_python(written, context=context)}
            )
            checks = named_checks(settings.model_copy(update={"experiments": {experiment: then}}), experiment)
            for each in (checks, {name: _with_old_defaults(check) for name, check in checks.items()}):
                hashes = {name: check_hash(settings, check) for name, check in each.items()}
                found[checks_hash(settings, each)] = hashes
    return found


def _with_old_defaults(check: AnyCheck) -> AnyCheck:
    """Version 0.1 hashed an unset `ignore_case` as false."""
    return (
        check.model_copy(update={"ignore_case": False}) if getattr(check, "ignore_case", 0) is None else check
    )
