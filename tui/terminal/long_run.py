"""Runs work that takes minutes, so that Ctrl-C ends it in good order."""

import asyncio
import signal
import sys
import threading
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any

from tui.terminal.console import remark


def run_interruptibly(work: Callable[[asyncio.Event], Coroutine[Any, Any, None]], *, patient: bool) -> None:
    """Run `work` with an event that Ctrl-C or SIGTERM sets. The signal also cancels the work, except that
    `patient` work is cancelled only by a second one."""

    async def guarded() -> None:
        stop, signals = asyncio.Event(), 0
        task = asyncio.create_task(work(stop))

        def interrupt() -> None:
            nonlocal signals
            signals += 1
            stop.set()
            if patient and signals == 1:
                remark("\nFinishing the calls in flight. Press Ctrl-C again to abandon them.")
            else:
                task.cancel()

        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                asyncio.get_running_loop().add_signal_handler(number, interrupt)
        with suppress(asyncio.CancelledError):
            await task

    asyncio.run(guarded())


def someone_can_answer() -> bool:
    return sys.stdin is not None and sys.stdin.isatty() and sys.stderr.isatty()
