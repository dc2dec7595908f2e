"""Tell when two names mean the same managed model."""

import re

_BUILD = re.compile(r"[-@](\d{4}-?\d{2}-?\d{2}|latest)$")
_FINE_TUNE = re.compile(r"^ft:([^:]+):.*|^(.+?)\.ft-.*")
_BEDROCK_VERSION = re.compile(r"-v\d+(:\d+)?$|-\d+:\d+$")
_BEDROCK_ROUTE = re.compile(r"^(arn:aws.*/)?((us|us-gov|eu|apac|au|jp|ca|global|regional)\.)?")


def undated(name: str) -> str:
    """Return the model that a dated build belongs to: `gpt-4.1` for `gpt-4.1-2025-04-14`."""
    return _BUILD.sub("", name.lower())


def base_model(name: str) -> str:
    """Return what a fine-tune was made from: `gpt-4.1` for `ft:gpt-4.1:acme::x` or `gpt-4.1.ft-x`."""
    found = _FINE_TUNE.match(name)
    return found[1] or found[2] if found else name


def bedrock_model(name: str) -> str:
    """Return the model that a Bedrock id names, without its region, build and version."""
    return undated(_BEDROCK_VERSION.sub("", _BEDROCK_ROUTE.sub("", name.lower())))
