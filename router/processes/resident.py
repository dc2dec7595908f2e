"""Call functions in a child process that stays running, for work that would hold the GIL."""

import pickle
import signal
import subprocess
import sys
import weakref
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from router.processes.child import start_child

Result = TypeVar("Result")


class ChildError(Exception):
    """The child gave no result. The message never quotes the arguments."""


class ResidentChild:
    """One thread at a time may call it. The process starts at the first call, and again after a failure."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._end: Callable[[], object] = lambda: None

    def call(self, cpu_limit_s: float, function: Callable[..., Result], *arguments: object) -> Result:
        try:
            process = self._running()
            assert process.stdin and process.stdout
            pickle.dump((cpu_limit_s, function, arguments), process.stdin)
            process.stdin.flush()
            result: Result = pickle.load(process.stdout)
        except (OSError, EOFError, ValueError, RecursionError, pickle.UnpicklingError) as error:
            if self._end() == -signal.SIGPROF:
                raise ChildError(f"took over {cpu_limit_s:.0f} s of processor time") from None
            raise ChildError(f"failed ({type(error).__name__})") from None
        return result

    def close(self) -> None:
        self._end()

    def _running(self) -> subprocess.Popen[bytes]:
        if self._process is None or self._process.poll() is not None:
            self._end()
            self._process = start_child(__name__, stderr=subprocess.DEVNULL)
            self._end = weakref.finalize(self, _end, self._process)
        return self._process


def _end(process: subprocess.Popen[bytes]) -> int:
    process.kill()
    with suppress(OSError), process:
        pass  # Leaving the block closes the pipes.
    return process.wait()


def _answer_calls() -> None:
    while True:
        call: tuple[float, Callable[..., object], tuple[Any, ...]] = pickle.load(sys.stdin.buffer)
        cpu_limit_s, function, arguments = call
        # The signal's default action ends the process, even in the middle of a regular expression.
        signal.setitimer(signal.ITIMER_PROF, cpu_limit_s)
        pickle.dump(function(*arguments), sys.stdout.buffer)
        sys.stdout.buffer.flush()
        del call, arguments


if __name__ == "__main__":
    with suppress(EOFError):
        _answer_calls()
