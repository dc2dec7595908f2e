"""Child processes that answer one JSON line with another, within a time limit."""

import asyncio
import json
import os
import signal
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import msgspec

MAX_REPLY_BYTES = 2**20
KEPT_STDERR_BYTES = 2000

T = TypeVar("T")


class PipeError(Exception):
    """The process gave no usable reply. The next question starts a new process."""


def encode_line(value: object) -> bytes:
    try:
        return msgspec.json.encode(value) + b"\n"
    except UnicodeEncodeError:  # half a surrogate pair, which only the standard encoder will escape
        return json.dumps(msgspec.to_builtins(value)).encode() + b"\n"


class _Child:
    def __init__(self, process: asyncio.subprocess.Process) -> None:
        assert process.stdin and process.stdout and process.stderr
        self.process, self.stdin, self.stdout = process, process.stdin, process.stdout
        self._stderr = b""
        self._draining = asyncio.create_task(self._drain(process.stderr))

    async def _drain(self, stderr: asyncio.StreamReader) -> None:
        while chunk := await stderr.read(2**16):
            self._stderr = (self._stderr + chunk)[-KEPT_STDERR_BYTES:]

    async def last_stderr_line(self) -> str:
        await asyncio.wait([self._draining], timeout=1)
        return self._stderr.decode(errors="replace").strip().rpartition("\n")[2][:200]

    async def kill(self) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, signal.SIGKILL)  # its own group, so whatever it started goes too
        self.stdin.close()
        with suppress(TimeoutError):
            async with asyncio.timeout(5):
                await self.stdout.read()  # a full pipe would keep `wait` from returning
                await self.process.wait()
        self._draining.cancel()


class LinePipe:
    """A pool of processes, with one for each question that is open. They are started on demand."""

    def __init__(
        self,
        command: Sequence[str],
        *,
        folder: Path | None = None,
        environment: Mapping[str, str] = os.environ,
    ) -> None:
        self._command, self._folder = command, folder
        self._environment = environment
        self._idle: list[_Child] = []
        self._alive: set[_Child] = set()

    async def ask(self, question: object, timeout_s: float, read: Callable[[Any], T]) -> T:
        """Send a question and return `read` of the reply. `read` raises PipeError for a reply that is
        wrong."""
        child = await self._take()
        try:
            reply = read(await self._exchange(child, encode_line(question), timeout_s))
        except BaseException:
            # End the process, or its late reply would be taken for the answer to the next question.
            await self._end(child)
            raise
        self._idle.append(child)
        return reply

    async def aclose(self) -> None:
        self._idle.clear()
        await asyncio.gather(*map(self._end, list(self._alive)))

    async def _end(self, child: _Child) -> None:
        if child in self._alive:
            self._alive.remove(child)
            await child.kill()

    async def _take(self) -> _Child:
        while self._idle:
            if (child := self._idle.pop()).process.returncode is None:
                return child
            await self._end(child)
        pipe = asyncio.subprocess.PIPE
        try:
            process = await asyncio.create_subprocess_exec(
                *self._command,
                stdin=pipe,
                stdout=pipe,
                stderr=pipe,
                cwd=self._folder,
                env={**self._environment, "PYTHONUNBUFFERED": "1"},
                limit=MAX_REPLY_BYTES,
                start_new_session=True,
            )
        except OSError as error:
            raise PipeError(f"could not be started: {error.strerror}") from None
        child = _Child(process)
        self._alive.add(child)
        return child

    async def _exchange(self, child: _Child, question: bytes, timeout_s: float) -> Any:
        try:
            async with asyncio.timeout(timeout_s):
                child.stdin.write(question)
                line = await child.stdout.readline()
        except TimeoutError:
            raise PipeError(f"gave no reply in {timeout_s:g} s") from None
        except ValueError:
            raise PipeError(f"wrote a line of over {MAX_REPLY_BYTES:,} bytes") from None
        except (ConnectionError, RuntimeError):  # uvloop raises the latter for a closed pipe
            line = b""
        if not line:
            raise PipeError(f"ended without a reply: {await child.last_stderr_line()}".removesuffix(": "))
        try:
            return json.loads(line)
        except (ValueError, RecursionError):
            raise PipeError(
                f"wrote a line that is not JSON: {line[:80].decode(errors='replace')!r}"
            ) from None
