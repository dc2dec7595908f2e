"""Build the worker that an endpoint's settings describe."""

from contextlib import AsyncExitStack

from models.catalogue.catalogue import load_catalogue
from models.errors import InputError
from models.serving.engine.replica import resolve
from router.emulator.answers.answer import Source
from router.emulator.answers.generated import Generated
from router.emulator.answers.recorded import RecordedAnswers
from router.emulator.answers.relayed import Relayed
from router.emulator.endpoint import EmulatedEndpoint
from router.emulator.pacing.deployed import DeployedPacer
from router.emulator.pacing.generation import Pacer
from router.emulator.pacing.managed import ManagedPacer
from router.settings.emulate import Emulate
from router.settings.settings import Settings


def assemble(settings: Settings, name: str, stack: AsyncExitStack) -> EmulatedEndpoint:
    """Build an emulated endpoint. Whatever it opens is closed with `stack`."""
    endpoint = settings.endpoints[name]
    assert endpoint.emulate
    pacer = _pacer(settings, name, endpoint.emulate)
    try:
        source = _source(settings, name, endpoint.emulate, stack)
    except InputError as error:
        raise InputError(f"{settings.path}: endpoints.{name}.emulate: {error}") from None
    return EmulatedEndpoint(endpoint.model, endpoint.emulate, source, pacer)


def _source(settings: Settings, name: str, emulate: Emulate, stack: AsyncExitStack) -> Source:
    if emulate.answers:
        return RecordedAnswers(emulate.answers, emulate.prompt_column, emulate.answer_column)
    if emulate.answers_from:
        return Relayed(settings, emulate.answers_from, stack)
    endpoint = settings.endpoints[name]
    return Generated(
        emulate, settings.deployments[endpoint.deployment].model if endpoint.deployment else endpoint.model
    )


def _pacer(settings: Settings, name: str, emulate: Emulate) -> Pacer:
    deployment = settings.endpoints[name].deployment
    if deployment is None:
        return ManagedPacer(emulate)
    place = f"{settings.path}: deployments.{deployment}"
    return DeployedPacer(
        resolve(settings.deployments[deployment], load_catalogue(settings.catalogue), place), emulate
    )
