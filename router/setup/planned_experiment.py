"""Build the config of the experiments that would confirm a plan."""

from dataclasses import replace

from models.errors import InputError
from models.planner.plan import Plan
from models.wording import rounded
from router.bills.bill import ApiSpend
from router.protocols.documents import Document
from router.settings.settings import Settings
from router.setup.billed_experiments import BilledConfig, billed_experiments
from router.setup.first_experiment import InitAnswers, commitments_by_provider, first_experiment

# These name deployments, experiments, endpoints and a ledger that the new config does not have.
_NOT_CARRIED = {"running", "shared_fleet", "invoice", "invoices", "api_commitments"}


def planned_experiment(
    plan: Plan, answers: InitAnswers, monthly_spend_usd: float | None, settings: Settings
) -> Document:
    """Build a config for one API. A bill is kept in dollars, since the plan's lengths may be assumed."""
    document = first_experiment(_with_any_deployment(answers))
    demand = plan.demand.model_dump(mode="json", exclude_defaults=True)
    if monthly_spend_usd:
        demand |= {"requests_per_day": None, "monthly_spend_usd": rounded(monthly_spend_usd, 9)}
    elif not plan.demand.file:
        demand["requests_per_day"] = rounded(plan.requests_per_day, 9)
    if not (plan.demand.file or plan.demand.peak_to_mean):
        demand["peak_to_mean"] = plan.peak_to_mean
    document["experiments"][answers.experiment]["demand"] = demand
    return _with_plan(document, plan, settings)


def planned_experiments(
    plan: Plan, answers: InitAnswers, spend: ApiSpend, settings: Settings
) -> BilledConfig:
    """Build a config with an experiment for each large line of the bill that the plan moves."""
    moving = {(line.provider, line.model) for line in plan.api_lines if not line.stays_because}
    document, notes = billed_experiments(spend, _with_any_deployment(answers), moving)
    stated = plan.demand.model_dump(exclude_defaults=True, exclude={"requests_per_day", "file"})
    for experiment in document["experiments"].values():
        experiment["demand"] |= stated
    return BilledConfig(_with_plan(document, plan, settings), notes)


def _with_any_deployment(answers: InitAnswers) -> InitAnswers:
    """Name a shipped model for the starter's deployment, which the plan's then replaces."""
    return replace(answers, weights=InitAnswers.candidate_model, tp=8)


def _with_plan(document: Document, plan: Plan, settings: Settings) -> Document:
    """Add the plan's fleet, its SLO, and the costs and catalogue that it was made with."""
    if plan.best_fleet is None or plan.best_fleet.fleet is None:
        raise InputError("No fleet was found, so there is no config to write. Run it without --write-config.")
    deployment = plan.best_fleet.fleet.deployment.model_dump(mode="json", exclude_defaults=True)
    document["deployments"]["gpus"] = deployment | {
        "quality_from": document["deployments"]["gpus"]["quality_from"]
    }
    for experiment in document["experiments"].values():
        offline = experiment["demand"].get("deadline_hours") and not plan.demand.deadline_hours
        experiment["slo"] = (
            plan.slo.model_dump(exclude_none=True) if plan.slo.has_limits and not offline else None
        )
    costs = settings.costs.model_dump(mode="json", exclude_unset=True, exclude=_NOT_CARRIED)
    providers = {each.get("provider") for each in document["endpoints"].values()}
    commitments = {
        provider: commitment.model_dump(mode="json")
        for provider, commitment in commitments_by_provider(settings)
        if provider in providers
    }
    costs |= {"api_commitments": commitments} if commitments else {}
    catalogue = settings.catalogue.model_dump(mode="json", exclude_defaults=True)
    return document | {"costs": costs or None, "catalogue": catalogue or None}
