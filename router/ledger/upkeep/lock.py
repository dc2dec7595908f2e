"""The lock that a process must hold to change a ledger's sealed files.

Writers and readers never wait for it. It covers one folder: machines that share a store need no common
lock, for the reason given in batches.py.
"""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from router.files.disk import locked, make_private_folder
from router.ledger.storage.location import Location
from router.ledger.storage.mirror import upload_outbox
from router.ledger.storage.segments import delete_local_segments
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
        ensure_views_file(self.location)
        self.upload()
        return journals

    def upload(self) -> None:
        if self.store:
            upload_outbox(self.location, self.store)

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
