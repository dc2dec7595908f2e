"""The deployment that `script`, `verify` and `placement` are about: the config's, or one from flags."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any, get_args

import click

from models.catalogue.catalogue import Catalogue, load_catalogue, look_up
from models.errors import InputError, suggest
from models.serving.deployment import Deployment, Dtype
from models.serving.engine.replica import resolve
from router.settings.settings import Settings
from tui.commands.common.options import config_option, optional_settings, stacked

_EXAMPLE_MODELS = ("meta-llama/Llama-3.3-70B-Instruct", "meta-llama/Llama-3.1-8B-Instruct")
_GPUS = click.IntRange(1, 1024)
_OPTIONS = (
    config_option,
    click.option("--deployment", metavar="NAME", help="A deployment of the config."),
    click.option("--system", metavar="NAME", help="What was sold: a system of `breakeven fabric list`."),
    click.option("--fabric", metavar="NAME", help="The scale-up fabric, if it is not the system's."),
    click.option("--network", metavar="NAME", help="The network, if it is not the system's."),
    click.option("--model", metavar="NAME", help="The model, in place of the deployment's or an example."),
    click.option("--dtype", type=click.Choice(get_args(Dtype)), help="The precision of its weights."),
    click.option("--tp", type=_GPUS, metavar="N", help="Tensor-parallel GPUs."),
)
DEPLOYMENT_FLAGS = ("system", "fabric", "network", "model", "dtype", "tp")
subject_options = stacked(_OPTIONS)


@dataclass(frozen=True)
class ChosenDeployment:
    settings: Settings
    catalogue: Catalogue
    deployment: Deployment
    configured: str | None
    """The deployment's name in the config, or None if it was made from flags."""

    @property
    def name(self) -> str:
        return self.configured or self.deployment.system


def take_subject(given: dict[str, Any]) -> ChosenDeployment:
    """Choose the deployment from the config and the flags, and remove those flags from `given`."""
    settings, name = optional_settings(given.pop("config_path")), given.pop("deployment")
    flags = {key: value for key in DEPLOYMENT_FLAGS if (value := given.pop(key)) is not None}
    catalogue = load_catalogue(settings.catalogue)
    name = name or _only_match(settings, flags)
    if name is None:
        return ChosenDeployment(settings, catalogue, _example(flags, catalogue), None)
    if name not in settings.deployments:
        raise InputError(f"{settings.path} has no deployment {name!r}. {suggest(name, settings.deployments)}")
    deployment = settings.deployments[name].model_copy(update=flags)
    resolve(deployment, catalogue, f"{settings.path}: deployments.{name}" if not flags else "")
    return ChosenDeployment(settings, catalogue, deployment, name)


def _only_match(settings: Settings, flags: dict[str, Any]) -> str | None:
    system = flags.get("system", "").lower()
    matches = [name for name, each in settings.deployments.items() if system in ("", each.system.lower())]
    if not system and len(matches) != 1:
        known = f" The config has: {', '.join(matches)}." if matches else ""
        raise InputError(f"Name what was sold with --system, such as hgx-h100, or a --deployment.{known}")
    return matches[0] if len(matches) == 1 and not (system and "model" in flags) else None


def _example(flags: dict[str, Any], catalogue: Catalogue) -> Deployment:
    """Make an example deployment that spans a whole node, since that is where the fabric matters most."""
    gpus = min(8, look_up(catalogue.systems, flags["system"], "--system").gpus_per_node)
    usual = {"dtype": "fp8", "tp": 2 ** (gpus.bit_length() - 1)}
    *others, last = (Deployment(**(usual | {"model": model} | flags)) for model in _EXAMPLE_MODELS)
    for deployment in others:
        with suppress(InputError):
            return resolve(deployment, catalogue).deployment
    return resolve(last, catalogue).deployment
