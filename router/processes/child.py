"""Start one of Breakeven's own modules as a child process."""

import os
import subprocess
import sys
import threading
from typing import Any


def module_command(module: str) -> list[str]:
    """Return the command that runs a module. -P keeps files in the user's folder from being imported."""
    return [sys.executable, "-P", "-m", module]


def start_child(module: str, *arguments: object, **options: Any) -> subprocess.Popen[bytes]:
    """Start a module with pipes for stdin and stdout, unless `options` for `Popen` say otherwise.

    The child has a session of its own, so Ctrl-C reaches only the parent, which can finish what is in flight.
    """
    pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    command = [*module_command(module), *map(str, arguments)]
    return subprocess.Popen(command, start_new_session=True, **pipes | options)


def exit_with_parent() -> None:
    """Make this child exit once its stdin closes, which happens however the parent ends."""

    def watch() -> None:
        os.read(sys.stdin.fileno(), 1)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
