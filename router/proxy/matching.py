"""Decide which experiment a request belongs to, and which endpoint serves one that belongs to none."""

from fnmatch import fnmatchcase

from models.errors import InputError
from router.proxy.client_auth import KeyRing
from router.settings.settings import Settings

MAX_COMPARED_CHARACTERS = 1000


class Matcher:
    def __init__(self, settings: Settings) -> None:
        self._experiments = settings.experiments
        self._keys = {
            name: KeyRing(settings, variable, f"experiments.{name}.match.api_key_env")
            for name, experiment in settings.experiments.items()
            if (variable := experiment.match.api_key_env)
        }
        self.default_endpoint = _default_endpoint(settings)
        baselines = [self.default_endpoint, *(each.baseline for each in settings.experiments.values())]
        self._baseline_by_model = {settings.endpoints[name].model: name for name in reversed(baselines)}
        self._models = {name: endpoint.model for name, endpoint in settings.endpoints.items()}

    def experiment_for(self, model: str | None, headers: dict[bytes, bytes]) -> str | None:
        for name, experiment in self._experiments.items():
            wanted = experiment.match.models
            if (not wanted or _fits(model, wanted)) and self._takes_caller(name, headers):
                return name
        return None

    def experiment_observed(self, models: list[str], headers: dict[bytes, bytes]) -> str | None:
        """Find the experiment for a call made elsewhere. Its model must be the baseline's, or be listed in
        `match`."""
        for name, experiment in self._experiments.items():
            own = self._models[experiment.baseline]
            wanted = experiment.match.models or (own, f"*/{own}")
            fits = any(_fits(model, wanted) for model in models) or not (models or experiment.match.models)
            if fits and self._takes_caller(name, headers):
                return name
        return None

    def endpoint_for_unmatched(self, model: str | None) -> str:
        return self._baseline_by_model.get(model or "", self.default_endpoint)

    def endpoint_for_other_route(self, headers: dict[bytes, bytes]) -> str:
        """Choose the endpoint for an unmetered route: the baseline of an experiment that matches the
        caller's header or key, or else the default."""
        for name, experiment in self._experiments.items():
            if (experiment.match.headers or name in self._keys) and self._takes_caller(name, headers):
                return experiment.baseline
        return self.default_endpoint

    def _takes_caller(self, name: str, headers: dict[bytes, bytes]) -> bool:
        for header, wanted in self._experiments[name].match.headers.items():
            value = headers.get(header.encode())
            if value is None or not _fits(value.decode(errors="replace"), (wanted,)):
                return False
        return name not in self._keys or self._keys[name].admits(headers)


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
