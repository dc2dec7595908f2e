"""Keep a local folder in step with an object store, by uploading the outbox and downloading segments."""

import os
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from models.errors import BreakevenError
from router.files.disk import draft_beside, open_private, publish
from router.ledger.storage.location import Location
from router.ledger.storage.segments import delete_local_segments, is_intact, list_segments
from router.ledger.storage.store import Store, StoreUnreachableError

READER_PATIENCE_S = 5
_TRIES = 20

_last_failures: dict[str, tuple[float, str]] = {}
"""The last failure by folder, so that the dashboard does not wait for a dead store at every refresh."""


@dataclass(frozen=True)
class Refresh:
    """The result of trying to update the mirror."""

    store: Store | None = None
    """The store, if it has just answered."""
    failure: str | None = None
    warnings: tuple[str, ...] = ()


def upload_outbox(location: Location, store: Store) -> int:
    """Upload the outbox's segments. Names come from content, so one that is sent twice is stored once."""
    names = list_segments(location.outbox)
    if names:
        store.create()
    for name in names:
        store.upload(name, location.outbox / name)
        publish(location.outbox / name, location.segments / name)
        with suppress(OSError):
            (location.outbox / name).parent.rmdir()
    return len(names)


def refresh_mirror(location: Location, store: Store) -> None:
    """Download new segments, and only then delete those they replaced, so that readers miss nothing."""
    os.close(open_private(_stamp(location), os.O_WRONLY))
    mirrored = previous = set(list_segments(location.segments))
    if not store.exists() and not mirrored:
        return
    for _ in range(_TRIES):
        stored = set(store.sizes())
        # A listing comes in pages, so one made during a compaction can miss both the old and new segments.
        if previous <= stored and _download_missing(location, store, stored):
            delete_local_segments(location.segments, sorted(mirrored - stored))
            _stamp(location).write_bytes(b"complete")
            return
        previous, mirrored = stored, set(list_segments(location.segments))
    raise BreakevenError(f"The ledger at {location} keeps changing while it is mirrored. Try again.")


def forget_deleted(location: Location, store: Store) -> None:
    """Drop what other machines compacted or pruned. A folder that nobody reads downloads nothing."""
    if _stamp(location).exists():
        refresh_mirror(location, store)
    elif store.exists():
        kept = set(list_segments(location.segments))
        delete_local_segments(location.segments, sorted(kept - store.sizes().keys()))


def refresh_for_reading(location: Location, refresh_s: float) -> Refresh:
    """Update the mirror unless it is newer than `refresh_s`. An unreachable store gives a warning."""
    if not location.url:
        return Refresh()
    refreshed_at = _refreshed_at(location)
    if refreshed_at and 0 <= time.time() - refreshed_at < refresh_s:
        return Refresh()
    failed_at, failure = _last_failures.get(location.path, (0.0, ""))
    if time.time() - failed_at >= refresh_s:
        try:
            store = Store(location, patience_s=READER_PATIENCE_S)
            refresh_mirror(location, store)
        except StoreUnreachableError as error:
            failure = str(error)
            _last_failures[location.path] = (time.time(), failure)
        else:
            return Refresh(store)
    if not refreshed_at:
        return Refresh(None, failure, (f"{failure} Only this machine's rows are shown.",))
    when = f"{datetime.fromtimestamp(refreshed_at, UTC):%Y-%m-%d %H:%M} UTC"
    return Refresh(None, failure, (f"{failure} Other machines' rows are shown as of {when}.",))


def fetch_again(location: Location, store: Store, damaged: Sequence[str]) -> bool:
    """Download damaged segments again. Return True if the store had a good copy of any."""
    mended = False
    for name in damaged:
        with suppress(FileNotFoundError, StoreUnreachableError), draft_beside(_download(location)) as draft:
            store.download(name, draft)
            if is_intact(name, draft):
                publish(draft, location.segments / name)
                mended = True
    return mended


def _download_missing(location: Location, store: Store, stored: set[str]) -> bool:
    try:
        for name in sorted(stored - set(list_segments(location.segments))):
            with draft_beside(_download(location)) as draft:
                store.download(name, draft)
                publish(draft, location.segments / name)
    except FileNotFoundError:
        return False
    return True


def _download(location: Location) -> Path:
    return location.folder / "download"


def _stamp(location: Location) -> Path:
    """Return the file that marks a mirror. It is empty until a refresh succeeds, and rewritten after each."""
    return location.folder / "mirrored"


def _refreshed_at(location: Location) -> float | None:
    stamp = _stamp(location)
    return stamp.stat().st_mtime if stamp.exists() and stamp.stat().st_size else None
