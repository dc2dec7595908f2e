"""Read the model and the kind of token from the name of a billing meter, and a quantity from its unit."""

import re
from functools import lru_cache
from typing import NamedTuple

_INPUT = {"input", "inputs", "inp", "inpt", "prompt"}
_OUTPUT = {"output", "outputs", "outp", "outpt", "opt", "out", "completion", "response"}
_CACHE = {"cache", "cached", "cchd", "cd"}
_WRITE = {"write", "writes", "wr", "creation"}
_TIERS = {"batch": "batch", "flex": "flex", "priority": "priority", "pp": "priority"}
_SCOPES = {
    "glbl",
    "gl",
    "global",
    "regional",
    "regnl",
    "rgnl",
    "dz",
    "dzone",
    "datazone",
    "longco",
    "shortco",
}
_ENDS_A_MODEL = {*_INPUT, *_OUTPUT, *_CACHE, *_TIERS, *_SCOPES, "tokens", "token"}
_CAMEL_CASE = re.compile(r"(?<=[a-z])(?=[A-Z][a-z])")
_UNIT = re.compile(r"(\d[\d,]*)?[ _]*(k|m|thousand|million)?(?![a-z])")
_SCALES = {"k": 1e3, "thousand": 1e3, "m": 1e6, "million": 1e6}


class Meter(NamedTuple):
    model: str | None
    """The start of the meter's name, as the export spells it."""
    counts: str
    """`input`, `cached`, `write`, `write_1h` or `output`."""
    tier: str | None


@lru_cache(4096)
def token_meter(name: str) -> Meter | None:
    """Read a meter such as "gpt 4.1 cached Inp glbl Tokens". Return None if it does not count tokens."""
    words = set(re.findall(r"[a-z]+", _CAMEL_CASE.sub(" ", name.replace("1h", " ")).lower()))
    # The names of cache meters also say "input", so they are tested first.
    if words & _CACHE:
        counts = ("write_1h" if "1h" in name.lower() else "write") if words & _WRITE else "cached"
    elif words & (_OUTPUT | _INPUT | {"embedding"}):
        counts = "output" if words & _OUTPUT else "input"
    else:
        return None
    ends = (word.start() for word in re.finditer(r"[A-Za-z]+", name) if word[0].lower() in _ENDS_A_MODEL)
    model = name[: next(ends, 0)].strip(" -_,:")
    return Meter(model or None, counts, next((_TIERS[word] for word in _TIERS if word in words), None))


def token_count(quantity: float | None, unit: str | None) -> int | None:
    """Convert a quantity in a unit such as "1K", "1M tokens" or "1000_tokens" to tokens."""
    if quantity is None:
        return None
    found = _UNIT.match((unit or "").strip().lower())
    digits, scale = found.groups() if found else (None, None)
    return round(quantity * float((digits or "1").replace(",", "")) * _SCALES.get(scale or "", 1))
