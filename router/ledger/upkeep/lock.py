"""The lock that a process must hold to change a ledger's sealed files.

Writers and readers never wait for it. It covers one folder: machines that share a store need no common
lock, for the reason given in batches.py.
"""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from router.files.disk import locked, make_private_folder
from router.ledger.storage.batches import Batches, union
from router.ledger.storage.location import Location
from router.ledger.storage.mirror import refresh_mirror, upload_outbox
from router.ledger.storage.relations import LedgerFile, relation
from router.ledger.storage.segments import delete_local_segments, write_segment
from router.ledger.storage.snapshot import Snapshot, require_intact, take_snapshot
from router.ledger.storage.store import Store
from router.ledger.storage.views_file import ensure_views_file
from router.ledger.storage.workspace import Workspace, open_workspace, remove_abandoned_workspaces
from router.ledger.upkeep.seal import seal_journals

_STALLED_DOWNLOAD_S = 900


@dataclass(frozen=True)
class UpkeepLock:
    """The held lock, with the operations that it permits."""

    location: Location
    workspace: Workspace
    store: Store | None

    def seal(self) -> int:
        """Seal every finished journal and upload it. Returns how many there were."""
        journals = seal_journals(self.location, self.workspace)
        ensure_views_file(self.location, self.workspace.folder)
        self.upload()
        return journals

    def upload(self) -> None:
        if self.store:
            upload_outbox(self.location, self.store)

    def snapshot(self, *, refresh: bool = False, with_journals: bool = False) -> Snapshot:
        if refresh and self.store:
            refresh_mirror(self.location, self.store)
        return take_snapshot(self.location, self.workspace, with_journals=with_journals)

    def rewrite(self, files: list[LedgerFile], values: str = "*", more_batches: Batches = ()) -> None:
        """Replace segments of one table and day by a single one, which selects `values` from them."""
        # Check first, or damage would be copied into a segment with a valid checksum.
        require_intact(self.location, files)
        table, names = files[0].table, [file.stored_name for file in files]
        write_segment(
            self.workspace.connection,
            self.location,
            (table, str(files[0].day)),
            f"SELECT {values} FROM {relation(table, files)}",
            union([more_batches, *(file.batches for file in files)]),
            sum(file.torn_lines for file in files),
            replaces=names,
        )
        self.upload()
        self.delete(names)
        for file in files:
            if file.path.parent == self.workspace.folder:
                file.path.unlink()  # The snapshot's link would keep the space until the whole job ends.

    def release_space(self) -> None:
        """Remove the snapshots' links, which keep deleted segments on the disk."""
        for link in self.workspace.folder.glob("*.parquet"):
            link.unlink()

    def delete(self, names: Sequence[str]) -> None:
        if self.store:
            self.store.delete(names)
        for root in (self.location.outbox, self.location.segments):
            delete_local_segments(root, names)


@contextmanager
def open_upkeep_lock(location: Location) -> Iterator[UpkeepLock]:
    location.prepare_to_read()
    location.create()
    store = Store(location) if location.url else None
    with locked(make_private_folder(location.journals)):
        _remove_abandoned_drafts(location)
        remove_abandoned_workspaces(location)
        with open_workspace(location) as workspace:
            yield UpkeepLock(location, workspace, store)


def _remove_abandoned_drafts(location: Location) -> None:
    # Only the lock's holder drafts segments, but any reader may be downloading one.
    for draft in location.folder.glob(".*.draft"):
        with suppress(FileNotFoundError):
            if (
                draft.name.startswith(".segment.")
                or time.time() - draft.stat().st_mtime > _STALLED_DOWNLOAD_S
            ):
                draft.unlink()
