"""Check that every name which one table of the config refers to is defined."""

from collections.abc import Collection, Iterator, Mapping

from models.errors import suggest
from router.settings.experiment import Experiment
from router.settings.settings import Settings


def broken_references(settings: Settings) -> Iterator[str]:
    yield from _unknown("server.default_endpoint", settings.server.default_endpoint, settings.endpoints)
    for name in settings.costs.shared_fleet:
        yield from _unknown("costs.shared_fleet", name, settings.experiments)
    yield from _unbilled(settings)
    for name, endpoint in settings.endpoints.items():
        yield from _unknown(f"endpoints.{name}.deployment", endpoint.deployment, settings.deployments)
    for name, deployment in settings.deployments.items():
        yield from _unknown(f"deployments.{name}.quality_from", deployment.quality_from, settings.endpoints)
    for name, experiment in settings.experiments.items():
        place = f"experiments.{name}"
        yield from _unknown(f"{place}.baseline", experiment.baseline, settings.endpoints)
        for candidate in experiment.candidates:
            yield from _unknown(f"{place}.candidates", candidate, settings.endpoints)
        for check in experiment.checks:
            yield from _unknown(f"{place}.checks", getattr(check, "endpoint", None), settings.endpoints)
        if len(set(experiment.arms)) < len(experiment.arms):
            yield f"{place}.candidates repeats an endpoint, or names the baseline. List each once."
        yield from _unroutable(place, experiment)


def _unbilled(settings: Settings) -> Iterator[str]:
    """Name each commitment or invoice that belongs to no endpoint, since it would be ignored."""
    tables: dict[str, Mapping[str, object]] = {
        "api_commitments": settings.costs.api_commitments,
        "invoices": settings.costs.invoices,
    }
    for field, table in tables.items():
        if table and getattr(settings.costs, field.removesuffix("s")):
            yield f"costs.{field.removesuffix('s')} names no provider. Move it to [costs.{field}.PROVIDER]."
    for field, table in tables.items() if settings.endpoints else ():
        used = {settings.billing_key(name, table) for name in settings.endpoints}
        for key in (key for key in table if key not in used):
            known = ", ".join(sorted({*settings.endpoints, *map(settings.provider_of, settings.endpoints)}))
            yield f"costs.{field}.{key} belongs to no endpoint. Name a provider or an endpoint: {known}."


def _unroutable(place: str, experiment: Experiment) -> Iterator[str]:
    for key, names in (("serve_from", experiment.serve_from), ("max_in_flight", experiment.max_in_flight)):
        for name in names:
            if name not in experiment.candidates:
                hint = suggest(name, experiment.candidates)
                yield f"{place}.{key} names {name!r}, which is not one of its candidates. {hint}"
    if experiment.policy != "shadow" and not experiment.candidates:
        yield f"{place}.policy = {experiment.policy!r} has nobody to route to. List the candidates."
    if experiment.policy == "cheapest" and not experiment.sample:
        yield f"{place}.sample is 0, so `cheapest` would not see quality fall. Raise it, say to 0.05."


def _unknown(place: str, name: str | None, known: Collection[str]) -> Iterator[str]:
    if name is not None and name not in known:
        yield f"{place} names {name!r}, which is not defined. {suggest(name, known)}"
