"""The stored results of sweeps and drills."""

from typing import TypeVar

from pydantic import BaseModel, ValidationError

from router.rollup.calls import Calls

Result = TypeVar("Result", bound=BaseModel)


def read_measurements(
    calls: Calls, kind: str, name: str, shape: type[Result]
) -> tuple[tuple[Result, ...], int]:
    """Return the results, oldest first, and how many could not be read.

    The window's start is ignored, because a measured capacity stays true after it was taken.
    """
    until = calls.window.until.timestamp() if calls.window.until else float("inf")
    measurements = calls.stored("all_measurements", f"FROM {calls.ledger.relation('measurements')}")
    rows = calls.rows(
        f"SELECT result_json FROM {measurements} "
        "WHERE kind = ? AND coalesce(experiment = ?, true) AND epoch(written_at) < ? "
        "ORDER BY written_at, measurement_id",
        [kind, name, until],
    )
    results = []
    for row in rows:
        try:
            results.append(shape.model_validate_json(row["result_json"], extra="ignore"))
        except ValidationError:
            continue
    return tuple(results), len(rows) - len(results)
