"""Merge a day's small segments. The merged segment is in place before those that it replaces are deleted.

A segment is only deleted in favour of segments that readers prefer to it (more batches, or as many and an
earlier name). So two machines that compact one store at once can never delete each other's last copy.
"""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime

from router.ledger.storage.batches import count
from router.ledger.storage.location import Location
from router.ledger.storage.mirror import forget_deleted
from router.ledger.storage.relations import LedgerFile
from router.ledger.storage.segments import origin_of
from router.ledger.storage.snapshot import Snapshot
from router.ledger.upkeep.lock import UpkeepLock, open_upkeep_lock

TARGET_BYTES = 256 * 2**20
FAN_IN = 8
"""While a day is being written, this many segments of one rank are merged, so rows are seldom rewritten."""
SETTLED_AFTER_S = 3600
_ROUNDS = 3

Group = list[LedgerFile]


@dataclass(frozen=True)
class Compaction:
    """What one `ledger compact` did."""

    journals_sealed: int
    segments_before: int
    segments_after: int
    bytes_before: int
    bytes_after: int
    damaged: list[str]


def compact_ledger(location: Location, progress: Callable[[int, int], None] = lambda *_: None) -> Compaction:
    """Merge all that can be merged, whichever machine wrote it. `progress` gets merges done and planned."""
    with open_upkeep_lock(location) as lock:
        journals = lock.seal()
        before = after = lock.snapshot(refresh=True)
        # A further round tidies up after another machine that compacted the same segments meanwhile.
        for _ in range(_ROUNDS):
            groups = [group for day in _days(after) for group in _whole_day_groups(day)]
            if not groups and not after.replaced:
                break
            lock.delete(after.replaced)
            for done, group in enumerate(groups, start=1):
                lock.rewrite(group)
                progress(done, len(groups))
            after = lock.snapshot(refresh=True)
    old, new = ([file.size_bytes for day in _days(each) for file in day] for each in (before, after))
    return Compaction(journals, len(old) + len(before.replaced), len(new), sum(old), sum(new), after.damaged)


def compact_when_due(lock: UpkeepLock) -> None:
    """Merge the segments that are due, after sealing. In a store, each machine merges only its own."""
    snapshot = lock.snapshot()
    if lock.store and (snapshot.replaced or _due_groups(lock, snapshot)):
        forget_deleted(lock.location, lock.store)
        snapshot = lock.snapshot()
    lock.delete(snapshot.replaced)
    for group in _due_groups(lock, snapshot):
        lock.rewrite(group)


def _days(snapshot: Snapshot) -> list[Group]:
    days = defaultdict(list)
    for files in snapshot.segments.values():
        for file in files:
            days[file.table, file.day].append(file)
    return list(days.values())


def _due_groups(lock: UpkeepLock, snapshot: Snapshot) -> list[Group]:
    own = f"/{origin_of(lock.location)}-" if lock.store else ""
    groups: list[Group] = []
    for day in _days(snapshot):
        files = [file for file in day if own in file.name and not file.overlapped]
        if len(files) > 1:
            groups.extend(_packed(files) if _is_settled(files) else _full_ranks(files))
    return groups


def _is_settled(files: Group) -> bool:
    """Tell whether these segments are of a past day that is no longer being written to."""
    is_past = str(files[0].day) < datetime.now(UTC).date().isoformat()
    return is_past and time.time() - max(file.path.stat().st_mtime for file in files) > SETTLED_AFTER_S


def _full_ranks(files: Group) -> list[Group]:
    """Group segments of similar batch counts, wherever there are at least FAN_IN of them."""
    ranks = defaultdict(list)
    for file in files:
        ranks[int(math.log(count(file.batches) + 0.5, FAN_IN))].append(file)
    return [group for rank in ranks.values() if len(rank) >= FAN_IN for group in _packed(rank)]


def _whole_day_groups(files: Group) -> Iterator[Group]:
    # An overlapped segment shares rows with another, so only a merge of the whole day surely replaces it.
    return iter([files]) if any(file.overlapped for file in files) else _packed(files)


def _packed(files: Group) -> Iterator[Group]:
    """Pack small segments into groups of at most TARGET_BYTES."""
    groups: list[Group] = [[]]
    size_bytes = 0
    for file in sorted(files, key=lambda file: file.batches):
        if file.size_bytes > TARGET_BYTES / 2:
            continue
        if size_bytes + file.size_bytes > TARGET_BYTES:
            groups.append([])
            size_bytes = 0
        groups[-1].append(file)
        size_bytes += file.size_bytes
    return (group for group in groups if len(group) > 1)
