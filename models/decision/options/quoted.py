"""Give every quote a deployment to be costed on, so that the user need not write one."""

from collections.abc import Iterator
from dataclasses import replace

from models.catalogue.catalogue import look_up
from models.decision.options.workload import Workload
from models.economics.offers import offers_for
from models.economics.prices.price_list import same_weights
from models.economics.quotes import layout_for_quote
from models.evidence.scenario import Scenario
from models.serving.deployment import Deployment
from models.serving.engine.replica import lay_out
from models.serving.lengths import RequestLengths

_SOFTWARE = ("model", "dtype", "kv_dtype", "engine")
_LENGTHS_SCREENED = 100


def with_quoted_deployments(workload: Workload) -> Workload:
    """Add a deployment, named after its system, for each quote and tested model that has none."""
    scenario, tokens = workload.scenario, workload.tokens
    if not scenario.costs.quotes or tokens is None:
        return workload
    sample: list[tuple[float, float]] = [
        each[:2] for each in workload.evidence.traffic.lengths[:_LENGTHS_SCREENED]
    ]
    mix = RequestLengths.of(sample or [(tokens.input, tokens.output)], round(tokens.cached / tokens.input, 1))
    deployments, spellings = dict(scenario.deployments), {name: name for name in scenario.catalogue.systems}
    for label, quote in scenario.costs.quotes.items():
        system = look_up(spellings, quote.system, f"costs.quotes.{label}.system")
        for tested in _tested_models(scenario):
            if _is_costed(label, tested.model, replace(scenario, deployments=deployments)):
                continue
            base = tested.model_copy(update={"system": system})
            if replica := layout_for_quote(base, quote, scenario.catalogue, mix, scenario.slo):
                taken = {*deployments, *scenario.endpoints}
                names = (system, f"{system}-{tested.quality_from}", f"{system}-{len(taken)}")
                deployments[next(name for name in names if name not in taken)] = replica.deployment
    if len(deployments) == len(scenario.deployments):
        return workload
    return replace(workload, scenario=replace(scenario, deployments=deployments))


def _tested_models(scenario: Scenario) -> Iterator[Deployment]:
    """Yield the software of each deployment that has quality evidence, and of each other open candidate."""
    sources = {name: arm for name in scenario.deployments if (arm := scenario.quality_source(name))}
    for name, arm in sources.items():
        software = {key: getattr(scenario.deployments[name], key) for key in _SOFTWARE}
        yield Deployment(system="", quality_from=arm, **software)
    for arm in (arm for arm in scenario.candidates if arm not in sources.values()):
        for model, architecture in scenario.catalogue.models.items():
            dtype = architecture.released_dtype
            if dtype != "unknown" and same_weights(model, scenario.weights_of(arm)):
                yield Deployment(system="", quality_from=arm, model=model, dtype=dtype)


def _is_costed(label: str, model: str, scenario: Scenario) -> bool:
    """Say whether some deployment of this model can already run on the quote's hardware."""
    replicas = (
        lay_out(each, scenario.catalogue, f"deployments.{name}")
        for name, each in scenario.deployments.items()
        if each.model == model and scenario.quality_source(name)
    )
    offers = (offers_for(replica, scenario.catalogue, scenario.costs)[0] for replica in replicas)
    return any(offer.quote == label for each in offers for offer in each)
