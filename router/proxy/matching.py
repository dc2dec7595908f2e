"""Decide which experiment a request belongs to, and which endpoint serves one that belongs to none."""

from collections.abc import Mapping
from fnmatch import fnmatchcase
from itertools import chain

from models.economics.prices.model_names import base_model, undated
from models.economics.prices.price import Price
from models.economics.prices.price_list import find_price
from models.errors import InputError
from router.attempts.azure import deployment_in
from router.protocols.dialects import CHAT
from router.protocols.dialects.dialect import Dialect
from router.protocols.refusal import RefusalError
from router.proxy.client_auth import KeyRing
from router.settings.settings import Settings

MAX_COMPARED_CHARACTERS = 1000


class Matcher:
    def __init__(self, settings: Settings, listed: Mapping[str, dict[str, Price]] | None = None) -> None:
        """`listed` holds the models of each baseline's provider, by endpoint."""
        self._experiments = settings.experiments
        self._keys = {
            name: KeyRing(settings, variable, f"experiments.{name}.match.api_key_env")
            for name, experiment in settings.experiments.items()
            if (variable := experiment.match.api_key_env)
        }
        self.default_endpoint = _default_endpoint(settings)
        self._has_stated_default = settings.server.default_endpoint is not None
        baselines = [self.default_endpoint, *(each.baseline for each in settings.experiments.values())]
        self.baselines = {name: settings.endpoints[name] for name in baselines}
        self._listed = listed or {}
        self._named = {model for each in self._experiments.values() for model in each.match.models}
        self._baseline_by_deployment = {
            deployment: name
            for name, endpoint in reversed(self.baselines.items())
            if (deployment := deployment_in(endpoint.base_url))
        }
        self.has_deployments = bool(self._baseline_by_deployment)

    def experiment_for(
        self,
        model: str | None,
        headers: dict[bytes, bytes],
        deployment: str | None = None,
        dialect: Dialect = CHAT,
    ) -> str | None:
        """Find the first experiment that takes the request. `deployment` is the one in an Azure path."""
        names = self._names_of(model, deployment)
        for name, experiment in self._experiments.items():
            wanted = experiment.match.models
            fits = (
                any(_fits(each, wanted) for each in names)
                if wanted
                else self._may_get(experiment.baseline, model, dialect)
            )
            if fits and self._takes_caller(name, headers):
                return name
        return None

    def experiment_observed(self, models: list[str], headers: dict[bytes, bytes]) -> str | None:
        """Find the experiment for a call made elsewhere, by the baseline's model or by `match.models`."""
        names = [each for model in models for each in self._names_of(model)]
        for name, experiment in self._experiments.items():
            own = self.baselines[experiment.baseline].model
            wanted = experiment.match.models or (own, f"*/{own}")
            fits = any(_fits(model, wanted) for model in names) or not (models or experiment.match.models)
            if fits and self._takes_caller(name, headers):
                return name
        return None

    def endpoint_for_unmatched(
        self, model: str | None, deployment: str | None = None, dialect: Dialect = CHAT
    ) -> str:
        """Choose the model's vendor, or raise RefusalError if that is none of the baselines."""
        return self._vendor_of(model, deployment) or self._default_for(dialect)

    def endpoint_for_other_route(
        self,
        headers: dict[bytes, bytes],
        model: str | None = None,
        deployment: str | None = None,
        dialect: Dialect = CHAT,
    ) -> str:
        """Choose the endpoint for a request that is not metered, as nearly as can be like one that is."""
        names = self._names_of(model, deployment)
        by_caller = None
        for name, experiment in self._experiments.items():
            match = experiment.match
            if self._takes_caller(name, headers):
                names_caller = bool(match.headers or name in self._keys)
                knows_caller = names_caller and self._may_get(experiment.baseline, model, dialect)
                if any(_fits(each, match.models) for each in names) or (knows_caller and not match.models):
                    return experiment.baseline
                by_caller = by_caller or (experiment.baseline if knows_caller else None)
        return self._vendor_of(model, deployment) or by_caller or self._default_for(dialect)

    def _may_get(self, baseline: str, model: str | None, dialect: Dialect) -> bool:
        """Whether a baseline may be sent a request although no `match.models` names its model."""
        endpoint = self.baselines[baseline]
        if dialect.universal or endpoint.model == model:
            return True
        if vendor := self._vendor_of(model, None):
            return self.baselines[vendor].base_url == endpoint.base_url
        return baseline in dialect.likely_speakers(self.baselines)

    def _default_for(self, dialect: Dialect) -> str:
        speakers = dialect.likely_speakers(self.baselines)
        if self._has_stated_default and self.default_endpoint in speakers:
            return self.default_endpoint
        if speakers:
            return max(speakers, key=lambda name: dialect.fluency_of(self.baselines[name]))
        message = (
            f"no baseline is known to speak {dialect.api} or to sell this model, so the request was sent "
            f'nowhere. Add "{dialect.api}" to the `protocols` of the endpoint that should get it.'
        )
        raise RefusalError(404, "no_endpoint", message)

    def _vendor_of(self, model: str | None, deployment: str | None) -> str | None:
        """Find the baseline that has this deployment or model, or else one whose provider lists the model."""
        if deployment and self.has_deployments:
            return self._baseline_by_deployment.get(deployment) or next(
                name for name, each in self.baselines.items() if deployment_in(each.base_url)
            )
        if model is None or len(model) > MAX_COMPARED_CHARACTERS:
            return None
        owners = (name for name, each in self.baselines.items() if each.model == model)
        base = base_model(model)
        relatives = (name for name, each in self.baselines.items() if _root(each.model) == _root(model))
        sellers = (name for name in self.baselines if find_price(self._listed.get(name, {}), base))
        if vendor := next(chain(owners, relatives, sellers), self._baseline_by_deployment.get(model)):
            return vendor
        # A model that is newer than the price list still has its family's name, such as claude or gpt.
        kin = (name for name, each in self.baselines.items() if _family(each.model) == _family(model))
        return None if self._has_stated_default else next(kin, None)

    def _names_of(self, model: str | None, deployment: str | None = None) -> list[str]:
        """Return the names by which `match.models` may know the model that a request will reach."""
        asked = deployment if deployment and self.has_deployments else model or deployment
        if asked is None or len(asked) > MAX_COMPARED_CHARACTERS:
            return []
        if asked in self._named:
            return [asked]
        owner = self._baseline_by_deployment.get(asked)
        return [asked, self.baselines[owner].model if owner else undated(asked)]

    def _takes_caller(self, name: str, headers: dict[bytes, bytes]) -> bool:
        for header, wanted in self._experiments[name].match.headers.items():
            value = headers.get(header.encode())
            if value is None or not _fits(value.decode(errors="replace"), (wanted,)):
                return False
        return name not in self._keys or self._keys[name].admits(headers)


def _root(model: str) -> str:
    return undated(base_model(model))


def _family(model: str) -> str:
    return base_model(model).partition("-")[0]


def _fits(value: str | None, patterns: tuple[str, ...]) -> bool:
    if value is None or len(value) > MAX_COMPARED_CHARACTERS:
        return False
    return any(fnmatchcase(value, each.replace("[", "[[]").replace("?", "[?]")) for each in patterns)


def _default_endpoint(settings: Settings) -> str:
    if settings.server.default_endpoint is not None:
        return settings.server.default_endpoint
    if not settings.experiments:
        raise InputError(
            f"{settings.path} has no experiment, so nothing says who serves. "
            "Add an [experiments.NAME] table, or set server.default_endpoint."
        )
    return next(iter(settings.experiments.values())).baseline
