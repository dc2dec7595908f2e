"""Raise the limit on open files. Each connection takes one, and the usual soft limit is 1,024."""

import resource
from contextlib import suppress


def allow_open_files(count: int) -> None:
    """Raise the soft limit to `count`, or as near as the hard limit allows."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = count if hard == resource.RLIM_INFINITY else min(hard, count)
    if soft != resource.RLIM_INFINITY and soft < wanted:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
