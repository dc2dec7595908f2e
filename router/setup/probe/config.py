"""Find the faults of a config that show without calling any endpoint."""

from collections.abc import Iterator

from models.catalogue.catalogue import load_catalogue
from models.errors import InputError
from models.serving.engine.replica import resolve
from router.checks.plan import named_checks
from router.checks.program import ProgramCheck
from router.ledger.storage.location import locate
from router.protocols.access import Access, required_key
from router.settings.checks import AnyCheck, Contains, Exact, JsonField, Judge, Program, Regex
from router.settings.settings import Settings
from router.setup.probe.result import ProbeResult

_ALWAYS_CONTENT = ("final_number", "multiple_choice", "same_answer", "same_tool_call", "program", "judge")
_LEAST_LIKELY_MS = {"ttft_ms": 20, "tpot_ms": 1, "latency_ms": 100}
_LEAST_LIKELY_USD_PER_MILLION = 0.02


def config_notes(settings: Settings) -> Iterator[ProbeResult]:
    try:
        locate(settings).exists()
        if variable := settings.server.client_keys_env:
            required_key(settings, variable, "server.client_keys_env")
        yield from _deployment_notes(settings)
    except InputError as error:
        yield ProbeResult.fault("config", str(error))
    if not settings.experiments:
        yield ProbeResult.warning("config", "there is no experiment", "Add an [experiments.NAME] table.")
    for name in settings.experiments:
        yield from _experiment_notes(settings, name)


def _deployment_notes(settings: Settings) -> Iterator[ProbeResult]:
    catalogue = load_catalogue(settings.catalogue)
    for name, deployment in settings.deployments.items():
        try:
            replica = resolve(deployment, catalogue, f"deployments.{name}")
        except InputError as error:
            yield ProbeResult.fault("deployment", str(error))
        else:
            where = f"{deployment.layout} on {deployment.system}"
            yield ProbeResult.ok(
                "deployment", f"{name} fits at {where}: {replica.kv_tokens:,} tokens of KV cache (modelled)"
            )


def _experiment_notes(settings: Settings, name: str) -> Iterator[ProbeResult]:
    experiment = settings.experiments[name]
    if (
        experiment.demand
        and experiment.demand.file
        and not (settings.folder / experiment.demand.file).exists()
    ):
        yield ProbeResult.fault(
            "demand", f"{name}: {experiment.demand.file} does not exist", "Correct demand.file."
        )
    if not experiment.candidates:
        yield ProbeResult.warning(
            "candidates", f"{name} has none, so nothing is compared", "List one in `candidates`."
        )
    for key, least_ms in _LEAST_LIKELY_MS.items():
        if (limit_ms := getattr(experiment.slo, key, None)) and limit_ms < least_ms:
            detail = f"{name}: {key} = {limit_ms:g} is in milliseconds, and hardly any server is that fast"
            yield ProbeResult.warning("slo", detail, f"If you meant seconds, write {limit_ms * 1000:g}.")
    try:
        checks = list(named_checks(settings, name).values())
        for check in checks:
            if isinstance(check, Program):
                ProgramCheck(check, settings)
    except InputError as error:
        yield ProbeResult.fault("checks", str(error))
        return
    if any(map(_can_see_content, checks)):
        yield ProbeResult.ok(
            "checks", f"{name}: {', '.join(dict.fromkeys(['finished', *(c.kind for c in checks)]))}"
        )
    else:
        detail = f"no check of {name} looks at what an answer says, so a purchase can never be justified"
        yield ProbeResult.warning(
            "checks", detail, "Add a judge, a program, or a check against expected answers."
        )
    for check in checks:
        if isinstance(check, Judge) and check.endpoint in experiment.arms:
            detail = f"{check.endpoint} judges its own answers in {name}, and may favour them"
            yield ProbeResult.warning(
                "checks", detail, "Name a third model, or test it with `breakeven label`."
            )


def _can_see_content(check: AnyCheck) -> bool:
    match check:
        case Contains(text=None) | Exact(text=None) | JsonField(value=None):
            return True
        case Regex(must_match=True):
            return "(?P<answer>" in check.pattern
    return check.kind in _ALWAYS_CONTENT


def access_notes(settings: Settings, name: str) -> list[ProbeResult]:
    try:
        Access(settings, name)
    except InputError as error:
        return [ProbeResult.fault("key", str(error))]
    return []


def price_note(settings: Settings, name: str) -> ProbeResult:
    endpoint = settings.endpoints[name]
    try:
        price = endpoint.resolved_price()
    except InputError as error:
        return ProbeResult.fault("price", str(error))
    if price:
        rates = f"${price.input:g} in and ${price.output:g} out per million tokens"
        if endpoint.price and 0 < max(price.input, price.output) < _LEAST_LIKELY_USD_PER_MILLION:
            return ProbeResult.warning(
                "price", rates, "If that is the price per thousand, multiply it by 1,000."
            )
        return ProbeResult.ok(
            "price", f"{rates} (assumed: {price.source}{f', {price.date}' if price.date else ''})"
        )
    if endpoint.deployment:
        return ProbeResult.ok("price", f"self-hosted: its cost is the fleet of {endpoint.deployment}")
    arms = {arm for each in settings.experiments.values() for arm in each.arms}
    lends_quality = any(each.quality_from == name for each in settings.deployments.values())
    remedy = f"Give endpoints.{name} a `price`, a `provider` or a `deployment`."
    return ProbeResult.fault(
        "price", "its cost is unknown", remedy, matters=name in arms and not lends_quality
    )
