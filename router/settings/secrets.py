"""Find the secrets in a config, and keep them out of the copy of it that the ledger stores."""

from collections.abc import Iterator
from hashlib import blake2b
from typing import Any
from urllib.parse import unquote, urlsplit

from router.privacy.keys import CREDENTIAL_NAME, HIDDEN, looks_like_key
from router.privacy.scrubber import Scrubber
from router.settings.endpoint import Endpoint

STORE_KEY_VARIABLES = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")

_LONGEST_WORD = 12
_NAMES_IN_CHECKS = ("kind", "name", "endpoint")


def written_secrets(endpoint: Endpoint) -> Iterator[str]:
    """Yield the secrets that an endpoint's own table holds: in headers, query, proxy address and body."""
    for name, value in (*endpoint.headers.items(), *endpoint.query.items()):
        word = value.get_secret_value().rpartition(" ")[2]
        is_setting = "version" in name or "beta" in name or (word.isalpha() and len(word) < _LONGEST_WORD)
        if CREDENTIAL_NAME.search(name) or not is_setting:
            yield word
    if endpoint.proxy and (password := urlsplit(endpoint.proxy.get_secret_value()).password):
        yield unquote(password)
    yield from _keys_in(endpoint.body)


def _keys_in(value: Any, name: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        for key, each in value.items():
            yield from _keys_in(each, name if CREDENTIAL_NAME.search(name) else key)
    elif isinstance(value, list):
        for each in value:
            yield from _keys_in(each, name)
    elif isinstance(value, str) and CREDENTIAL_NAME.search(name):
        yield value.rpartition(" ")[2]


def hide_body(body: dict[str, Any]) -> dict[str, Any]:
    """Hide every string in an endpoint's `body`. Hiding it a second time changes nothing."""
    return {key: HIDDEN if isinstance(value, str) else _digested(value) for key, value in body.items()}


def _digested(value: Any) -> Any:
    """Replace strings by short digests, so that a change of a nested setting can still be noticed."""
    if isinstance(value, dict):
        return {key: _digested(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_digested(each) for each in value]
    if not isinstance(value, str) or value.startswith("<hidden"):
        return value
    return f"<hidden:{blake2b(value.encode(), digest_size=3).hexdigest()}>"


def hide_secrets(document: dict[str, Any], scrubber: Scrubber) -> None:
    """Hide, in place, whatever a dumped config holds that may be a key or a user's text."""
    for endpoint in document.get("endpoints", {}).values():
        for table in endpoint.keys() & {"headers", "query"}:
            endpoint[table] = dict.fromkeys(map(scrubber.name, endpoint[table]), HIDDEN)
        if "body" in endpoint:
            endpoint["body"] = scrubber.document(hide_body(endpoint["body"]))
    for experiment in document.get("experiments", {}).values():
        headers = experiment.get("match", {}).get("headers", {})
        for name, value in headers.items():
            headers[name] = HIDDEN if CREDENTIAL_NAME.search(name) else scrubber.message(value)
        for check in experiment.get("checks", ()):
            if command := check.get("command"):
                check["command"] = [command[0], *map(_argument, command, command[1:])]
            check |= {key: scrubber.document(check[key]) for key in check.keys() - _NAMES_IN_CHECKS}
    if patterns := document.get("storage", {}).get("redact"):
        # A pattern may itself be what must not be stored, such as a customer's name.
        document["storage"]["redact"] = [HIDDEN] * len(patterns)


def _argument(previous: str, word: str) -> str:
    flag = previous if previous.startswith("-") else word.rpartition("=")[0]
    return HIDDEN if CREDENTIAL_NAME.search(flag) or (looks_like_key(word) and "." not in word) else word
