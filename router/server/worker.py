"""One serving process: it accepts connections, and on stopping drains its requests and shadow work."""

import asyncio
import gc
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import uvicorn

from router.attempts.open_files import allow_open_files
from router.ledger.journal import Journal
from router.proxy.app import App
from router.proxy.state import State
from router.proxy.status import Status
from router.proxy.worker_config import WorkerConfig
from router.server.listener import BACKLOG

ALLOCATIONS_PER_COLLECTION = 700
"""This is Python's default, which commands raise. Here, garbage may hold whole requests."""
KEEP_ALIVE_S = 75
"""This is longer than load balancers and SDKs keep an idle connection, so the router never closes first."""
MAX_OPEN_FILES = 2**16
CLEANUP_GRACE_S = 2


class _UvicornServer(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Leave signals to the code that runs the worker."""
        yield


class Worker:
    def __init__(
        self,
        worker_config: WorkerConfig,
        journal: Journal,
        listener: socket.socket,
        number: int = 0,
        peers_folder: Path | None = None,
    ) -> None:
        self._state, self._listener = State(worker_config, journal), listener
        self._status = Status(self._state, number, peers_folder)
        config = uvicorn.Config(
            App(self._state, self._status),
            http="httptools",
            ws="none",
            lifespan="off",
            interface="asgi3",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            date_header=False,
            backlog=BACKLOG,
            timeout_keep_alive=KEEP_ALIVE_S,
        )
        self._server = _UvicornServer(config)
        self._stopping, self._hurried = asyncio.Event(), asyncio.Event()

    async def configure(self, worker_config: WorkerConfig) -> None:
        await self._state.adopt(worker_config)

    def drain(self) -> None:
        self._stopping.set()

    def stop(self) -> None:
        """Start draining. A second call cuts the drain short, but still records what was under way."""
        (self._hurried if self._stopping.is_set() else self._stopping).set()

    async def run(self) -> None:
        allow_open_files(MAX_OPEN_FILES)
        peers = await self._status.listen()
        lag = asyncio.create_task(self._state.lag.watch(self._state.metrics.loop_lag.observe))
        serving = asyncio.create_task(self._server.serve([self._listener]))
        serving.add_done_callback(lambda _: self._stopping.set())
        # Garbage collection then skips the modules and settings, so its pauses are shorter.
        gc.freeze()
        gc.set_threshold(ALLOCATIONS_PER_COLLECTION)
        await self._stopping.wait()
        self._server.should_exit = True
        # uvicorn looks at the flag ten times a second, and takes requests until it has.
        await asyncio.wait([serving], timeout=0.3)
        await self._drain(self._server.server_state.tasks)
        await asyncio.wait([serving], timeout=CLEANUP_GRACE_S)
        for connection in list(self._server.server_state.connections):
            connection.transport.abort()
        await serving
        await self._drain(self._state.shadows.running)
        await self._state.aclose()
        lag.cancel()
        if peers is not None:
            peers.close()

    async def _drain(self, tasks: set[asyncio.Task[None]]) -> None:
        """Wait up to `drain_s` for the tasks, then cancel the rest. Each task removes itself from the set."""
        loop = asyncio.get_running_loop()
        deadline = loop.time() + self._state.config.settings.server.drain_s
        while tasks and loop.time() < deadline and not self._hurried.is_set():
            await asyncio.sleep(0.05)
        for task in tasks:
            task.cancel()
        if tasks:
            await asyncio.wait(tasks, timeout=CLEANUP_GRACE_S)
