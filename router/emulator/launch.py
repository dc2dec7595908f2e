"""Run a config's emulated endpoints in a child process, for as long as a command needs them."""

import json
import pickle
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from models.errors import BreakevenError, InputError
from router.processes.child import start_child
from router.protocols.headers import EMULATED
from router.settings.endpoint import Endpoint
from router.settings.settings import Settings


@contextmanager
def emulated(settings: Settings) -> Iterator[Settings]:
    """Yields settings in which every emulated endpoint has a `base_url` that answers."""
    names = unserved(settings)
    if not names:
        yield settings
        return
    with start_child("router.emulator.child") as child:
        try:
            yield with_urls(settings, _hand_over(child, settings, names))
        finally:
            child.kill()


def unserved(settings: Settings) -> list[str]:
    """The emulated endpoints that no emulator is serving yet."""
    return [name for name, each in settings.endpoints.items() if each.emulate and not _is_served(each)]


def with_urls(settings: Settings, urls: dict[str, str]) -> Settings:
    located = {
        name: settings.endpoints[name].model_copy(update={"base_url": url}) for name, url in urls.items()
    }
    return settings.model_copy(update={"endpoints": settings.endpoints | located})


def _hand_over(child: subprocess.Popen[bytes], settings: Settings, names: list[str]) -> dict[str, str]:
    assert child.stdin and child.stdout
    with suppress(BrokenPipeError):
        pickle.dump((settings, names), child.stdin)
        child.stdin.flush()
    line = child.stdout.readline()
    if not line:
        raise BreakevenError("The emulator stopped while starting. Run `breakeven emulate` to see why.")
    report = json.loads(line)
    if "error" in report:
        raise (InputError if report["bad_input"] else BreakevenError)(report["error"])
    urls: dict[str, str] = report["urls"]
    return urls


def _is_served(endpoint: Endpoint) -> bool:
    if not (endpoint.base_url and endpoint.base_url.startswith("http://")):
        return False
    import httpx

    try:
        response = httpx.get(f"{endpoint.base_url}/models", timeout=10, trust_env=False)
    except (httpx.HTTPError, httpx.InvalidURL):
        return False
    return EMULATED.decode() in response.headers
