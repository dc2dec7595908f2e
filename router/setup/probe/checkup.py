"""Run every probe on a config."""

import asyncio
from collections.abc import Iterator
from contextlib import aclosing, suppress
from dataclasses import dataclass

from pydantic import computed_field

from models.errors import InputError
from models.frozen import Frozen
from router.checks.judge import rubric_of
from router.protocols.dialects import MESSAGES
from router.settings.checks import AnyCheck, JsonSchema, Judge, Program, SameToolCall, ValidToolCall
from router.settings.settings import Settings
from router.setup.probe.basics import probe_basics
from router.setup.probe.config import access_notes, config_notes, price_note
from router.setup.probe.exposure import Recipient, recipients, stored
from router.setup.probe.features import probe_messages, probe_schema, probe_streaming, probe_tools
from router.setup.probe.graders import probe_judge, probe_program
from router.setup.probe.length import Demands, probe_length
from router.setup.probe.result import ProbeResult
from router.setup.probe.subject import ProbedEndpoint


class Checkup(Frozen):
    config: list[ProbeResult]
    endpoints: dict[str, list[ProbeResult]]
    recipients: list[Recipient]
    stored: list[str]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def faults(self) -> int:
        return sum(
            note.status == "fault" for notes in (self.config, *self.endpoints.values()) for note in notes
        )


@dataclass(frozen=True)
class Probing:
    timeout_s: float
    budget_usd: float
    """The most that sending the longest prompt to one endpoint may cost."""
    demands: Demands | None = None


def offline_checkup(settings: Settings) -> Checkup:
    return Checkup(
        config=list(config_notes(settings)),
        endpoints={
            name: [*access_notes(settings, name), price_note(settings, name)] for name in settings.endpoints
        },
        recipients=recipients(settings),
        stored=stored(settings),
    )


async def probed(checkup: Checkup, settings: Settings, probing: Probing) -> Checkup:
    """Add the results of calling the endpoints. They are probed concurrently, each one request at a time."""
    found = await asyncio.gather(*(_probe_endpoint(settings, name, probing) for name in settings.endpoints))
    endpoints = {
        name: [*notes, *checkup.endpoints[name]]
        for name, notes in zip(settings.endpoints, found, strict=True)
    }
    config = list(checkup.config)
    for experiment in settings.experiments.values():
        for check in experiment.checks:
            with suppress(InputError):  # already a fault of the config
                config += (
                    [await probe_program(check.name or "program", check, settings)]
                    if isinstance(check, Program)
                    else []
                )
    return checkup.model_copy(update={"config": config, "endpoints": endpoints})


async def _probe_endpoint(settings: Settings, name: str, probing: Probing) -> list[ProbeResult]:
    if access_notes(settings, name):
        return []
    if settings.endpoints[name].base_url is None:
        return [ProbeResult.skipped("model", "the emulator is not running")]
    subject = ProbedEndpoint(settings, name, probing.timeout_s)
    async with aclosing(subject.sdk):
        notes, answers = await probe_basics(subject)
        judges = list(_judging(settings, name))
        checks = _checks_faced(settings, name)
        if checks is not None or not judges:
            if answers:
                notes += await _probe_features(subject, checks or [], probing.demands)
            if answers or notes[-1].status == "ok":
                notes.append(await _probe_length(subject, probing, answers))
        for judge in judges if answers else ():
            notes.append(await probe_judge(subject, judge))
    return notes


async def _probe_features(
    subject: ProbedEndpoint, checks: list[AnyCheck], demands: Demands | None
) -> list[ProbeResult]:
    needs = set(demands.capabilities if demands else ())
    needs |= {"tools" for check in checks if isinstance(check, ValidToolCall | SameToolCall)}
    needs |= {"json_schema" for check in checks if isinstance(check, JsonSchema) and check.schema_ is None}
    notes = [await probe_streaming(subject)]
    if subject.endpoint.serves(MESSAGES.api):
        notes.append(await probe_messages(subject))
    for label, capability, probe in (
        ("tools", "tools", probe_tools),
        ("schema", "json_schema", probe_schema),
    ):
        if capability in subject.endpoint.lacks:
            notes.append(ProbeResult.skipped(label, "the config says that it lacks this"))
        elif not subject.endpoint.emulate:
            notes.append(await probe(subject, needed=capability in needs))
    return notes


async def _probe_length(subject: ProbedEndpoint, probing: Probing, answers: bool) -> ProbeResult:
    if probing.demands is None:
        holds = f"it holds {subject.context_tokens:,} tokens; " if subject.context_tokens else ""
        return ProbeResult.skipped("length", f"{holds}name a --workload to try its longest prompt")
    try:
        price = subject.endpoint.resolved_price()
    except InputError:
        return ProbeResult.skipped("length", "the longest prompt is not sent at an unknown price")
    return await probe_length(subject, probing.demands, price, probing.budget_usd, may_call=answers)


def _checks_faced(settings: Settings, name: str) -> list[AnyCheck] | None:
    """List the checks that grade this endpoint, or return None if it is in no experiment."""
    experiments = [each for each in settings.experiments.values() if name in each.arms]
    return [check for each in experiments for check in each.checks] if experiments else None


def _judging(settings: Settings, name: str) -> Iterator[Judge]:
    checks = dict.fromkeys(
        check
        for experiment in settings.experiments.values()
        for check in experiment.checks
        if isinstance(check, Judge) and check.endpoint == name
    )
    for check in checks:
        with suppress(InputError):  # an unreadable rubric is already a fault of the config
            yield check.model_copy(update={"rubric": rubric_of(check), "rubric_file": None})
