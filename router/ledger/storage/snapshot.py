"""Take a consistent snapshot of a ledger that others are writing, sealing, compacting and pruning.

Segments are hard-linked and journals copied into the workspace, so nothing changes or vanishes under a
query, and nobody waits for a reader.
"""

import hashlib
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from models.errors import BreakevenError
from router.files.disk import draft_beside, is_held, make_private_folder
from router.ledger.schema.columns import TABLES
from router.ledger.storage.batches import Batches, count, union, without
from router.ledger.storage.journal_files import intact_lines, list_journals
from router.ledger.storage.location import Location
from router.ledger.storage.relations import LedgerFile
from router.ledger.storage.segments import Footer, is_intact, list_segments, read_footers, table_and_day
from router.ledger.storage.workspace import Workspace

_TRIES = 50
_INDEX = "segments.json"


class _Checked(msgspec.Struct, frozen=True, array_like=True):
    size_bytes: int
    modified_ns: int
    footer: Footer


@dataclass
class Snapshot:
    segments: dict[str, list[LedgerFile]] = field(default_factory=lambda: {table: [] for table in TABLES})
    journals: dict[str, list[LedgerFile]] = field(default_factory=lambda: {table: [] for table in TABLES})
    replaced: list[str] = field(default_factory=list)
    """Segments whose rows are all read from other files."""
    damaged: list[str] = field(default_factory=list)
    """Segments that fail their checksum, and are skipped."""

    @property
    def is_empty(self) -> bool:
        files = (file for kind in (self.segments, self.journals) for each in kind.values() for file in each)
        return not self.damaged and not any(file.size_bytes for file in files)


def take_snapshot(location: Location, workspace: Workspace, *, with_journals: bool = True) -> Snapshot:
    journals, paths = _pin_everything(location, workspace.folder, with_journals)
    checked = _check_segments(location, workspace, paths)
    snapshot = Snapshot(damaged=sorted(paths.keys() - checked.keys()))
    for journal in journals:
        snapshot.journals[journal.table].append(journal)
    partitions = defaultdict(list)
    for name in sorted(checked, key=lambda name: (-count(checked[name].footer.batches), name)):
        partitions[table_and_day(name)].append(name)
    for (table, _), names in sorted(partitions.items()):
        # A journal counts until it is deleted: its sealing may have stopped between two days' segments.
        taken = union(journal.batches for journal in snapshot.journals[table])
        for name in names:
            if own := without(checked[name].footer.batches, taken):
                snapshot.segments[table].append(_segment(name, paths[name], checked[name], own))
                taken = union([taken, own])
            else:
                snapshot.replaced.append(name)
    return snapshot


def copy_journal(source: Path, folder: Path, *, finished: bool = False) -> LedgerFile:
    """Copy the whole rows that a journal holds now into `folder`. A `finished` one is copied only if torn."""
    table, batch, content = source.parent.name, int(source.stem), source.read_bytes()
    if not content.endswith(b"\n") and is_held(source):
        content = content[: content.rfind(b"\n") + 1]  # The rest is being written.
    content, torn_lines = intact_lines(content)
    path = folder / table / source.name
    try:
        if finished and not torn_lines:
            path = source
        else:
            make_private_folder(path.parent)
            path.write_bytes(content)
    except OSError:
        # Every disk is full, so the journal is not growing either. DuckDB skips its torn lines.
        path.unlink(missing_ok=True)
        path = source
    return LedgerFile(
        table, f"{table}/{source.name}", len(content), path, ((batch, batch),), torn_lines=torn_lines
    )


def require_intact(location: Location, segments: list[LedgerFile]) -> None:
    """Check the segments' checksums again, since a failing disk changes content without changing times."""
    for segment in segments:
        if not is_intact(segment.stored_name, segment.path):
            with suppress(OSError):
                (location.cache / _INDEX).unlink()
            raise BreakevenError(
                f"The ledger's segment segments/{segment.stored_name} is damaged. Try again to skip it."
            )


def _pin_everything(
    location: Location, folder: Path, with_journals: bool
) -> tuple[list[LedgerFile], dict[str, Path]]:
    # Rows move from journals to the outbox to segments, and appear in the next place before they leave the
    # last. Looking in that order misses none. If a file leaves meanwhile, look again.
    paths: dict[str, Path] = {}
    for _ in range(_TRIES):
        with suppress(FileNotFoundError):
            sources = list_journals(location) if with_journals else []
            journals = [copy_journal(source, folder) for source in sources]
            listed = _sources(location)
            paths = {name: paths.get(name) or _pin(source, folder) for name, source in listed.items()}
            if listed.keys() == _sources(location).keys():
                return journals, paths
    raise BreakevenError(f"The ledger at {location} keeps changing while it is opened. Try again.")


def _sources(location: Location) -> dict[str, Path]:
    return {
        name: root / name for root in (location.outbox, location.segments) for name in list_segments(root)
    }


def _pin(source: Path, folder: Path) -> Path:
    link = folder / "_".join(source.parts[-3:])
    link.unlink(missing_ok=True)
    try:
        link.hardlink_to(source)
    except OSError:
        source.stat()  # If it is still there, this ledger is read-only or its file system has no links.
        return source
    return link


def _check_segments(location: Location, workspace: Workspace, paths: dict[str, Path]) -> dict[str, _Checked]:
    """Return the intact segments. Each is checked once, and again whenever its size or time changes."""
    index = location.cache / _INDEX
    try:
        known = msgspec.json.decode(index.read_bytes(), type=dict[str, _Checked])
    except (OSError, ValueError):
        known = {}
    checked, fresh = {}, {}
    for name, path in paths.items():
        with suppress(OSError):
            status = path.stat()
            stamp = (status.st_size, status.st_mtime_ns)
            if name in known and (known[name].size_bytes, known[name].modified_ns) == stamp:
                checked[name] = known[name]
            elif is_intact(name, path):
                fresh[name] = stamp
    footers = read_footers(workspace.connection, [paths[name] for name in fresh])
    checked |= {name: _Checked(*stamp, footers[paths[name]]) for name, stamp in fresh.items()}
    if checked != known and workspace.is_in_ledger:
        with suppress(OSError), draft_beside(make_private_folder(location.cache) / index.name) as draft:
            draft.write_bytes(msgspec.json.encode(checked))
            draft.replace(index)
    return checked


def _segment(name: str, path: Path, checked: _Checked, own: Batches) -> LedgerFile:
    table, day = table_and_day(name)
    footer = checked.footer
    overlapped = own != footer.batches
    if overlapped:
        name += "#" + hashlib.sha256(repr(own).encode()).hexdigest()[:8]
    return LedgerFile(
        table, name, checked.size_bytes, path, own, day, footer.columns, overlapped, footer.torn_lines
    )
