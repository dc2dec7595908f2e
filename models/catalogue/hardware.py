"""GPUs, the fabrics and networks that join them, and the systems that are sold."""

import re
from functools import lru_cache
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from models.frozen import Frozen

_QUOTE = re.compile(r"\s*(\d{1,3}(?:,\d{3})+|\d+(?:\.\d+)?)\s*([MGT])(b|bit|B|byte)(?:/s|ps)\s*(.*?)\s*")
_GIGA = {"M": 1e-3, "G": 1.0, "T": 1e3}
_DIRECTIONS = {"per direction": 1, "one way": 1, "each way": 1, "unidirectional": 1}
_DIRECTIONS |= {"bidirectional": 2, "both ways": 2}
_REMEDY = 'Write "450 GB/s per direction", "900 GB/s bidirectional" or "400 Gb/s".'


@lru_cache(maxsize=256)
def gbyte_s(quote: str) -> float:
    """Convert a quoted bandwidth to GB/s in one direction. Vendors often add both directions in a byte
    rate, so such a quote must say which it means."""
    found = _QUOTE.fullmatch(quote[:100])
    if not found:
        raise ValueError(f"{quote[:100]!r} is not a bandwidth with a unit. {_REMEDY}")
    number, prefix, unit, words = found.groups()
    in_bits = unit in ("b", "bit")
    directions = _DIRECTIONS.get(words.lower().replace("-", " ")) if words or not in_bits else 1
    if directions is None:
        raise ValueError(f"{quote!r} does not say whether it adds both directions. {_REMEDY}")
    value = float(number.replace(",", "")) * _GIGA[prefix] / (8 if in_bits else 1) / directions
    if not 1e-3 <= value <= 1e6:
        raise ValueError(f"{quote!r} is outside 1 MB/s to 1,000 TB/s. Check the number and the unit.")
    return value


def _per_direction(quote: object) -> str:
    return f"{gbyte_s(str(quote)):.6f}".rstrip("0").rstrip(".") + " GB/s per direction"


Bandwidth = Annotated[str, BeforeValidator(_per_direction)]


Family = Literal["ampere", "ada", "hopper", "hopper-hbm3e", "blackwell", "blackwell-rtx", "cdna3", "cdna4"]
FabricKind = Literal["pcie", "bridged", "mesh", "switched"]
MAX_SERVER_GPUS = 16
"""A node with more GPUs is a rack. It spans several hosts, and each host sees only its own tray."""


class Sourced(Frozen):
    source: str = "the config"
    """Where the figures come from."""
    date: str | None = None
    """When they held, such as "2026-05"."""


class DefaultFigure(Sourced):
    """A default figure for costing. A bare number is short for `{ value = ... }`."""

    value: NonNegativeFloat
    """In the unit that the key names."""
    ratio: PositiveFloat | None = None
    """Where no figure is published: the assumed ratio to the system `of`, which gave `value`."""
    of: str | None = None
    """The system that `ratio` refers to."""

    @model_validator(mode="before")
    @classmethod
    def _from_bare_number(cls, given: object) -> object:
        return {"value": given} if isinstance(given, int | float | str) else given


class Gpu(Sourced):
    family: Family
    """The GPU family whose fitted efficiencies apply. For a new GPU, choose the closest."""
    bf16_tflops: PositiveFloat
    """Dense 16-bit peak, without sparsity."""
    fp8_tflops: PositiveFloat | None = None
    """Dense 8-bit peak, if it has such units."""
    fp4_tflops: PositiveFloat | None = None
    """Dense 4-bit peak, if it has such units."""
    memory_gib: PositiveFloat
    """Memory that programs can see."""
    memory_gbyte_s: PositiveFloat
    """Peak memory bandwidth."""
    tdp_w: PositiveFloat
    """Power limit."""
    measured: bool = False
    """Whether serving measurements on this GPU back the model. Otherwise predictions are extrapolated."""
    preliminary: bool = False
    """Announced, with figures that may change."""


class Fabric(Sourced):
    """The interconnect that joins the GPUs inside a node."""

    kind: FabricKind
    """On a mesh each pair has its own links; on a switch any pair can use them all."""
    bandwidth: Bandwidth
    """One GPU's bandwidth over all its links: "450 GB/s per direction" or "900 GB/s bidirectional"."""
    domain: PositiveInt = 8
    """The most GPUs that it joins. Beyond them, traffic inside a node takes PCIe."""
    in_switch_reduction: bool = False
    """Whether the switch sums an all-reduce itself (NVLink SHARP)."""
    latency_us: PositiveFloat | None = None
    """The time of a small NCCL all-reduce over 8 GPUs. The default is fitted to fabrics of this kind."""
    measured: bool = False
    """Whether measured collectives back the model. Otherwise predictions are extrapolated."""
    preliminary: bool = False
    """Announced, with figures that may change."""

    @property
    def gbyte_s(self) -> float:
        return gbyte_s(self.bandwidth)


class Network(Sourced):
    """The network that joins nodes."""

    bandwidth: Bandwidth
    """The bandwidth of one port, such as "400 Gb/s"."""
    nics_per_gpu: PositiveFloat = 1
    """Ports for each GPU: 0.125 is one for a node of eight."""
    rdma: bool = True
    """Whether it bypasses the kernel's TCP stack."""
    efficiency: float = Field(default=0.85, gt=0, le=1)
    """The share of the port rate that a large collective reaches."""
    latency_us: PositiveFloat = 50
    """The time of a small all-reduce over two nodes."""
    rail_aligned: bool = True
    """Whether the same NIC of every node shares a leaf switch, which keeps rings off the spine."""
    oversubscription: float = Field(default=1, ge=1)
    """Leaf downlink over uplink bandwidth."""
    usd_per_port: DefaultFigure | None = None
    """The price of one port, with its share of switches, cables and optics."""
    preliminary: bool = False
    """Announced, with figures that may change."""

    @property
    def gbyte_s(self) -> float:
        return gbyte_s(self.bandwidth)


class System(Sourced):
    """A server, or a rack that is one scale-up domain. Either is called a node."""

    gpu: str
    """A GPU of the catalogue."""
    gpus_per_node: int = Field(default=8, ge=1, le=1024)
    """GPUs in the unit that is bought."""
    fabric: str
    """The scale-up fabric."""
    pcie: str = "pcie5"
    """The host's bus, which carries what the fabric does not reach."""
    network: str = "ethernet-100g"
    """The scale-out network."""
    purchase_usd: DefaultFigure | None = None
    """Price of one node. Unknown if absent."""
    rent_usd_per_gpu_hour: DefaultFigure | None = None
    """On-demand rent. Unknown if absent."""
    power_kw: DefaultFigure | None = None
    """Rated power of one node. Unknown if absent."""
    preliminary: bool = False
    """Announced, with figures that may change."""


def node_noun(gpus_per_node: int) -> str:
    return "rack" if gpus_per_node > MAX_SERVER_GPUS else "node"
