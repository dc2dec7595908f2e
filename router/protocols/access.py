"""What any HTTP client needs to reach an endpoint: headers, query, trusted authorities and proxy."""

import ssl
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import httpx

from models.errors import InputError
from router.privacy.keys import HIDDEN, KEY_IN_MESSAGE, SHORTEST_SECRET, hide_keys
from router.settings.endpoint import Endpoint
from router.settings.settings import Settings


class Access:
    """One endpoint's credentials, trusted certificates and proxy, resolved from the settings."""

    def __init__(self, settings: Settings, name: str) -> None:
        """Raises InputError where the key or the certificate file is missing."""
        endpoint = settings.endpoints[name]
        self.query = {key: value.get_secret_value() for key, value in endpoint.query.items()}
        self.headers = {key: value.get_secret_value() for key, value in endpoint.headers.items()}
        keys = {}
        if endpoint.api_key_env is not None:
            key = required_key(settings, endpoint.api_key_env, f"endpoints.{name}.api_key_env")
            bearer = endpoint.api_key_header == "authorization"
            keys[endpoint.api_key_header] = f"Bearer {key}" if bearer else key
            # Anthropic takes either header, and some gateways in front of it take only its older one.
            if bearer and endpoint.is_anthropic:
                keys["x-api-key"] = key
        self.headers |= keys
        self.key_headers = [header.encode() for header in keys]
        self._secrets = settings.scrubber().secrets
        self.proxy = _proxy(endpoint)
        try:
            self.ssl_context = _trusting(endpoint.ca_file) if endpoint.ca_file else _public_authorities()
        except OSError as error:
            place = f"{settings.path}: endpoints.{name}.ca_file"
            raise InputError(f"{place}: {error.strerror}. Name a file of PEM certificates.") from None

    def scrub(self, message: str, other_secrets: Iterable[str] = ()) -> str:
        """Hide secrets in a message, since servers quote a wrong key in their errors."""
        others = (bare for each in other_secrets if len(bare := each.rpartition(" ")[2]) >= SHORTEST_SECRET)
        return KEY_IN_MESSAGE.sub(HIDDEN, hide_keys(message, (*self._secrets, *others)))


def required_key(settings: Settings, variable: str, place: str) -> str:
    """Read a key from the environment or `.env`, or raise InputError naming `place`."""
    key = settings.secret(variable)
    if key is None:
        raise InputError(
            f"{settings.path}: {place} names {variable}, which is not set. "
            f"Export it, or write {variable}=... in {settings.path.with_name('.env')}."
        )
    if not (key.isascii() and key.isprintable()):
        raise InputError(f"{variable} holds a line break or a character that no key has. Copy the key again.")
    return key


def _trusting(ca_file: Path) -> ssl.SSLContext:
    context = httpx.create_ssl_context()
    context.load_verify_locations(ca_file)
    return context


@cache
def _public_authorities() -> ssl.SSLContext:
    return httpx.create_ssl_context()


def _proxy(endpoint: Endpoint) -> str | None:
    if endpoint.proxy is not None:
        return endpoint.proxy.get_secret_value()
    url = urlsplit(endpoint.base_url or "")
    address = getproxies().get(url.scheme)
    if not address or url.hostname in ("localhost", "127.0.0.1", "::1") or proxy_bypass(url.netloc):
        return None
    return address if "://" in address else f"http://{address}"
