"""Add an experiment to a config that has others, sharing the endpoints and deployments that are alike."""

from collections.abc import Iterator
from fnmatch import fnmatchcase
from itertools import count

from models.economics.prices.model_names import undated
from models.errors import InputError
from router.protocols.documents import Document
from router.settings.settings import Settings
from router.setup.first_experiment import InitAnswers, first_experiment
from router.setup.starter import add_to_config

GROUPS = ("endpoints", "deployments", "experiments")


def add_experiment(settings: Settings, answers: InitAnswers) -> Settings:
    """Write one more experiment into the config's file, keeping its text and comments."""
    if answers.experiment in settings.experiments:
        raise InputError(
            f"{settings.path} already has an experiment {answers.experiment!r}. Choose another name."
        )
    first = False
    for name, experiment in settings.experiments.items():
        match = experiment.match
        if match.headers or match.api_key_env:
            continue
        own = match.models or (settings.endpoints[experiment.baseline].model,)
        if answers.api_model in own:
            raise InputError(
                f"The experiment {name!r} already takes the requests for {answers.api_model}. To try another "
                f"model on them, add its endpoint to experiments.{name}.candidates in {settings.path}."
            )
        # The first match wins, so the new experiment must come before one that would take its requests.
        first |= any(fnmatchcase(each, wanted) for wanted in match.models or "*" for each in _names(answers))
    existing = {
        "endpoints": {name: dict(each) for name, each in settings.endpoints.items()},
        "deployments": {name: dict(each) for name, each in settings.deployments.items()},
    }
    return add_to_config(settings.path, new_tables(existing, first_experiment(answers)), first=first)


def _names(answers: InitAnswers) -> tuple[str, str]:
    return answers.api_model, undated(answers.api_model)


def new_tables(existing: Document, alone: Document) -> Document:
    """Return the tables that `existing` needs for the experiment of `alone`, a config with only that one."""
    ((name, experiment),) = alone["experiments"].items()
    tables: Document = {group: {} for group in GROUPS}

    def placed(group: str, role: str, entry: Document, keys: tuple[str, ...]) -> str:
        known = existing.get(group, {})
        alike = (key for key, each in known.items() if all(each.get(k) == entry.get(k) for k in keys))
        if found := next(alike, None):
            return str(found)
        key = next(each for each in _spellings(f"{name[:50]}-{role}") if each not in known)
        tables[group][key] = entry
        return key

    def endpoint(role: str, entry: Document) -> str:
        return placed("endpoints", role, entry, ("base_url", "model", "api_key_env"))

    trial, gpus = dict(alone["endpoints"]["trial"]), alone["deployments"]["gpus"]
    api, candidate = endpoint("api", alone["endpoints"]["api"]), endpoint("trial", trial)
    if candidate in tables["endpoints"]:
        if gpus["quality_from"]:
            gpus = gpus | {"quality_from": candidate}
        deployment = placed("deployments", "gpus", gpus, tuple(gpus))
        trial["deployment"] = trial["deployment"] and deployment
    checks = [check | ({"endpoint": api} if "endpoint" in check else {}) for check in experiment["checks"]]
    tables["experiments"][name] = experiment | {"baseline": api, "candidates": [candidate], "checks": checks}
    return tables


def _spellings(name: str) -> Iterator[str]:
    yield name
    yield from (f"{name}-{number}" for number in count(2))
