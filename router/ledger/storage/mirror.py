"""Keeping a local folder in step with an object store: the outbox goes up, and segments come down."""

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
"""By folder, so that a live screen does not wait for a dead store each time it reopens the ledger."""


@dataclass(frozen=True)
class Refresh:
    store: Store | None = None
    """Set where the store has just answered."""
    failure: str | None = None
    warnings: tuple[str, ...] = ()


def upload_outbox(location: Location, store: Store) -> int:
    """A segment's name comes from its content, so sending it twice stores it once."""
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
    """What is new arrives before what it replaced goes, so that other readers of the mirror miss nothing."""
    os.close(open_private(_stamp(location), os.O_WRONLY))
    mirrored = previous = set(list_segments(location.segments))
    if not store.exists() and not mirrored:
        return
    for _ in range(_TRIES):
        stored = set(store.sizes())
        # A listing comes in pages, and one made during a compaction can lack both the old and the new.
        if previous <= stored and _download_missing(location, store, stored):
            delete_local_segments(location.segments, sorted(mirrored - stored))
            _stamp(location).write_bytes(b"complete")
            return
        previous, mirrored = stored, set(list_segments(location.segments))
    raise BreakevenError(f"The ledger at {location} keeps changing while it is mirrored. Try again.")


def forget_deleted(location: Location, store: Store) -> None:
    """Catch up with other machines' compaction and pruning. A folder that nobody reads downloads nothing."""
    if _stamp(location).exists():
        refresh_mirror(location, store)
    elif store.exists():
        kept = set(list_segments(location.segments))
        delete_local_segments(location.segments, sorted(kept - store.sizes().keys()))


def refresh_for_reading(location: Location, refresh_s: float) -> Refresh:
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
    """The damage may be only the mirror's. True if the store had a good copy of any."""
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
    """Empty from the first try at mirroring; written to after each success."""
    return location.folder / "mirrored"


def _refreshed_at(location: Location) -> float | None:
    stamp = _stamp(location)
    return stamp.stat().st_mtime if stamp.exists() and stamp.stat().st_size else None
