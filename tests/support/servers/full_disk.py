"""Make a process's writes to files fail as on a full disk, which needs no privileges."""

import resource
from contextlib import contextmanager, suppress

import psutil

_UNLIMITED = resource.RLIM_INFINITY


def without_room():
    """A `preexec_fn` for a process that finds every disk full from its start."""
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, _UNLIMITED))


def set_room(pid, size_bytes=_UNLIMITED):
    """Limit the size of any file that this process or its children write."""
    process = psutil.Process(pid)
    for each in (process, *process.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            each.rlimit(resource.RLIMIT_FSIZE, (size_bytes, _UNLIMITED))


@contextmanager
def disk_full_for(pid):
    set_room(pid, 0)
    try:
        yield
    finally:
        set_room(pid)
