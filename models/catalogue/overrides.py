"""`[catalogue]`: a user's additions to the catalogue, and changes to it."""

from typing import Any

from pydantic import ValidationInfo, field_validator

from models.catalogue.architecture import Architecture
from models.catalogue.hardware import Fabric, Gpu, Network, System
from models.catalogue.hugging_face import architecture_fields
from models.catalogue.shipped import Entries, shipped_entries
from models.errors import suggest
from models.frozen import Frozen


class CatalogueOverrides(Frozen):
    """An entry with a known name changes only the keys it gives. A new one may start `like = "NAME"`."""

    gpus: dict[str, Gpu] = {}
    """GPUs by name."""
    fabrics: dict[str, Fabric] = {}
    """Scale-up fabrics by name."""
    networks: dict[str, Network] = {}
    """Scale-out networks by name."""
    systems: dict[str, System] = {}
    """Servers and racks by name."""
    models: dict[str, Architecture] = {}
    """Models by name. `hf_config = "config.json"` takes the dimensions from a Hugging Face config."""

    @field_validator("*", mode="before")
    @classmethod
    def _complete(cls, given: object, info: ValidationInfo) -> object:
        if not isinstance(given, dict) or not given:
            return given
        known = dict(shipped_entries(str(info.field_name)))
        for name, entry in given.items():
            known[name] = _completed(name, entry, known) if isinstance(entry, dict) else entry
        return {name: known[name] for name in given}


def _completed(name: str, entry: dict[str, Any], known: Entries) -> dict[str, Any]:
    own = dict(entry)
    like, hf_config = own.pop("like", None), own.pop("hf_config", None)
    if hf_config is not None:
        if not isinstance(hf_config, dict):
            raise ValueError(f"{name}.hf_config must name a config.json that holds one JSON object.")
        try:
            return architecture_fields(hf_config) | own
        except ValueError as error:
            raise ValueError(f"{name}: {error}") from None
    if like is not None and not isinstance(known.get(str(like)), dict):
        raise ValueError(f"{name}.like = {like!r} is not in the catalogue. {suggest(str(like), known)}")
    base = known.get(like or name)
    if base is None:
        return own
    # Measurements of one GPU or fabric are no evidence for another that only resembles it.
    unbacked = {"measured": False} if like and "measured" in base else {}
    return _resized(base, own) | unbacked | {"source": f"the config, over {like or name}", "date": None} | own


def _resized(base: dict[str, Any], own: dict[str, Any]) -> dict[str, Any]:
    """Scale a system's price and power to another number of GPUs, as for a slice of a rack."""
    gpus, whole = own.get("gpus_per_node"), base.get("gpus_per_node", 8)
    if type(gpus) is not int or type(whole) is not int or gpus == whole or whole < 1:
        return base
    scaled = dict(base)
    for key in ("purchase_usd", "power_kw"):
        value = figure.get("value") if isinstance(figure := base.get(key), dict) else figure
        if isinstance(value, int | float):
            source = f"assumed {gpus}/{whole} of the whole system's"
            scaled[key] = {"value": value * gpus / whole, "source": source}
    return scaled
