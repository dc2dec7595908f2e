"""An in-memory DuckDB and a private working folder, both of which are removed when the work ends."""

import errno
import glob
import os
import shutil
import signal
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import duckdb

from models.errors import BreakevenError
from router.files.disk import is_held, locked, make_private_folder, make_temporary_folder, visible_names
from router.ledger.schema.columns import literal
from router.ledger.storage.location import Location

MEMORY_LIMIT = "600MB"
MAX_THREADS = 4
"""Threads are capped because each needs its own buffers out of the memory limit."""
_TIME_TO_LOCK_S = 2


@dataclass(frozen=True)
class Workspace:
    connection: duckdb.DuckDBPyConnection
    folder: Path
    is_in_ledger: bool
    """False if the ledger is full, read-only or another user's. Nothing is then written to it."""


@contextmanager
def open_workspace(location: Location) -> Iterator[Workspace]:
    with ExitStack() as stack:
        folder = _new_folder(location)
        stack.callback(shutil.rmtree, folder, ignore_errors=True)
        stack.enter_context(locked(folder))
        try:
            connection = stack.enter_context(connect(folder))
            stack.enter_context(_stopped_by_ctrl_c(connection))
            yield Workspace(connection, folder, folder.parent == location.scratch)
        except RuntimeError as error:
            # DuckDB turns a Ctrl-C during a query into this.
            if str(error) == "Query interrupted":
                raise KeyboardInterrupt from None
            raise
        except (duckdb.IOException, duckdb.OutOfMemoryException) as error:
            cause = str(error).splitlines()[0]
            if os.strerror(errno.ENOSPC) in cause:
                raise BreakevenError(
                    f"The disk of {location.path} is full. Free space, or run `breakeven ledger prune`."
                ) from error
            raise BreakevenError(f"{cause}. Check the free space and permissions of that disk.") from error


@contextmanager
def _stopped_by_ctrl_c(connection: duckdb.DuckDBPyConnection) -> Iterator[None]:
    """Interrupt the running query on Ctrl-C. DuckDB would otherwise wait for its threads to finish it."""

    def stop(*_: object) -> None:
        connection.interrupt()
        raise KeyboardInterrupt

    with ExitStack() as stack:
        is_main = threading.current_thread() is threading.main_thread()
        if is_main and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            stack.callback(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, stop))
        yield


def connect(folder: Path) -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "python_enable_replacements": False,
            "memory_limit": MEMORY_LIMIT,
            "threads": min(os.cpu_count() or 1, MAX_THREADS),
            "temp_directory": str(folder / "spill"),
        }
    )
    connection.execute("SET GLOBAL TimeZone = 'UTC'; SET enable_progress_bar = false")
    return connection


def path_list(paths: Iterable[Path]) -> str:
    """Return files as a SQL list, escaped so that DuckDB does not take `[`, `*` or `?` for a pattern."""
    return "[" + ", ".join(literal(glob.escape(str(path))) for path in paths) + "]"


def remove_abandoned_workspaces(location: Location) -> None:
    """Remove the folders of killed processes, whose links keep deleted segments on the disk."""
    for name in visible_names(location.scratch):
        folder = location.scratch / name
        with suppress(OSError):
            if time.time() - folder.stat().st_mtime > _TIME_TO_LOCK_S and not is_held(folder):
                shutil.rmtree(folder)


def _new_folder(location: Location) -> Path:
    """Make a working folder, inside the ledger if possible so that segments can be hard-linked into it."""
    scratch = None
    with suppress(OSError):
        scratch = make_private_folder(location.scratch) if location.is_ours() else None
    return make_temporary_folder(scratch)
