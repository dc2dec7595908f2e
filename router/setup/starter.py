"""Write a first config, with a comment on each key that deserves one."""

import re
from pathlib import Path
from typing import Any

import tomli_w

from models.catalogue.catalogue import load_catalogue
from models.errors import InputError
from models.serving.engine.replica import resolve
from router.files.disk import draft_beside
from router.settings.load import load_settings
from router.settings.settings import Settings

_HEADER = "# Breakeven's config. Paths are relative to this file. After a change, run `breakeven check`.\n"
_COMMENT_COLUMN = 44
_GROUPS = {
    "endpoints": "Endpoints are OpenAI-compatible servers: priced per token, or running a deployment.",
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
    "baseline": 'takes all models; or add match = { models = ["NAME"] }',
    "sample": "the share of conversations that every arm answers",
    "checks": "what an answer must pass",
    "slo": "the latency that you need",
    "demand": "without this, observed traffic is used",
}


def write_config(path: Path, document: dict[str, Any], *, overwrite: bool = False) -> Settings:
    """Write `document` as TOML, leaving out None values. Nothing is written unless it would load."""
    text = config_text(document)
    path.parent.mkdir(parents=True, exist_ok=True)
    with draft_beside(path) as draft:
        draft.write_text(text, encoding="utf-8")
        try:
            _validate(load_settings(draft))
        except InputError as error:
            raise InputError(f"{str(error).replace(f'{draft}: ', '')}\n{path} was not written.") from None
    try:
        with path.open("w" if overwrite else "x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        raise InputError(f"{path} exists. Name another file, or replace it with --force.") from None
    return load_settings(path)


def _validate(settings: Settings) -> None:
    catalogue = load_catalogue(settings.catalogue)
    for name, deployment in settings.deployments.items():
        resolve(deployment, catalogue, f"deployments.{name}")
    for endpoint in settings.endpoints.values():
        endpoint.resolved_price()


def config_text(document: dict[str, Any]) -> str:
    tables = {key: value for key, value in document.items() if isinstance(value, dict)}
    blocks = [_HEADER + _lines({key: value for key, value in document.items() if key not in tables})]
    for key, table in tables.items():
        if key not in _GROUPS:
            blocks.append(f"[{_key(key)}]\n{_lines(table)}")
        elif table:
            named = (f"[{key}.{_key(name)}]\n{_lines(entry)}" for name, entry in table.items())
            blocks.append(f"# {_GROUPS[key]}\n" + "\n".join(named))
    return "\n".join(blocks)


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
