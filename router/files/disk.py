"""Private files that appear whole or not at all, and locks that die with their process."""

import fcntl
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def make_private_folder(path: Path) -> Path:
    """Unlike `mkdir(parents=True)`, this makes the new parents private too."""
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
    """Give a finished file its name, in a way that survives a power cut."""
    draft.chmod(0o600)
    sync(draft)
    make_private_folder(path.parent)
    draft.replace(path)
    sync(path.parent)


@contextmanager
def draft_beside(path: Path) -> Iterator[Path]:
    """An empty, private, hidden file that is removed unless it has been renamed."""
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}.draft")
    os.close(open_private(draft, os.O_WRONLY | os.O_EXCL))
    try:
        yield draft
    finally:
        draft.unlink(missing_ok=True)


def write_once(path: Path, content: bytes) -> None:
    """Of several processes that start together, the first one's content stays."""
    if not path.exists():
        with locked(path.parent), draft_beside(path) as draft:
            if not path.exists():
                draft.write_bytes(content)
                publish(draft, path)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Wait until no other process holds this folder."""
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
    """Sorted, without drafts and other hidden files. A folder that does not exist is empty."""
    try:
        with os.scandir(folder) as entries:
            return sorted(entry.name for entry in entries if not entry.name.startswith("."))
    except (FileNotFoundError, NotADirectoryError):
        return []
