"""What an input to a verdict was measured on, so that it can be held against what would be bought."""

from dataclasses import dataclass, field
from typing import Generic, Self, TypeVar

from models.economics.prices.price_list import same_weights
from models.evidence.scope import Scope
from models.provenance import Basis
from models.serving.deployment import Deployment

Value = TypeVar("Value")


@dataclass(frozen=True)
class ServedModel:
    """The weights that answer, and their precision, which is None where nobody has stated it."""

    weights: str
    dtype: str | None = None
    kv_dtype: str | None = None

    @classmethod
    def of(cls, deployment: Deployment) -> Self:
        return cls(deployment.model, deployment.dtype, deployment.kv_dtype)

    @property
    def precision(self) -> str:
        if self.dtype is None:
            return "an unknown precision"
        return self.dtype + (" with an fp8 KV cache" if self.kv_dtype == "fp8" else "")


@dataclass(frozen=True)
class Population:
    """The model and the traffic behind a figure."""

    model: ServedModel
    traffic: Scope = field(default_factory=Scope)
    """The part of the demand that it holds, which by default is all of it."""

    def has_weights_of(self, other: "Population") -> bool:
        return same_weights(self.model.weights, other.model.weights)

    def has_precision_of(self, other: "Population") -> bool:
        """Say whether both are known to run at one precision. An unknown one matches nothing."""
        mine, theirs = (each.model.precision.replace("fp16", "bf16") for each in (self, other))
        return self.model.dtype is not None and mine.replace("nvfp4", "fp4") == theirs.replace("nvfp4", "fp4")


@dataclass(frozen=True)
class Measured(Generic[Value]):
    """A figure, with how it is known and what it was measured on."""

    value: Value
    basis: Basis
    on: Population
