"""Why an endpoint gives no answers, and what to change."""

from router.attempts.attempt import Attempt
from router.settings.settings import Settings

_REMEDIES = {
    401: "Check the key that its api_key_env names",
    402: "Add credit to the account",
    403: "Check that its key may use this model",
    404: "Check its model and its base_url",
    429: "Check the account's quota, or lower the rate",
}


def explain_failure(settings: Settings, attempt: Attempt) -> str:
    name, error = attempt.row.endpoint, (attempt.row.error or attempt.row.outcome).rstrip(".")
    place = f"{settings.path}: endpoints.{name}"
    if attempt.unreachable:
        address = settings.endpoints[name].base_url
        return f"{place} cannot be reached at {address} ({error}). Start it, or correct its base_url."
    remedy = _REMEDIES.get(attempt.row.http_status or 200, "Run `breakeven check` to see what it lacks")
    return f"{place} gives no answer ({error}). {remedy}."
