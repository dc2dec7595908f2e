"""How many ranks and nodes ran a test. People cut rank lists short, so the rest of the log has a say."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from models.catalogue.hardware import MAX_SERVER_GPUS
from models.fabric.readers.nccl_run import NodesFrom

_NODES_IN_NAME = re.compile(r"(?<![a-z\d])(\d{1,4})-?nodes?(?![a-z\d])", re.IGNORECASE)


class Rank(NamedTuple):
    group: int
    host: str
    device: int
    address: str
    gpu_name: str


class Shape(NamedTuple):
    ranks: int | None
    nodes: int | None = None
    nodes_from: NodesFrom | None = None


def shape_of(listed: Mapping[int, Rank], by_table: int | None, by_info: Shape | None, name: str) -> Shape:
    """The ranks and nodes of one communicator. `by_table` is the rank count that the rows imply."""
    if listed and len(listed) > max(listed):
        group = [rank for rank in listed.values() if rank.group == listed[0].group]
        if len(group) >= (by_table or 0):
            return Shape(len(group), len({rank.host for rank in group}), "rank list")
    if by_info and by_table in (None, by_info.ranks):
        return by_info
    ranks = max(by_table or 0, max(listed, default=-1) + 1)
    if not ranks:
        return Shape(None)
    fitting = [nodes for nodes in _even_splits(ranks) if _fits(listed, ranks // nodes)]
    if len(fitting) == 1:
        return Shape(ranks, fitting[0], "remaining ranks")
    named = _NODES_IN_NAME.search(name)
    return Shape(ranks, int(named[1]), "file name") if named and int(named[1]) in fitting else Shape(ranks)


def _even_splits(ranks: int) -> list[int]:
    return [ranks // gpus for gpus in range(1, MAX_SERVER_GPUS + 1) if ranks % gpus == 0]


def _fits(listed: Mapping[int, Rank], node_gpus: int) -> bool:
    """Whether the listed ranks fill one host after another, this many each."""
    places = {(number // node_gpus, rank.host) for number, rank in listed.items()}
    if not len(places) == len(dict(places)) == len({host for _, host in places}):
        return False
    # A launcher that binds each rank to its GPU makes every one device 0, which says nothing.
    numbered = any(rank.device for rank in listed.values())
    return not numbered or all(rank.device == number % node_gpus for number, rank in listed.items())
