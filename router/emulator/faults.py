"""Faults that can be switched on a running emulator, and the call that switches them."""

import httpx
from pydantic import Field

from models.errors import BreakevenError, InputError
from models.frozen import Frozen
from router.protocols.headers import EMULATED

FAULTS_PATH = "/emulator/faults"
"""The route below an endpoint's base URL. A POST changes only the faults that it names."""


class Faults(Frozen):
    stopped: bool = False
    """Streams break and requests get 503. Once this is cleared, the worker takes `restart_s` to return."""
    link_slowdown: float = Field(default=1, ge=1, le=1000)
    """Divides the bandwidth of the links and the NICs between the deployment's GPUs."""
    accuracy: float | None = Field(default=None, ge=0, le=1)
    """Replaces the configured accuracy, for every kind of task."""


def set_faults(base_url: str, **changes: float | bool | None) -> None:
    """Change an emulator's faults, as in `set_faults(url, stopped=True)`. The call blocks briefly."""
    try:
        response = httpx.post(base_url.rstrip("/") + FAULTS_PATH, json=changes, timeout=30, trust_env=False)
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise BreakevenError(f"No emulator answers at {base_url} ({error}). Is it running?") from None
    if EMULATED.decode() not in response.headers:
        raise InputError(f"{base_url} is not an emulated endpoint, so it has no built-in faults.")
    if response.status_code != 200:
        raise InputError(response.json()["error"]["message"])
