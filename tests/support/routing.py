"""A router under a policy, and a ledger with a past."""

import time

from router.checks.plan import checks_hash, named_checks
from router.ledger.schema.rows import GradingRow, RunRow
from tests.support.cli import wait_until
from tests.support.experiments import paired
from tests.support.ledgers import write_rows


def route_of(response):
    return response.headers["x-breakeven-endpoint"], response.headers["x-breakeven-route"]


def routing(router):
    [only] = router.health()["routing"].values()
    return only


def wait_for_state(router, tag, state, candidate="trial"):
    wait_until(lambda: routing(router).get("tags", {}).get(tag, {}).get(candidate) == state, timeout_s=120)


def write_pairs(settings, grades, *, name="past", ago_s=60, content=True, **fields):
    """A live pair for each (baseline, candidate) grade, as a run with these settings would leave them."""
    began, digest = time.time() - ago_s, checks_hash(settings, named_checks(settings, "support"))
    run = {"command": "serve", "version": "0", "settings_hash": "", "settings_json": settings.public_json()}
    rows = [RunRow(run_id=name, started_at=began, **run)]
    for number, accepted in enumerate(grades):
        rows += paired(f"{name}-{number}", accepted, at=began + number / 1000, run_id=name, **fields)
    for row in rows:
        if isinstance(row, GradingRow):
            row.checks_hash, row.results[0].content = digest, content
    write_rows(settings, rows)
