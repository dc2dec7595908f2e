"""Faults that can be switched on a running emulator, and the call that switches them."""

import http.client
import json
from urllib.parse import urlsplit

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
    url = urlsplit(base_url)
    connection = http.client.HTTPConnection(url.hostname or "", url.port, timeout=30)
    try:
        headers = {"content-type": "application/json"}
        connection.request("POST", url.path.rstrip("/") + FAULTS_PATH, json.dumps(changes), headers)
        response = connection.getresponse()
        body = response.read()
    except (OSError, http.client.HTTPException) as error:
        raise BreakevenError(f"No emulator answers at {base_url} ({error}). Is it running?") from None
    finally:
        connection.close()
    if not response.getheader(EMULATED.decode()):
        raise InputError(f"{base_url} is not an emulated endpoint, so it has no built-in faults.")
    if response.status != 200:
        raise InputError(json.loads(body)["error"]["message"])
