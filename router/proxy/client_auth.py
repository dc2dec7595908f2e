"""Decide which clients may use the router."""

import ipaddress
from hashlib import sha256

from router.protocols.access import required_key
from router.protocols.refusal import RefusalError
from router.settings.settings import Settings

PRIVATE_ENDINGS = ("localhost", "localdomain", "local", "internal")


class KeyRing:
    """A set of client keys, kept as digests so that the time of a comparison reveals nothing about them."""

    def __init__(self, settings: Settings, variable: str, place: str) -> None:
        keys = (key.strip() for key in required_key(settings, variable, place).split(","))
        self._digests = {sha256(key.encode()).digest() for key in keys if key}
        # A set finds a key by a hash with a secret seed, so this shortcut does not reveal a prefix either.
        self._admitted: set[bytes] = set()

    def admits(self, headers: dict[bytes, bytes]) -> bool:
        scheme, _, token = headers.get(b"authorization", b"").partition(b" ")
        presented = (
            token if scheme.lower() == b"bearer" else b"",
            headers.get(b"api-key"),
            headers.get(b"x-api-key"),
        )
        for key in filter(None, presented):
            if (bare := key.strip()) in self._admitted or sha256(bare).digest() in self._digests:
                self._admitted.add(bare)
                return True
        return False


class ClientAuth:
    def __init__(self, settings: Settings) -> None:
        variable = settings.server.client_keys_env
        self._keys = None if variable is None else KeyRing(settings, variable, "server.client_keys_env")

    def refusal(self, headers: dict[bytes, bytes]) -> RefusalError | None:
        """Return the error for a request that is not allowed, or None if it is."""
        if self._keys is None:
            if b"origin" in headers and _is_foreign_page(headers[b"origin"].decode("latin-1")):
                # Any web page can make a browser post to loopback, and so spend the baseline's key.
                return RefusalError(
                    403, "forbidden_origin", "a web page needs a key. Set server.client_keys_env."
                )
            if _is_public_name(headers.get(b"host", b"").decode("latin-1")):
                # With DNS rebinding, a page's own name resolves to loopback, and its reads carry no Origin.
                message = "a request to a public host name needs a key. Set server.client_keys_env."
                return RefusalError(403, "forbidden_host", message)
        elif not self._keys.admits(headers):
            return RefusalError(
                401, "invalid_api_key", "send one of the router's client keys as the API key."
            )
        return None


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _is_foreign_page(origin: str) -> bool:
    scheme, _, authority = origin.partition("://")
    return scheme in ("http", "https", "null") and not is_loopback(_host_in(authority))


def _is_public_name(authority: str) -> bool:
    """Say whether this is a public DNS name, as opposed to an IP address or a name on a private network."""
    _, dot, ending = _host_in(authority).rstrip(".").rpartition(".")
    return bool(dot) and not ending.isdigit() and ending.lower() not in PRIVATE_ENDINGS


def _host_in(authority: str) -> str:
    return authority[1:].partition("]")[0] if authority.startswith("[") else authority.partition(":")[0]
