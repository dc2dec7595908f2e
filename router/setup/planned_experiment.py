"""Build the config of the experiment that would confirm a plan."""

from dataclasses import replace
from typing import Any

from models.errors import InputError
from models.frozen import Frozen
from models.planner.plan import Plan
from router.settings.settings import Settings
from router.setup.first_experiment import InitAnswers, first_experiment

# These name deployments, experiments and a ledger that the new config does not have.
_NOT_CARRIED = {"running", "shared_fleet", "invoice"}


def planned_experiment(
    plan: Plan, answers: InitAnswers, provider: str | None, settings: Settings
) -> dict[str, Any]:
    """Build the config. `answers` gives the two endpoints, and `settings` the plan's costs and catalogue."""
    if plan.best_fleet is None or plan.best_fleet.fleet is None:
        raise InputError("No fleet was found, so there is no config to write. Run it without --write-config.")
    price = plan.api_price
    # The plan's deployment replaces the starter's, which knows only the shipped models.
    starter = replace(
        answers,
        api_provider=provider,
        api_price=(price.input, price.output),
        weights=InitAnswers.candidate_model,
        tp=8,
    )
    document = first_experiment(starter)
    document["endpoints"]["api"] |= {
        "provider": provider,
        "discount": None,
        "price": None if provider else _given(price),
    }
    document["deployments"]["gpus"] = _given(plan.best_fleet.fleet.deployment) | {
        "quality_from": document["deployments"]["gpus"]["quality_from"]
    }
    slo = plan.slo.model_dump(exclude_none=True) if plan.slo.has_limits else None
    document["experiments"]["main"] |= {"slo": slo, "demand": _given(plan.demand) or None}
    costs = {key: value for key, value in _given(settings.costs).items() if key not in _NOT_CARRIED}
    return document | {"costs": costs or None, "catalogue": _given(settings.catalogue) or None}


def _given(part: Frozen) -> dict[str, Any]:
    return part.model_dump(mode="json", exclude_defaults=True)
