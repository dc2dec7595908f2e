"""The steps that break an endpoint and repair it."""

import asyncio
import subprocess
import tempfile
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path

from models.errors import BreakevenError

Step = Callable[[], Awaitable[str | None]]
"""An action that makes or repairs a fault, and may return a warning."""
POLL_S = 0.05
_SHOWN_OUTPUT_BYTES = 500


@dataclass(frozen=True)
class Fault:
    name: str
    make: Step
    repair: Step | None = None


class ShellStep:
    """Runs the user's own command. One that keeps running, such as a server, is left running."""

    def __init__(self, flag: str, command: str, wait_s: float) -> None:
        self._flag, self._command, self._wait_s = flag, command, wait_s

    async def __call__(self) -> str | None:
        # It gets its own session and log, so that neither Ctrl-C nor our exit stops a restarted server.
        with tempfile.NamedTemporaryFile(prefix="breakeven-drill-", suffix=".log", delete=False) as log:
            process = subprocess.Popen(
                self._command,
                shell=True,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        deadline = time.monotonic() + self._wait_s
        while process.poll() is None and time.monotonic() < deadline:
            await asyncio.sleep(POLL_S)
        return self._outcome(process, Path(log.name))

    def _outcome(self, process: subprocess.Popen[bytes], log: Path) -> str | None:
        if process.returncode is None:
            return f"The {self._flag} command was left running, as process {process.pid}. Its log is {log}."
        with log.open("rb") as file:
            file.seek(max(0, log.stat().st_size - _SHOWN_OUTPUT_BYTES))
            output = file.read(_SHOWN_OUTPUT_BYTES).decode(errors="replace").strip()
        log.unlink()
        if process.returncode:
            raise BreakevenError(
                f"The {self._flag} command ended with status {process.returncode}. Try it in a shell, and "
                f"check the endpoint's state. It printed: {output or 'nothing'}"
            )
        return None
