"""Shortlist open models by what the traffic needs. Quality is no part of it: only an experiment can tell."""

import datetime
import math
from collections.abc import Iterator
from typing import Literal

from models.catalogue.architecture import Architecture
from models.catalogue.catalogue import Catalogue
from models.economics.prices.price_list import hosted_prices
from models.errors import InputError
from models.frozen import Frozen

Need = Literal["tools", "images"]
SIZE_CLASSES = (40e9, 200e9, math.inf)
"""The most parameters of a small, a medium and a large model."""


class ModelNeeds(Frozen):
    context_tokens: int
    """The longest prompt and answer that a model must hold."""
    capabilities: tuple[Need, ...] = ()

    @property
    def in_words(self) -> str:
        return " and ".join([f"{self.context_tokens:,} tokens of context", *self.capabilities])


def lacking(model: Architecture, needs: ModelNeeds, *, unless_known: bool) -> Iterator[str]:
    """Name each need that the model does not meet. With `unless_known`, one that is unknown counts too."""
    holds = model.context_tokens and model.context_tokens >= needs.context_tokens
    abilities = {"tools": model.takes_tools, "images": model.takes_images}
    met = {f"{needs.context_tokens:,} tokens of context": holds} | {
        each: abilities[each] for each in needs.capabilities
    }
    return (need for need, is_met in met.items() if not is_met and (unless_known or is_met is not None))


def shortlist(catalogue: Catalogue, needs: ModelNeeds, today: datetime.date) -> list[str]:
    """Pick one able model of each size: the one that most hosts sell, since a host can test it today."""
    able = {
        name: model
        for name, model in catalogue.models.items()
        if model.released_dtype != "unknown" and not any(lacking(model, needs, unless_known=True))
    }
    if not able:
        raise InputError(f"No model in the catalogue has {needs.in_words}. Name one with --model.")
    chosen: dict[float, str] = {}
    for name in sorted(able, key=lambda name: _preference(name, able[name], today)):
        chosen.setdefault(next(most for most in SIZE_CLASSES if able[name].total_params <= most), name)
    return [chosen[most] for most in sorted(chosen)]


def _preference(name: str, model: Architecture, today: datetime.date) -> tuple[bool, int, float]:
    """Few measurements back the capacity of sparse or linear attention, so such a model comes last."""
    unbacked = bool(model.index_top_k) or any(group.state_bytes for group in model.groups)
    return unbacked, -len(hosted_prices(name, today)), -model.total_params
