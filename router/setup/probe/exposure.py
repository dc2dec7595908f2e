"""Describe which hosts receive prompts, and what the ledger stores."""

from collections import defaultdict
from collections.abc import Iterator
from urllib.parse import urlsplit

from models.errors import InputError
from models.frozen import Frozen
from router.protocols.access import Access
from router.settings.checks import Judge, Program
from router.settings.settings import Settings


class Recipient(Frozen):
    host: str
    encrypted: bool | None
    """Whether the connection is encrypted. Null if nothing leaves this machine."""
    receives: tuple[str, ...]


def recipients(settings: Settings) -> list[Recipient]:
    by_host: dict[tuple[str, bool | None], list[str]] = defaultdict(list)
    for name, what in _deliveries(settings):
        endpoint = settings.endpoints[name]
        by_host[_host(endpoint.base_url) if endpoint.base_url else ("the emulator", None)].append(
            f"{name}: {what}"
        )
        if proxy := _proxy(settings, name):
            hidden = (endpoint.base_url or "").startswith("https:")
            by_host[_host(proxy)[0], hidden].append(f"{name}: all of its traffic, as its proxy")
    for name, experiment in settings.experiments.items():
        for check in experiment.checks:
            if isinstance(check, Program):
                what = f"sampled prompts and answers of {name}, not redacted"
                by_host[f"your program {check.command[-1]}", None].append(what)
    return [
        Recipient(host=host, encrypted=encrypted, receives=tuple(dict.fromkeys(what)))
        for (host, encrypted), what in by_host.items()
    ]


def _proxy(settings: Settings, name: str) -> str | None:
    try:
        return Access(settings, name).proxy
    except InputError:  # reported as that endpoint's fault, and nothing is sent to it
        return None


def _host(address: str) -> tuple[str, bool | None]:
    url = urlsplit(address)
    local = url.hostname in ("localhost", "127.0.0.1", "::1")
    return url.netloc.rpartition("@")[2], None if local else url.scheme == "https"


def _deliveries(settings: Settings) -> Iterator[tuple[str, str]]:
    redacted = ", redacted" if settings.storage.redact else ""
    reached = []
    for name, experiment in settings.experiments.items():
        reached.append((experiment.baseline, f"every request of {name}, as the baseline"))
        if experiment.match.models:
            reached.append((experiment.baseline, "requests for its provider's other models"))
        share = (
            f"{experiment.sample * 100:g}% of {experiment.sampled_units}"
            if experiment.policy == "shadow"
            else "any request"
        )
        reached += [(each, f"{share} of {name}, and its replays{redacted}") for each in experiment.candidates]
        reached += [
            (
                check.endpoint,
                f"sampled prompts and every endpoint's answers in {name}, as the judge{redacted}",
            )
            for check in experiment.checks
            if isinstance(check, Judge)
        ]
    if settings.server.default_endpoint:
        reached.append((settings.server.default_endpoint, "the requests that no experiment matches"))
    elif settings.experiments:
        reached.append((reached[0][0], "the requests that no experiment matches"))
    for name, endpoint in settings.endpoints.items():
        if endpoint.emulate and endpoint.emulate.answers_from:
            reached.append((endpoint.emulate.answers_from, f"whatever {name} is sent, to write its answers"))
    yield from reached
    named = {name for name, _ in reached}
    yield from (
        (name, "nothing, unless a command names it") for name in settings.endpoints if name not in named
    )


def stored(settings: Settings) -> list[str]:
    storage = settings.storage

    def kept(days: int | None) -> str:
        return "until you prune them" if days is None else f"for {days} days"

    lines = [
        f"The ledger is at {settings.ledger}.",
        f"Every request: times, tokens, cost, tags, errors and grades, {kept(storage.keep_figures_days)}.",
    ]
    if storage.text:
        redaction = "after redaction" if storage.redact else "with nothing redacted"
        days = min(filter(None, (storage.keep_text_days, storage.keep_figures_days)), default=None)
        lines.append(f"Sampled requests: prompts, expected answers and answers, {redaction}, {kept(days)}.")
    else:
        lines.append("No prompt or answer is stored, so `grade` and `label` have nothing to read.")
    return [*lines, "Keys and header values are never stored."]
