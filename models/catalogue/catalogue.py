"""The catalogue of models and hardware: the shipped entries, with the user's changes applied."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import TypeVar

from models.catalogue.architecture import Architecture, family_of
from models.catalogue.hardware import Fabric, Gpu, Network, System
from models.catalogue.overrides import CatalogueOverrides
from models.catalogue.shipped import shipped_entries
from models.errors import InputError, suggest

Entry = TypeVar("Entry")


@dataclass(frozen=True)
class Catalogue:
    gpus: Mapping[str, Gpu]
    fabrics: Mapping[str, Fabric]
    networks: Mapping[str, Network]
    systems: Mapping[str, System]
    models: Mapping[str, Architecture]

    def shaped_like(self, model: str) -> str | None:
        """Return the entry with this name or, failing that, a tune or quantisation of the same model."""
        family = family_of(model)
        exact = [name for name in self.models if name.lower() == model.lower()]
        return next(iter(exact or [name for name in self.models if family_of(name) == family]), None)

    def architecture(self, model: str, place: str) -> Architecture:
        return look_up(
            self.models, model if model in self.models else self.shaped_like(model) or model, place
        )


def load_catalogue(overrides: CatalogueOverrides | None = None) -> Catalogue:
    shipped, own = _shipped(), overrides or CatalogueOverrides()
    catalogue = Catalogue(
        shipped.gpus | own.gpus,
        shipped.fabrics | own.fabrics,
        shipped.networks | own.networks,
        shipped.systems | own.systems,
        shipped.models | own.models,
    )
    for name, system in own.systems.items():
        place = f"catalogue.systems.{name}"
        look_up(catalogue.gpus, system.gpu, f"{place}.gpu")
        look_up(catalogue.fabrics, system.fabric, f"{place}.fabric")
        look_up(catalogue.networks, system.network, f"{place}.network")
        if look_up(catalogue.fabrics, system.pcie, f"{place}.pcie").kind != "pcie":
            raise InputError(f"{place}.pcie = {system.pcie!r} is not a PCIe bus. Use pcie4 or pcie5.")
    return catalogue


def look_up(entries: Mapping[str, Entry], name: str, place: str) -> Entry:
    """Find an entry, ignoring letter case. `place` is the key or flag to name if there is none."""
    if name in entries:
        return entries[name]
    for known, entry in entries.items():
        if known.lower() == name.lower():
            return entry
    raise InputError(
        f"{place} = {name!r} is not in the catalogue. {suggest(name, entries)} "
        "Others can be added under [catalogue] in the config."
    )


@cache
def _shipped() -> CatalogueOverrides:
    return CatalogueOverrides.model_construct(
        gpus={name: Gpu(**entry) for name, entry in shipped_entries("gpus").items()},
        fabrics={name: Fabric(**entry) for name, entry in shipped_entries("fabrics").items()},
        networks={name: Network(**entry) for name, entry in shipped_entries("networks").items()},
        systems={name: System(**entry) for name, entry in shipped_entries("systems").items()},
        models={name: Architecture(**entry) for name, entry in shipped_entries("models").items()},
    )
