"""Write a first config, with a comment on each key that deserves one."""

import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tomli_w

from models.catalogue.catalogue import load_catalogue
from models.errors import InputError
from models.serving.engine.replica import resolve
from router.files.disk import draft_beside
from router.files.small_files import read_text
from router.settings.load import load_settings
from router.settings.settings import Settings

_HEADER = "# Breakeven's config. Paths are relative to this file. After a change, run `breakeven check`.\n"
_COMMENT_COLUMN = 44
_FIRST_EXPERIMENT = re.compile(r"^(?:[ \t]*#.*\n)*[ \t]*\[[ \t]*experiments[ \t]*\.", re.MULTILINE)
"""The header of the first experiment, with the comments just above it."""
_GROUPS = {
    "endpoints": "An endpoint is a managed API, priced per token, or your server, which runs a deployment.",
    "deployments": "Deployments are what you might own. `breakeven fabric list` shows the systems.",
    "experiments": "The baseline serves every request. A sample also goes to the candidates, and is checked.",
}
_COMMENTS = {
    "ledger": "the folder that results are kept in",
    "api_key_env": "from the environment, or .env beside this file",
    "provider": "its list price; or give price = { input, output }",
    "price": "USD per million tokens",
    "deployment": "its cost is the fleet that your demand needs",
    "dtype": "the precision of the weights",
    "tp": "GPUs in one replica",
    "quality_from": "the same weights, so the same quality",
    "match": "requests for other models pass through, uncopied",
    "keep_text_days": "sampled prompts and answers are then deleted",
    "discount": "the share off the list price",
    "sample": "the share of requests that the candidates also get",
    "checks": "what an answer must pass",
    "slo": "the latency that you need",
    "demand": "used until the router has metered a week",
}


def write_config(path: Path, document: dict[str, Any], *, overwrite: bool = False) -> Settings:
    """Write `document` as TOML, leaving out None values. Nothing is written unless it would load."""
    text = config_text(document)
    path.parent.mkdir(parents=True, exist_ok=True)
    with draft_beside(path) as draft:
        _try_out(text, draft, path)
    try:
        with path.open("w" if overwrite else "x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        raise InputError(f"{path} exists. Name another file, or replace it with --force.") from None
    return load_settings(path)


def add_to_config(path: Path, tables: dict[str, Any], *, first: bool) -> Settings:
    """Add tables to a config without changing its text. With `first`, they go before its experiments."""
    text, added = read_text(path), "\n".join(_blocks(tables, commented=False))
    opening = _FIRST_EXPERIMENT.search(text) if first else None
    if first and opening is None:
        raise InputError(
            f"An experiment in {path} has no `match`, so it would take this one's requests too. Give it "
            'match = { models = ["NAME"] }, and run this again.'
        )
    at = opening.start() if opening else len(text)
    text = f"{text[:at].rstrip()}\n\n{added}" + (f"\n{text[at:]}" if opening else "")
    with draft_beside(path) as draft:
        _try_out(text, draft, path)
    target = path.resolve()
    with draft_beside(target) as draft:
        draft.write_text(text, encoding="utf-8", newline="\r\n" if b"\r\n" in target.read_bytes() else "\n")
        shutil.copymode(target, draft)
        draft.replace(target)
    return load_settings(path)


def _try_out(text: str, draft: Path, path: Path) -> None:
    draft.write_text(text, encoding="utf-8")
    try:
        _validate(load_settings(draft))
    except InputError as error:
        raise InputError(f"{str(error).replace(f'{draft}: ', '')}\n{path} was not written.") from None


def _validate(settings: Settings) -> None:
    catalogue = load_catalogue(settings.catalogue)
    for name, deployment in settings.deployments.items():
        resolve(deployment, catalogue, f"deployments.{name}")
    for endpoint in settings.endpoints.values():
        endpoint.resolved_price()


def config_text(document: dict[str, Any]) -> str:
    tables = {key: value for key, value in document.items() if isinstance(value, dict)}
    top = {key: value for key, value in document.items() if key not in tables}
    return "\n".join([_HEADER + _lines(top), *_blocks(tables, commented=True)])


def _blocks(tables: dict[str, Any], *, commented: bool) -> Iterator[str]:
    for key, table in tables.items():
        if key not in _GROUPS:
            yield f"[{_key(key)}]\n{_lines(table)}"
        elif table:
            named = (f"[{key}.{_key(name)}]\n{_lines(entry)}" for name, entry in table.items())
            yield f"# {_GROUPS[key]}\n" * commented + "\n".join(named)


def _lines(table: dict[str, Any]) -> str:
    lines = []
    for key, value in table.items():
        if value is not None:
            line = f"{_key(key)} = {_inline(value)}"
            lines.append(f"{line:<{_COMMENT_COLUMN - 2}}  # {_COMMENTS[key]}" if key in _COMMENTS else line)
    return "".join(f"{line}\n" for line in lines)


def _inline(value: Any) -> str:
    if isinstance(value, dict):
        pairs = ", ".join(f"{_key(key)} = {_inline(each)}" for key, each in value.items() if each is not None)
        return f"{{ {pairs} }}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_inline, value))}]"
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        value = int(value)
    if type(value) is int and value >= 10_000:
        return f"{value:_}"
    return tomli_w.dumps({"value": value}).removeprefix("value = ").removesuffix("\n")


def _key(key: str) -> str:
    return key if re.fullmatch(r"[A-Za-z0-9_-]+", key) else _inline(key)
