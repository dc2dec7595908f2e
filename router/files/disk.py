"""Write private files atomically, and take locks that are released when their process dies."""

import fcntl
import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from models.errors import BreakevenError

_ENOUGH_ROOM_BYTES = 64 * 2**20


def make_private_folder(path: Path) -> Path:
    """Create a folder, and any missing parents, that only the owner can read."""
    if not path.is_dir():
        make_private_folder(path.parent)
        path.mkdir(mode=0o700, exist_ok=True)
    return path


def open_private(path: Path, flags: int) -> int:
    return os.open(path, flags | os.O_CREAT, 0o600)


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def publish(draft: Path, path: Path) -> None:
    """Move a finished draft into place, in a way that survives a power cut."""
    draft.chmod(0o600)
    sync(draft)
    make_private_folder(path.parent)
    draft.replace(path)
    sync(path.parent)


@contextmanager
def draft_beside(path: Path) -> Iterator[Path]:
    """Yield an empty, private, hidden file beside `path`, and remove it unless it has been published."""
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}.draft")
    os.close(open_private(draft, os.O_WRONLY | os.O_EXCL))
    try:
        yield draft
    finally:
        draft.unlink(missing_ok=True)


def write_once(path: Path, content: bytes) -> None:
    """Write a file unless it exists. If several processes try at once, the first one's content stays."""
    if not path.exists():
        with locked(path.parent), draft_beside(path) as draft:
            if not path.exists():
                draft.write_bytes(content)
                publish(draft, path)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Lock a folder, waiting for any other process that holds it."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def is_held(path: Path) -> bool:
    """Whether a living process has locked this file or folder."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    finally:
        os.close(descriptor)
    return False


def visible_names(folder: Path) -> list[str]:
    """List a folder in order, without drafts and other hidden files. A missing folder is empty."""
    try:
        with os.scandir(folder) as entries:
            return sorted(entry.name for entry in entries if not entry.name.startswith("."))
    except (FileNotFoundError, NotADirectoryError):
        return []


def make_temporary_folder(first_choice: Path | None = None) -> Path:
    """Make a private folder on the first disk that has room. `tempfile` alone gives up when all are full."""
    places = [first_choice, os.environ.get("TMPDIR"), "/tmp", "/var/tmp", "/dev/shm"]
    existing = [place for place in places if place and os.access(place, os.W_OK)]
    for place in sorted(existing, key=lambda place: shutil.disk_usage(place).free < _ENOUGH_ROOM_BYTES):
        with suppress(OSError):
            return Path(tempfile.mkdtemp(prefix="breakeven-", dir=place))
    raise BreakevenError("No temporary folder can be made. Set TMPDIR to a folder with free space.")
