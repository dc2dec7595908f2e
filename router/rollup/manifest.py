"""What the rollup holds: its parts, and the ledger's batches that went into them."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import duckdb
import msgspec

from router.files.disk import draft_beside, publish, visible_names
from router.ledger.reader import Ledger
from router.ledger.storage.batches import Batches, union, without
from router.ledger.storage.relations import LedgerFile
from router.rollup.fold import FOLDED_TABLES, fold_sql
from router.rollup.uniform_columns import Uniform

_FILE = "manifest.json"

# DuckDB's hash function may change between its versions.
_RECIPE = hashlib.sha256(
    (duckdb.__version__ + fold_sql({table: table for table in FOLDED_TABLES}, "true")).encode()
).hexdigest()

Partitions = dict[str, Batches]
"""The batches of each partition, keyed by TABLE/DAY."""


class Part(msgspec.Struct, frozen=True):
    """The calls of the tasks whose ids run from `first_id` up to the next part's."""

    first_id: str
    file: str
    size_bytes: int
    first_day: str | None
    last_day: str | None
    counts_in_use: tuple[str, ...]
    uniform: Uniform
    """The columns that the file leaves out, because every call has the same value."""

    def covers_any(self, days: set[str]) -> bool:
        return any((self.first_day or "9") <= day <= (self.last_day or "") for day in days)


class Manifest(msgspec.Struct, frozen=True):
    recipe: str = _RECIPE
    parts: tuple[Part, ...] = ()
    folded: Partitions = {}

    def unfolded(self, ledger: Ledger) -> list[LedgerFile]:
        """The sealed rows that are in no part yet."""
        return [
            replace(file, batches=new, overlapped=file.overlapped or new != file.batches)
            for table in FOLDED_TABLES
            for file in ledger.segments[table]
            if (new := without(file.batches, self.folded.get(f"{table}/{file.day}", ())))
        ]

    def lost_days(self, ledger: Ledger) -> set[str]:
        """Days from which folded rows have gone, by pruning or damage."""
        sealed = sealed_partitions(ledger)
        return {key.split("/")[1] for key, each in self.folded.items() if without(each, sealed.get(key, ()))}


def sealed_partitions(ledger: Ledger) -> Partitions:
    found = defaultdict(list)
    for table in FOLDED_TABLES:
        for file in ledger.segments[table]:
            found[f"{table}/{file.day}"].append(file.batches)
    return {key: union(batches) for key, batches in found.items()}


def read_manifest(folder: Path) -> Manifest:
    """Read the manifest. If the rollup is missing, damaged or outdated, return an empty one, so that it is
    rebuilt."""
    with suppress(OSError, ValueError):
        manifest = msgspec.json.decode((folder / _FILE).read_bytes(), type=Manifest)
        whole = all((folder / part.file).stat().st_size == part.size_bytes for part in manifest.parts)
        if manifest.recipe == _RECIPE and whole:
            return manifest
    return Manifest()


def write_manifest(folder: Path, manifest: Manifest) -> None:
    with draft_beside(folder / _FILE) as draft:
        draft.write_bytes(msgspec.json.encode(manifest))
        publish(draft, folder / _FILE)
    wanted = {Path(name).stem for name in (_FILE, *(part.file for part in manifest.parts))}
    for name in visible_names(folder):
        if not wanted.issuperset(stems_in(name)):
            (folder / name).unlink()


def summary_name(stems: Iterable[str], key: str) -> str:
    """Name a summary after the parts that it covers, so that it is deleted when any of them is."""
    return f"{'+'.join(stems)}.{key}"


def stems_in(name: str) -> list[str]:
    return Path(name).stem.split("+")
