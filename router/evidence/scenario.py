"""The config as the Decision sees it."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime

from models.catalogue.catalogue import load_catalogue
from models.economics.prices.price_list import hosted_prices
from models.evidence.rules import Rules
from models.evidence.scenario import EndpointTerms, Scenario
from router.attempts.prices import resolve_price
from router.evidence.capacity_cache import CapacityCache
from router.ledger.storage.location import locate
from router.settings.settings import Settings


def scenario_of(settings: Settings, name: str, overrides: Sequence[str] = ()) -> Scenario:
    """Build an experiment's Scenario. `overrides` are already in `settings`, and only label it."""
    company = tuple(_scenario(settings, other, overrides) for other in fleet_mates(settings, name))
    return replace(_scenario(settings, name, overrides), company=company)


def fleet_mates(settings: Settings, name: str) -> list[str]:
    """List the other experiments of `costs.shared_fleet`, if this one is in it."""
    shared = settings.costs.shared_fleet
    return sorted(set(shared) - {name}) if name in shared else []


def _scenario(settings: Settings, name: str, overrides: Sequence[str]) -> Scenario:
    experiment, today = settings.experiments[name], datetime.now(UTC).date()
    invoiced = settings.endpoints if settings.costs.invoice else settings.invoiced_with(experiment.baseline)
    return Scenario(
        experiment=name,
        baseline=experiment.baseline,
        candidates=experiment.candidates,
        endpoints={endpoint: _terms(settings, endpoint) for endpoint in settings.endpoints},
        today=today,
        deployments=settings.deployments,
        catalogue=load_catalogue(settings.catalogue),
        costs=settings.costs_for(experiment.baseline).on_quoted_term(),
        rules=Rules(**{key: getattr(experiment, key) for key in Rules.model_fields}),
        slo=experiment.slo,
        demand=experiment.demand,
        policy=experiment.policy,
        listed_hosts={each.model: hosted_prices(each.model, today) for each in settings.deployments.values()},
        simulate=CapacityCache(locate(settings).cache / "capacity"),
        invoice_key=settings.billing_key(experiment.baseline, settings.costs.invoices),
        invoice_is_shared=sum(each.baseline in invoiced for each in settings.experiments.values()) > 1,
        config_hash=settings.fingerprint(),
        overrides=tuple(overrides),
    )


def _terms(settings: Settings, name: str) -> EndpointTerms:
    endpoint, price = settings.endpoints[name], resolve_price(settings, name)
    return EndpointTerms(
        model=endpoint.model, price=price, provider=endpoint.provider, deployment=endpoint.deployment
    )
