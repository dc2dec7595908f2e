"""Read the data files in configs/."""

import tomllib
from functools import cache
from importlib.resources import files
from typing import Any

Entries = dict[str, dict[str, Any]]


@cache
def shipped_table(folder: str, name: str) -> dict[str, Any]:
    return tomllib.loads((files("configs") / folder / f"{name}.toml").read_text(encoding="utf-8"))


@cache
def shipped_entries(section: str) -> Entries:
    """Return a section of the catalogue, with each `like` filled in and each assumed ratio worked out."""
    entries: Entries = {}
    for name, entry in shipped_table("catalogue", section).items():
        own = {key: _with_value(key, figure, entries) for key, figure in entry.items()}
        entries[name] = (entries[own.pop("like")] if "like" in own else {}) | own
    return entries


def _with_value(key: str, figure: Any, earlier: Entries) -> Any:
    if not (isinstance(figure, dict) and "ratio" in figure):
        return figure
    base = earlier[figure["of"]][key]
    source = f"assumed {figure['ratio']:g} x {figure['of']}: {figure['source']}"
    return figure | {
        "value": round(base["value"] * figure["ratio"], 2),
        "source": source,
        "date": base["date"],
    }
